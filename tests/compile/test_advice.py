"""Each finding appears, and goes once its advice is followed. These also test `fusescope.record`."""

import os
import tempfile
import unittest
from pathlib import Path

from in_process import AdviceTest, X, findings, fusescope, torch


class Breaks(AdviceTest):
    def test_a_branch_on_values(self):
        def branch(x):
            y = x.sin()
            if y.sum() > 0:
                return y * 2
            return y

        finding = self.only("graph-break", "torch.where", branch)
        self.assertIn("`if y.sum() > 0:`", finding["message"])
        self.assertIn("2 graphs", finding["message"])
        self.assertEqual(finding["source"], f"test_advice.py:{branch.__code__.co_firstlineno + 2}")
        self.none(lambda x: torch.where(x.sin().sum() > 0, x.sin() * 2, x.sin()))

    def test_reading_a_value(self):
        self.only("graph-break", "drop the .item()", lambda x: x * x.sum().item())
        self.none(lambda x: x * x.sum())

    def test_a_size_that_depends_on_values(self):
        self.only("graph-break", "capture_dynamic_output_shape_ops", lambda x: x.nonzero().sum())
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            self.none(lambda x: x.nonzero().sum())

    def test_printing_in_a_loop(self):
        def noisy(x, is_guarded):
            for _ in range(2):
                x = x.sin()
                if not (is_guarded and torch.compiler.is_compiling()):
                    print(end="")
            return x

        self.assertIn(
            "all of noisy runs as Python",
            self.only("graph-break", "is_compiling", noisy, (X, False))["message"],
        )
        self.none(noisy, (X, True))

    def test_a_break_that_was_asked_for(self):
        sin = torch.compiler.disable(lambda x: x.sin())
        self.only("graph-break", "Remove that", lambda x: sin(x.cos()) + 1)
        self.none(lambda x: torch.sin(x.cos()) + 1)

    def test_a_function_in_c(self):
        @torch.library.custom_op("advice::add_pid", mutates_args=())
        def add_pid(x: torch.Tensor) -> torch.Tensor:
            return x + os.getpid()

        add_pid.register_fake(torch.empty_like)
        self.only("graph-break", "custom_op", lambda x: x.sin() + os.getpid())
        self.none(lambda x: add_pid(x.sin()))

    def test_backward_inside(self):
        x = torch.ones(4, requires_grad=True)
        self.only("graph-break", "outside it", lambda x: x.sin().sum().backward(), (x,))
        self.none(lambda x: x.sin().sum(), (x,))


class Recompilations(AdviceTest):
    def test_a_size(self):
        calls = (torch.ones(4),), (torch.ones(6),)
        finding = self.only("guard-failure", "dynamic=True", lambda x: x + 1, *calls)
        self.assertIn("In call 2, size 0 of x was 6, not 4.", finding["message"])
        self.assertGreater(finding["stake_ns"], 0)
        self.none(lambda x: x + 1, *calls, dynamic=True)

    def test_a_size_of_one(self):
        self.only(
            "guard-failure", "Pad that size to 2", lambda x: x + 1, (X,), (torch.ones(1),), dynamic=True
        )
        self.none(lambda x: x + 1, (X,), (torch.ones(2),), dynamic=True)

    def test_a_number(self):
        self.assertIn(
            "n was 3, not 2",
            self.only("guard-failure", "as a tensor", lambda x, n: x * n, (X, 2), (X, 3))["message"],
        )
        self.none(lambda x, n: x * n, (X, 2), (X, 3), dynamic=True)
        self.none(lambda x, n: x * n, (X, torch.tensor(2)), (X, torch.tensor(3)))

    def test_a_modules_counter(self):
        class Counting(torch.nn.Module):
            steps = 2

            def forward(self, x):
                self.steps += 1
                return x * self.steps

        class Mended(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("steps", torch.tensor(2))

            def forward(self, x):
                return x * self.steps.add_(1)

        # Two guards fail at first, and PyTorch 2.7 tests the one on the value before the other.
        first = "as a buffer" if torch.__version__ < "2.8" else "set before the first"
        self.only("guard-failure", first, counting := Counting(), (X,), (X,))
        self.only("guard-failure", "as a buffer", counting, (X,), (X,))
        self.none(Mended(), (X,), (X,))

    def test_what_a_tensor_is(self):
        square = torch.ones(3, 3)
        for advice, odd, mended in [
            ("the same dtype", square.double(), torch.Tensor.float),
            (".contiguous()", square.t(), torch.Tensor.contiguous),
            ("number of dimensions", square[None], torch.Tensor.squeeze),
            ("the same requires_grad", square.clone().requires_grad_(), torch.Tensor.detach),
        ]:
            with self.subTest(advice):
                self.only("guard-failure", advice, lambda x: x + 1, (square,), (odd,))
                self.none(lambda x: x + 1, (square,), (mended(odd),))

    def test_the_limit(self):
        calls = [(X, "a" * length) for length in range(10)]
        codes = [finding["code"] for finding in findings(lambda x, tag: x + len(tag), *calls)]
        self.assertEqual(codes, ["guard-failure", "specializations-exhausted"])
        with torch._dynamo.config.patch(recompile_limit=10):
            self.only("guard-failure", "as a tensor", lambda x, tag: x + len(tag), *calls)
        self.none(lambda x, length: x + length, *[(X, torch.tensor(len(tag))) for _, tag in calls])


class Regions(unittest.TestCase):
    def test_what_was_compiled_before_is_known_and_not_counted(self):
        compiled = torch.compile(lambda x: x.cos(), backend="eager")
        compiled(X)
        with fusescope.record() as steady:
            compiled(X)
        self.assertEqual([call["plans_compiled"] for call in steady.report()["calls"]], [0])
        with fusescope.record() as changing:
            compiled(X.double())
        [call] = changing.report()["calls"]
        self.assertEqual(
            [(each["expected"], each["actual"]) for each in call["guard_failures"]], [("f32", "f64")]
        )
        self.assertIn('<iframe srcdoc="&lt;!', changing._repr_html_())

    def test_torchscript_and_an_error(self):
        scripted = torch.jit._script.CompilationUnit("def double(x):\n    return x.sin() * 2\n").double
        with self.assertRaisesRegex(KeyError, "mine"), fusescope.record() as recording:
            for _ in range(3):
                scripted(X)
            raise KeyError("mine")
        report = recording.report()
        self.assertEqual(
            (report["frontend"], len(report["calls"]), report["outcome"]), ("torchscript", 3, "raised")
        )
        self.assertGreater(len(report["passes"]), 10)

    def test_a_wrong_path_is_refused_first(self):
        with tempfile.TemporaryDirectory() as folder, self.assertRaisesRegex(RuntimeError, "notes.txt"):
            (path := Path(folder) / "notes.txt").write_text("mine")
            with fusescope.record(path):
                self.fail("the region ran")

    def test_an_earlier_regions_plans_stay_only_if_they_run(self):
        broken = torch.compile(lambda x: x.sin() * x.sum().item() + 1, backend="eager")
        clean = torch.compile(lambda x: x.cos(), backend="eager")
        counts = []
        for function in (broken, clean, broken):
            with fusescope.record() as recording:
                function(X)
            counts.append(len(recording.report()["graph_breaks"]))
        self.assertEqual(counts, [1, 0, 1])
