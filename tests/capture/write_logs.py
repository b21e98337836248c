"""write_logs.py FOLDER: makes PyTorch print graphs and logs, as its users do, for test_ir_logs.py."""

import contextlib
import os
import sys
import types
from pathlib import Path

import torch

FOLDER = Path(sys.argv[1])
CASES = Path(__file__).resolve().parent.parent / "models/cases.py"
EXECUTOR = "profiling_graph_executor_impl"


def cases(name):
    """The test models as new classes. TorchScript optimizes each class once."""
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(CASES)
    exec(compile(CASES.read_text(), CASES, "exec"), vars(module))
    return module


@contextlib.contextmanager
def logging(name, level):
    terminal = os.dup(2)
    with (FOLDER / f"{name}.log").open("w") as file:
        os.dup2(file.fileno(), 2)
    torch._C._jit_set_logging_option(level)
    try:
        yield
    finally:
        torch._C._jit_set_logging_option("")
        os.dup2(terminal, 2)


def record(name, level, build, shapes, backward=False):
    model = torch.jit.script(build(cases(name)).eval())
    with logging(name, level), torch.set_grad_enabled(backward):
        for shape in shapes:
            output = model(torch.randn(shape))
            if backward:
                output.sum().backward()
    (FOLDER / f"{name}.txt").write_text(str(torch.jit.last_executed_optimized_graph()))
    return model


def stack(module):
    return torch.nn.Sequential(*[layer for _ in range(3) for layer in (torch.nn.Linear(4, 4), module.Gate())])


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        return x * factor


class Traced(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(4, 4))

    def forward(self, x):
        return Double.apply(self.body(x), 2) + torch.tensor([[1.0, 2.0, 3.0, 4.0]])


torch._C._jit_override_can_fuse_on_cpu(True)
torch._C._jit_set_te_must_use_llvm_cpu(False)
changing = [(2, 4)] * 2 + [(3, 4)] * 2 + [(5, 4)] * 2
record("gate", f">>{EXECUTOR}", lambda module: module.Gate(), changing)
record("gate_brief", EXECUTOR, lambda module: module.Gate(), changing)
record("stack", f">>{EXECUTOR}:>>tensorexpr_fuser:>>kernel:dead_code_elimination", stack, [(2, 4)] * 2)
record("fuser", "tensorexpr_fuser", stack, [(2, 4)] * 2)
record("training", f">>{EXECUTOR}", lambda module: module.mlp(), [(2, 4)] * 4, backward=True)
record("loop", f">>{EXECUTOR}", lambda module: module.WindowLoop(), [(6,)] * 2)
(FOLDER / "traced.txt").write_text(str(torch.jit.trace(Traced(), torch.randn(2, 4)).inlined_graph))

# NNC logs a group's CUDA source before it asks for a driver.
group = (FOLDER / "stack.txt").read_text().split("with prim::TensorExprGroup_0 = ")[1].split("with prim::")[0]
with logging("cuda", ">>cuda_codegen"), contextlib.suppress(RuntimeError):
    torch._C._te.TensorExprKernel(torch._C.parse_ir(group.replace("device=cpu", "device=cuda:0")))
