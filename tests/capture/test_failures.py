"""Whatever a model does, the user gets one clear message, and whatever was recorded until then."""

import unittest

import torch
from captured import OPERATORS, SESSION, CaptureTest, needs_cuda_source


class FailuresTest(CaptureTest):
    def assert_ends(self, outcome, kind, line, model, *inputs, **more):
        report = self.capture(model, *inputs, runs=2, status=1, **more)
        [node] = self.column("SELECT failed_node_id FROM runs")
        self.assertEqual(report["outcome"], outcome)
        self.assertIn(self.kinds()[node], kind)
        self.assertIn(line, self.line_of(node))
        self.assertEqual(list(self.contents()), [SESSION])
        return report

    def test_exception_in_a_fallback_of_an_optimized_plan(self):
        report = self.assert_ends("raised", ["aten::view"], "y.view(2, 4)", "raises", "f32[2,4]", "f32[3,4]")
        self.assertRegex(
            self.said,
            r"Call 3 raised RuntimeError: shape '\[2, 4\]' is invalid.*\n  .*awkward.py:\d+\n    return y",
        )
        self.assertEqual((len(report["calls"]), len(report["groups"])), (3, 1))

    def test_exception_in_a_fork(self):
        self.assert_ends("raised", ["aten::view"], "y.view(2, 4)", "raises_in_fork", "f32[3,4]")

    def test_assertion_after_a_print(self):
        self.assert_ends("raised", ["prim::RaiseException"], "assert x.size(0)", "asserts", "f32[2,4]")
        self.assertIn("a model may print", self.said)
        self.assertIn("AssertionError: expected <b>77</b> rows", self.said)

    def test_crash(self):
        report = self.assert_ends(
            "crashed",
            ["sample::crash"],
            "sample.crash(y)",
            "crashes",
            "f32[2,4]",
            "f32[3,4]",
            options=["--load-library", OPERATORS],
        )
        self.assertEqual((len(report["calls"]), len(report["groups"])), (2, 1))

    def test_hang(self):
        report = self.assert_ends(
            "timed-out",
            ["aten::mm", "aten::eye", "prim::profile"],
            "",
            "hangs",
            "f32[2,2]",
            "f32[3,2]",
            options=["--timeout", "10"],
        )
        self.assertEqual(len(report["calls"]), 2)

    def test_out_of_memory(self):
        self.assert_ends("raised", ["aten::repeat"], "x.repeat", "greedy", "f32[2,4]")
        self.assertRegex(self.said, "CUDA out of memory|allocate memory")

    def test_input_too_large_for_memory(self):
        self.assert_refused(
            "These inputs need 4.00 PB", *self.arguments("gate", "f32[2,4]", "f32[100000,100000,100000]")
        )

    def test_wrong_spec(self):
        self.assert_refused("^", *self.arguments("gate", "f32[2,4]", "f32[2,4], 3"))

    @needs_cuda_source
    def test_unknown_architecture(self):
        self.assert_refused("sm_90", *self.arguments("gate", options=["--arch", "sm_11"]))

    @unittest.skipIf(torch.cuda.is_available(), "this machine has a GPU")
    def test_cuda_without_a_gpu(self):
        self.assert_refused("Use --device preview", *self.arguments("gate", options=["--device", "cuda"]))
        self.assertEqual(self.capture("gate", options=["--device", "auto"])["device"], "preview")
