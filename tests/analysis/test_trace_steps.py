"""Steps that a server marks, steps that nothing marks, and replays of CUDA graphs."""

import unittest

from command import SOURCE, CommandTest
from made_up_trace import H100, Trace

TRACES = SOURCE.parent / "shared/traces"


def forward(trace, at, tokens=(2, 16), layers=4):
    trace.op("aten::embedding", at, ("float", [1000, 64]), ("long int", list(tokens)), length=4)
    for layer in range(layers):
        trace.op("aten::mm", at + 10 + 20 * layer, ("float", [32, 64]), ("float", [64, 64]), length=4)
        trace.op("aten::relu", at + 20 + 20 * layer, ("float", [32, 64]), length=4)


def capture(trace, at, tokens):
    trace.host(f"capture_{tokens}_FULL", at, 100, "user_annotation")
    trace.host("cudaStreamBeginCapture", at + 1, 1, "cuda_runtime")
    trace.op("aten::mm", at + 10, ("float", [tokens, 64]), ("float", [64, 64]))
    trace.events.pop()
    trace.op("triton_poi_fused_relu_0", at + 30, ("float", [tokens, 64]))
    trace.events.pop()
    trace.host("cudaStreamEndCapture", at + 90, 1, "cuda_runtime")


def replay(trace, at, mark=None, second="triton_poi_fused_relu_0"):
    link = {"correlation": 10_000 + at, "device": 0, "stream": 7}
    if mark:
        trace.host(mark, at, 50, "user_annotation")
    trace.host("cudaGraphLaunch", at + 1, 4, "cuda_runtime", **link)
    trace.host(second, at + 20, 5, "kernel", 7, **link)
    trace.host("sgemm", at + 10, 9, "kernel", 7, **link)


class MadeUp(CommandTest):
    def steps(self, trace, *keys):
        return [
            tuple(step[key] for key in keys)
            for step in self.report(trace.save(self.folder / "t.json"))["steps"]
        ]

    def test_servers_tell_prefill_from_decode(self):
        trace = Trace()
        marks = (
            "execute_context_2(900)_generation_0(0)",
            "execute_context_1(70)_generation_2(2)",
            "execute_3_context_0(sq0sk0)_generation_3(sq3sk999)",
            "step[EXTEND bs=15 toks=15360]",
            "step[DECODE bs=8]",
        )
        for at, mark in enumerate(marks):
            trace.host(mark, 1000 * at, 900 if at == 0 else 200, "user_annotation")
            forward(trace, 1000 * at + 1)
        self.assertEqual(
            self.steps(trace, "kind", "requests", "tokens", "warm_up"),
            [
                ("prefill", 2, 900, False),
                ("mixed", 3, 72, False),
                ("decode", 3, 3, False),
                ("prefill", 15, 15360, False),
                ("decode", 8, 8, False),
            ],
        )

    def test_generating_is_told_by_the_tokens_that_are_looked_up(self):
        trace = Trace()
        for at, tokens in enumerate([(2, 16), (2, 1), (2, 1)]):
            forward(trace, 1000 * at, tokens)
        self.assertEqual(
            self.steps(trace, "kind", "tokens", "launches"),
            [("prefill", 32, 9), ("decode", 2, 9), ("decode", 2, 9)],
        )

    def test_steps_are_found_by_the_optimizer_the_model_or_the_rarest_op(self):
        for mark in ("Optimizer.step#SGD.step", "nn.Module: Net_0", None):
            trace = Trace()
            trace.host("aten::randn", 0, 5)
            trace.python("train.py(1): main", 20, 9000)
            for at in range(10, 5000, 1000):
                forward(trace, at + 20)
                if mark:
                    trace.host(mark, *((at + 500, 50) if "step" in mark else (at, 400)), "user_annotation")
            with self.subTest(mark):
                self.assertEqual(self.steps(trace, "launches"), [(9,)] * 5)

    def test_layers_and_single_ops_are_no_steps(self):
        trace = Trace()
        for at in range(0, 500, 10):
            trace.op("aten::relu", at, ("float", [8]), length=4)
        self.assertEqual(self.steps(trace, "launches"), [])
        trace = Trace()
        forward(trace, 0, layers=24)
        self.assertEqual(self.steps(trace, "launches"), [])

    def ops(self, *traces):
        files = [trace.save(self.folder / f"{at}.json") for at, trace in enumerate(traces)]
        self.fusescope("import", *files, "-o", "out.fscope")
        report = self.report("out.fscope")
        return report["runs"], sorted(
            (op["name"], op["inputs"], op["count"], op["gpu_ns"]) for op in report["ops"]
        )

    def test_a_replay_has_the_ops_of_the_smallest_capture_that_takes_it(self):
        captured, replayed = Trace(gpus=[H100]), Trace(gpus=[H100])
        for at, tokens in enumerate((64, 32, 16)):
            capture(captured, 200 * at, tokens)
        for at in (1000, 2000):
            replay(replayed, at, "step[DECODE bs=20]")
        expected = [
            ("aten::mm", "f32[32,64], f32[64,64]", 2, 18_000),
            ("triton_poi_fused_relu_0", "f32[32,64]", 2, 10_000),
        ]
        self.assertEqual(self.ops(replayed, captured), (1, expected))
        captured.events += replayed.events
        self.assertEqual(self.ops(captured), (1, expected))

    def test_a_replay_is_not_joined_to_a_capture_that_it_may_not_be_of(self):
        for sizes, kernel in (((32, 16), "triton_poi_fused_relu_0"), ((32,), "triton_poi_fused_tanh_0")):
            captured, replayed = Trace(), Trace()
            for at, tokens in enumerate(sizes):
                capture(captured, 200 * at, tokens)
            replay(replayed, 1000, second=kernel)
            self.assertEqual(self.ops(replayed, captured), (2, []))


@unittest.skipUnless(TRACES.is_dir(), "needs the real GPU traces in ../shared/traces")
class Real(CommandTest):
    def test_served_steps(self):
        for name, batch in {
            "b200_vllm.json.gz": ("prefill", 1, 888),
            "mi300_sglang.json.gz": ("prefill", 15, 15360),
            "amd_vllm_decode/replay.json.gz": ("decode", 32, 32),
        }.items():
            steps = self.report(TRACES / name)["steps"]
            self.assertEqual([(step["kind"], step["requests"], step["tokens"]) for step in steps], [batch])

    def test_work_from_before_the_trace_is_not_idle_time(self):
        report = self.report(TRACES / "mi300_sglang.json.gz")
        self.assertAlmostEqual(report["gpu_devices"][0]["parts_ns"]["untraced"], 493_200_000, delta=200_000)
        self.assertIn("computes for 100%", report["diagnosis"])
        for length in (report["steps"][0]["duration_ns"], report["critical_path"]["duration_ns"]):
            self.assertAlmostEqual(length, 494_000_000, delta=500_000)
