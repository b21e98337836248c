"""Comparing compilers, and what bounds each kernel."""

import importlib.util
import unittest

import models
import torch
from compile.test_capture import HAS_PREVIEW, CaptureTest
from torch.utils.flop_counter import FlopCounterMode

WRONG_BACKEND = """
import torch._dynamo
@torch._dynamo.register_backend
def zeroing(graph, _):
    for node in graph.graph.nodes:
        if "softmax" in str(node.target):
            node.op, node.target, node.args = "call_method", "mul", (node.args[0], 0)
    graph.recompile()
    return graph
"""


class Comparing(CaptureTest):
    def compare(self, variants, *options):
        arguments = ["models.py:Net(width=32)", "--device", "cpu", "--variants", variants, *options]
        self.printed = self.fusescope("compare", *arguments, "-o", "out.fscope").stdout
        self.comparison = self.report("out.fscope")["comparison"]
        return {each["name"]: each for each in self.comparison["variants"]}

    def test_both_frontends_in_one_table_and_a_wrong_backend_never_wins(self):
        with (self.folder / "models.py").open("a") as file:
            file.write(WRONG_BACKEND)
        variants = self.compare("script,compile,aoti,backend:zeroing")
        self.assertEqual(list(variants), ["eager", "script", "compile", "aoti", "backend:zeroing"])
        self.assertEqual([each["problem"] for each in variants.values()], [None] * 5)
        self.assertEqual([each["results_differ"] for each in variants.values()], [False] * 4 + [True])
        self.assertTrue(all(each["steady_ns"]["median"] > 0 for each in variants.values()))
        self.assertGreater(variants["compile"]["compile_ns"], 1e8)
        self.assertEqual(variants["compile"]["warm_up"]["compilations"], 1)
        self.assertNotEqual(self.comparison["winner"], "backend:zeroing")
        self.assertRegex(" ".join(self.printed.split()), "zeroing: .*softmax.*models.py:12")
        self.assertEqual(
            [self.report("out.fscope", "--run", number)["frontend"] for number in (2, 3)],
            ["torchscript", "compile"],
        )
        self.fusescope("export", "out.fscope", "--format", "session", "--redact", "-o", "redacted.fscope")
        self.assertNotIn(b"zeroing", (self.folder / "redacted.fscope").read_bytes())

    @unittest.skipUnless(importlib.util.find_spec("tvm"), "needs PyPI's apache-tvm")
    def test_tvm(self):
        tvm = self.compare("tvm")["tvm"]
        self.assertEqual((tvm["problem"], tvm["results_differ"]), (None, False))
        self.assertLess(tvm["largest_error"], 1e-5)
        self.assertGreater(tvm["steady_ns"]["median"], 0)

    def test_variants_that_do_not_fit_the_model_are_refused(self):
        for variants, words in [
            ("frozen", "frozen"),
            ("script+compile", "script"),
            ("compil", "There is no variant"),
        ]:
            self.assert_refused(words, "compare", "models.py:Net", "--variants", variants, "-o", "out.fscope")


class Limits(CaptureTest):
    def test_arithmetic_is_what_pytorch_counts_and_each_timed_node_has_a_bound(self):
        model, x = models.Mixed(), torch.ones(4, 8, 16, 16)
        # PyTorch counts the weights' gradient of a convolution in four groups as if it had one.
        overcount = 3 * (2 * 4 * 16 * 8 * 8 * 2 * 9)
        for frontend, backward in [("compile", ["--backward"]), ("trace", [])]:
            with FlopCounterMode(display=False) as counter:
                result = model(x)
                if backward:
                    result.sum().backward()
            options = [
                "--inputs",
                "f32[4,8,16,16]",
                "--device",
                "cpu",
                "--no-verify",
                "--frontend",
                frontend,
                *backward,
            ]
            roofline = self.capture("models.py:Mixed", *options)["roofline"]
            products = [point for point in roofline["points"] if not point["group"]]
            self.assertEqual(
                sum(point["flops"] * point["runs_per_call"] for point in products),
                counter.get_total_flops() - (overcount if backward else 0),
            )
            self.assertLessEqual(
                {point["bound"] for point in roofline["points"]}, {"memory", "arithmetic", "launching"}
            )
            self.assertGreater(roofline["bytes_per_second"], 1e8)
            self.assertIn("fusion", roofline["summary"])

    @unittest.skipUnless(HAS_PREVIEW, "preview needs a PyTorch for CUDA")
    def test_preview_reads_instructions_and_gives_traffic_but_no_times(self):
        self.write(
            "attend.py",
            """
            from torch.nn.attention.flex_attention import flex_attention
            def attend(x, y):
                return flex_attention(x, x, x).tanh(), (y.sin() * 2).cos()
        """,
        )
        self.env.pop("FUSESCOPE_NVDISASM", None)
        report = self.capture(
            "attend.py:attend", "--inputs", "f16[1,2,128,64], f16[4096]", "--arch", "8.0", "--no-verify"
        )
        self.assertEqual(
            {
                ("triton_tem" in each["name"], each["tensor_cores"], each["evidence"], each["total_ns"])
                for each in report["kernels"]
                if each["name"].startswith("triton")
            },
            {(False, False, "instructions", None), (True, True, "instructions", None)},
        )
        [attention] = [group["id"] for group in report["groups"] if "triton_tem" in group["kernel"]]
        [last] = [group["id"] for group in report["groups"] if "aten::cos" in group["ops"]]
        self.assertIn(
            "HMMA.16816.F32",
            self.fusescope("show", "out.fscope", "--kernel", attention, "--as", "sass").stdout,
        )
        [point] = [each for each in report["roofline"]["points"] if each["group"] == last]
        self.assertNotIn(attention, [each["group"] for each in report["roofline"]["points"]])
        self.assertRegex(
            self.fusescope("show", "out.fscope", "--pass", "optimized").stdout, r"aten::tanh\(%flex_attention"
        )
        size = 4096 * 2
        self.assertEqual(
            (point["bytes"], point["unfused_bytes"], point["time_ns"]), (2 * size, 6 * size, None)
        )
        self.assertEqual(report["calls"][-1]["launches"], len(report["groups"]))
