"""Estimates of a preview's time, and the gate that holds a program to them."""

import json
import sys
import unittest

from command import PACKAGE, SOURCE, CompileTest

TRACES = SOURCE.parent / "shared/traces"
TRAINING = """
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down = torch.nn.Linear(1024, 4096), torch.nn.Linear(4096, 1024)

        def forward(self, x):
            y = self.up(x).relu()
            # MORE
            return self.down(y)

    with torch.device("cuda"):
        model, x = Net(), torch.randn(8192, 1024)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(8):
        loss = model(x).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        # LAST
"""
KINDS = """
    import torch, torch.distributed as dist, torch.nn.functional as F, triton, triton.language as tl
    import fusescope

    @triton.jit
    def double(source, target, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + at, 2 * tl.load(source + at))

    dist.init_process_group("nccl")
    with torch.device("cuda"):
        a, wide = torch.randn(4096, 4096).bfloat16(), torch.randn(4096, 4099).bfloat16()
        image, weight = torch.randn(8, 64, 56, 56), torch.randn(64, 64, 3, 3)
        q = torch.randn(2, 8, 1024, 64).half()
        table, rows, replayed = torch.randn(100_000, 512), torch.arange(16), torch.randn(2048, 2048).half()
    graph, host = torch.cuda.CUDAGraph(), torch.empty(1 << 20).pin_memory()
    replayed @ replayed
    with torch.cuda.graph(graph):
        replayed @ replayed
    for _ in range(6):
        a @ a, a @ wide, F.conv2d(image, weight, padding=1), F.max_pool2d(image, 2), a.softmax(1), a.cumsum(1)
        F.scaled_dot_product_attention(q, q, q, is_causal=True)
        F.layer_norm(a, (4096,)), a.sum(), a.t().contiguous()
        F.embedding(rows, table), torch.fft.fft(image), host.cuda(non_blocking=True)
        dist.all_reduce(a), graph.replay()
        double[(4096,)](a, torch.empty_like(a), BLOCK=4096)
        fusescope.step()
"""


class Estimates(CompileTest):
    def record(self, session, *options, script="train.py"):
        self.fusescope("record", "-o", session, "--no-values", *options, "--", sys.executable, script)

    def test_each_kernel_is_judged_by_what_its_op_was_given(self):
        self.write("kinds.py", KINDS)
        self.env["PYTHONPATH"] = str(PACKAGE)
        self.record("run.fscope", "--world-size", 8, script="kinds.py")
        report = self.report("run.fscope")
        estimate, square = report["estimate"], 4096 * 4096 * 2
        self.assertIsNone(report["gpu"])
        self.assertTrue(
            all(each["total_ns"] is None and " @op " not in each["name"] for each in report["kernels"])
        )
        work = {(each["kind"], each["flops"] or each["bytes"]) for each in estimate["kernels"]}
        expected = {
            ("matmul", 2 * 4096**3),
            ("matmul", 2 * 2048**3),
            ("unaligned-matmul", 2 * 4096**2 * 4099),
            ("convolution", 2 * 8 * 56 * 56 * 64 * 64 * 9),
            ("attention", 2 * 2 * 8 * 1024 * 1024 * 64),
            ("softmax", 2 * square),
            ("scan", 2 * square),
            ("reduction", square + 2),
            ("strided-elementwise", 2 * square),
            ("strided-elementwise", 2 * 16 * 512 * 4),
            ("pinned-copy", 4 << 20),
            ("collective", square * 2 * 7 / 8),
        }
        self.assertEqual(expected - work, set())
        self.assertLess({"norm", "pooling"}, {kind for kind, _ in work})
        by_name = {each["name"]: each for each in estimate["kernels"]}
        self.assertEqual(
            (by_name["double"]["bytes"], by_name["double"]["kind"]), (2 * square, "triton-pointwise")
        )
        unjudged = [each for each in estimate["kernels"] if each["basis"] == "unjudged"]
        self.assertEqual([(each["name"][:5], each["gpu_ns"]) for each in unjudged], [("cuFFT", None)])
        self.assertIn("leaves out the work of 1 kernel", estimate["summary"])
        # An H100 multiplies such matrices at 600 to 800 TFLOPS.
        product = next(each for each in estimate["kernels"] if each["flops"] == 2 * 4096**3)
        self.assertTrue(600 < product["flops"] / product["gpu_ns"] / 1e3 < 800, product)
        self.assertTrue(estimate["low_ns"] < estimate["gpu_ns"] < estimate["high_ns"])

        times = [self.report("run.fscope", "--gpu", gpu)["estimate"] for gpu in ("B200", "a100-40gb", "t4")]
        self.assertTrue(times[0]["gpu_ns"] < estimate["gpu_ns"] < times[1]["gpu_ns"] < times[2]["gpu_ns"])
        self.assertGreater(*(each["high_ns"] / each["low_ns"] for each in (times[2], times[1])))
        self.fusescope("export", "run.fscope", "--format", "session", "--redact", "-o", "redacted.fscope")
        self.assertAlmostEqual(
            self.report("redacted.fscope")["estimate"]["gpu_ns"] / estimate["gpu_ns"], 1, 1
        )

    def test_the_gate_names_the_line_and_the_fixture_holds_a_program_to_it(self):
        self.write("train.py", TRAINING)
        self.write("test_train.py", "def test_step(gpu_baseline):\n    gpu_baseline.program('train.py')\n")
        self.env["PYTHONPATH"] = str(PACKAGE)
        pytest = ("-m", "pytest", "-p", "fusescope.pytest_plugin", "--gpu-summary", "summary.md")
        self.assertIn("There is no baseline", self.python(*pytest, status=1).stdout)
        self.python(*pytest, "--update-gpu-baselines")
        baseline = self.folder / "gpu_baselines/test_train.test_step.json"

        self.record("same.fscope", "--calls", "1..10000")
        self.assertEqual(
            self.fusescope("export", "same.fscope", "--format", "baseline", "-o", "-").stdout,
            baseline.read_text(),
        )
        everything = "launches,waits,breaks,recompilations,memory:0,estimate:0"
        self.assertIn(
            "no regression",
            self.fusescope("diff", baseline, "same.fscope", "--fail-on", everything, "--markdown").stdout,
        )
        self.assertIn(
            "before and after", self.fusescope("diff", baseline, "same.fscope", "--markdown").stdout
        )
        self.assertIn("Estimated time per step", self.fusescope("diff", "same.fscope", "same.fscope").stdout)
        kernels = self.report("same.fscope")["estimate"]["kernels"]
        products = sum(each["flops"] * each["runs"] for each in kernels if each["flops"])
        self.assertEqual(products, 5 * 2 * 8192 * 1024 * 4096)
        (finding,) = (
            each for each in self.report("same.fscope")["findings"] if each["code"] == "tensor-cores-unused"
        )
        self.assertEqual(finding["stake_ns"], 0)
        self.assertGreater(finding["estimate"]["low_ns"], 1e6)
        slower = {each["code"]: each for each in self.report("same.fscope", "--gpu", "a100-40gb")["findings"]}
        self.assertGreater(slower["tensor-cores-unused"]["estimate"]["gpu_ns"], finding["estimate"]["gpu_ns"])

        edited = TRAINING.replace("# MORE", "y = y * y.sigmoid()  # a | b").replace(
            "# LAST", "if step % 3 == 0: print(loss.item())"
        )
        self.write("train.py", "\n    import os" + edited)
        said = self.python(*pytest, status=1).stdout
        for words in ("more launches in a step", "peak memory grows", "estimated GPU time grows"):
            self.assertRegex(said, words + r".* train.py:11 adds .*: y = y \* y.sigmoid")
        self.assertRegex(said, r"more waits in a step: (0\.\d+), up from 0. train.py:22 adds \1: if step % 3")
        summary = (self.folder / "summary.md").read_text()
        self.assertIn("### Fusescope: 4 regressions on `h100`", summary)
        self.assertIn("# a \\| b`", summary)

        text = baseline.read_text()
        baseline.write_text(
            "\ufeff" + json.dumps({**json.loads(text), "gpu": "l4"}, sort_keys=True, indent=1), newline="\r\n"
        )
        self.fusescope("diff", baseline, "same.fscope", "--fail-on", "launches, Memory:2%")
        self.assert_refused("A is a preview for l4", "diff", baseline, "same.fscope", "--fail-on", "estimate")
        baseline.write_text(text.replace('  "totals"', '<<<<<<< HEAD\n  "totals"'))
        self.assert_refused("merge conflict", "diff", baseline, "same.fscope")

    def test_a_try_is_estimated_on_a_step_with_the_same_inputs(self):
        self.write(
            "train.py",
            """
            import torch
            weight = torch.empty(4096, 4096, dtype=torch.bfloat16, device="cuda")
            product = torch.compile(lambda x: x @ weight, backend="eager")
            for rows in (1000, 1000, 2000, 4000, 8000, 16000):
                product(weight.new_empty(rows, 4096))
            """,
        )
        self.record("run.fscope", "--try-advice")
        sentence = self.report("run.fscope", "--run", 2)["trial"]["sentence"]
        self.assertIn("compiles once", sentence)
        self.assertNotIn("estimated", sentence)

    def test_slow_guards_matter_only_beside_little_work_on_the_gpu(self):
        for size, is_found in ((256, True), (65536, False)):
            self.write(
                "train.py",
                f"""
                import time, torch, fusescope
                a = torch.empty({size}, {size}, dtype=torch.bfloat16, device="cuda")
                square = torch.compile(lambda a: a @ a, backend="eager")
                for _ in range(6):
                    with torch.profiler.record_function("TorchDynamo Cache Lookup"):
                        time.sleep(0.005)
                    square(a)
                    fusescope.step()
                """,
            )
            self.record("run.fscope")
            codes = [each["code"] for each in self.report("run.fscope")["findings"]]
            self.assertEqual("guard-overhead" in codes, is_found, codes)

    def test_compare_names_the_fastest_where_the_ranges_part(self):
        self.write("m.py", "def model(x):\n    return x @ x")
        options = ["--inputs", "f32[8192,8192]", "--no-values", "--variants", "eager,eager+bf16"]
        said = self.fusescope("compare", "m.py:model", "-o", "out.fscope", *options).stdout
        self.assertIn("eager+bf16 is the fastest by estimate", said)
        self.assertIn("so it does not win.\n", said)

    @unittest.skipUnless(TRACES.exists(), "needs ../shared/traces")
    def test_a_trace_from_one_gpu_foretells_that_from_another(self):
        moved = self.report(TRACES / "mi300_qwen.json.gz", "--gpu", "h100", "--only", "estimate,gpu")
        real = self.report(TRACES / "h100_qwen.json.gz", "--gpu", "h100", "--only", "estimate,gpu")
        self.assertIn("It was measured at 31.9 ms", real["estimate"]["summary"])
        self.assertTrue(
            moved["estimate"]["low_ns"] < 31.9e6 < moved["estimate"]["high_ns"], moved["estimate"]["summary"]
        )
        self.assertEqual(real["gpu"], self.report(TRACES / "h100_qwen.json.gz", "--only", "gpu")["gpu"])
        self.assertIsNone(self.report(TRACES / "h100_qwen.json.gz", "--only", "estimate")["estimate"])
