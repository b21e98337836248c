"""The recorded optimized graph is the one that PyTorch reports when nothing is watching it."""

import re
import warnings

import torch
from captured import EXAMPLES, MODELS, SESSION, CaptureTest


def canonical(text):
    """Without comments, and with values numbered by first appearance in each graph."""
    graphs = []
    for graph in re.split(r"^(?=with )", re.sub(r" (#|scope:).*", "", text).strip(), flags=re.M):
        numbers = {}
        graphs.append(
            re.sub(r"%[\w.]+", lambda m, seen=numbers: f"%{seen.setdefault(m[0], len(seen))}", graph)
        )
    # Symbols are numbered by a counter of the process, and class names are mangled by another.
    return re.sub(r"SS\(-\d+\)|SS_\d+|\.___torch_mangle_\d+", "", "".join(graphs))


def stock(path, shapes, runs, fuse):
    # NNC's evaluator lets the stock fuser run on the CPU; for float32 its rules are the GPU's.
    torch._C._jit_override_can_fuse_on_cpu(fuse)
    torch._C._jit_set_te_must_use_llvm_cpu(not fuse)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model = torch.jit.load(path)
        for _ in range(runs):
            model(*[torch.randn(shape) for shape in shapes])
    return str(torch.jit.last_executed_optimized_graph())


class StockGraphsTest(CaptureTest):
    def compare(self, path, shapes, device, groups):
        spec = ", ".join(f"f32{list(shape)}" for shape in shapes)
        self.capture(path, spec, runs=2, options=["--device", device])
        recorded = self.fusescope("show", SESSION, "--pass", "Optimized").stdout
        self.assertEqual(recorded.count("with prim::TensorExprGroup"), groups)
        expected = stock(path, shapes, 2, fuse=device == "preview")
        self.assertEqual(canonical(recorded).replace("cuda:0", "cpu"), canonical(expected))

    def test_scripted_model(self):
        self.compare(MODELS / "mlp.pt", [(2, 4)], "preview", 1)

    def test_traced_model_with_forty_groups(self):
        self.compare(MODELS / "deep_stack.pt", [(2, 4)], "preview", 40)

    def test_branches(self):
        self.compare(MODELS / "size_branch.pt", [(2, 4)], "preview", 1)

    def test_lstm_cell(self):
        self.compare(EXAMPLES / "lstm.pt", [(2, 128)] * 3, "preview", 1)

    def test_unrolled_loop_on_the_cpu(self):
        self.compare(MODELS / "window_loop.pt", [(20,)], "cpu", 0)

    def test_transformer_on_the_cpu(self):
        self.compare(EXAMPLES / "transformer.pt", [(2, 8, 128)], "cpu", 0)
