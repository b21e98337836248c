"""The compilers that take a program from torch.export."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_unflatten

from fusescope.graphs import Plan
from fusescope.model import UserError
from fusescope.watch import Watch

#: Takes an exported program and a name for its files, and gives a function of the program's arguments.
Compiler = Callable[[Any, str], Callable[..., Any]]


class AsModule(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self.function = getattr(function, "__self__", None), function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def export(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    module = function if isinstance(function, torch.nn.Module) else AsModule(function)
    return torch.export.export(module, tuple(args), kwargs, strict=False)


def with_aoti(program: Any, name: str) -> Callable[..., Any]:
    """The process that times a package finds the one that the recording process built."""
    package = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]) / f"{name}.pt2"
    if not package.exists():
        package.parent.mkdir(parents=True, exist_ok=True)
        torch._inductor.aoti_compile_and_package(program, package_path=str(package))
    return torch._inductor.aoti_load_package(str(package))


def with_tvm(program: Any, _: str) -> Callable[..., Any]:
    import tvm
    from tvm.relax.frontend.torch import from_exported_program

    gpu = next(
        (each.device for each in tree_leaves(program.example_inputs) if getattr(each, "is_cuda", False)), None
    )
    device = tvm.cuda(gpu.index) if gpu else tvm.cpu()
    built = tvm.compile(
        from_exported_program(program), target=tvm.target.Target.from_device(device) if gpu else "llvm"
    )
    main = tvm.relax.VirtualMachine(built, device)["main"]

    def run(*args: Any, **kwargs: Any) -> Any:
        tensors = [
            each.contiguous() for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)
        ]
        results = [torch.from_dlpack(each) for each in main(*map(tvm.runtime.from_dlpack, tensors))]
        device.sync()
        return tree_unflatten(results[-program.call_spec.out_spec.num_leaves :], program.call_spec.out_spec)

    return run


COMPILERS: dict[str, tuple[str, Compiler]] = {"aoti": ("AOTInductor", with_aoti), "tvm": ("TVM", with_tvm)}


def require_usable(name: str, device: str, backward: bool) -> None:
    if backward:
        raise UserError(f"{name} has no backward pass.")
    if device == "preview":
        raise UserError(f"{name} must really run. Use --device cpu or cuda.")
    if name == "tvm":
        try:
            import tvm  # noqa: F401
        except ImportError as error:
            raise UserError(f"tvm needs PyPI's apache-tvm in the model's Python: {error}.") from None


class PerShape:
    """Exports and compiles the model once for each set of shapes."""

    def __init__(self, function: Callable[..., Any], name: str, watch: Watch | None) -> None:
        self.function, self.watch = function, watch
        self.title, self.compiler = COMPILERS[name]
        self.built: dict[Any, Callable[..., Any]] = {}
        self.plans: dict[Any, Plan] = {}
        self.latest: Any = None  #: The key of the last call.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        key = tuple(
            (each.shape, each.dtype, each.stride()) if isinstance(each, torch.Tensor) else each
            for each in (
                args
                if all(isinstance(each, torch.Tensor) for each in args) and not kwargs
                else tree_leaves((args, kwargs))
            )
        )
        self.latest = key
        if key not in self.built:
            with self.watch.phase(self.title) if self.watch else contextlib.nullcontext():
                program = export(self.function, args, kwargs)
                self.describe(program)
                self.built[key] = self.compiler(program, hashlib.sha256(repr(key).encode()).hexdigest())
        return self.built[key](*args, **kwargs)

    def describe(self, program: Any) -> None:
        if watch := self.watch:
            with watch.recording("The exported graph"):
                plan = self.plans[self.latest] = watch.graphs.add_plan(
                    1, kind="frame", name="forward", call_id=watch.call, recompilation=len(self.built)
                )
                watch.graphs.record(program.module().graph, plan, "torch.export", "dynamo")
