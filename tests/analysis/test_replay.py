"""The critical path, and stakes as what a step would gain."""

import unittest

from command import SOURCE, CommandTest
from made_up_trace import Trace

TRACES = SOURCE.parent / "shared/traces"
GEMM = "ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_stages_32x5_nn"
PARTS = ("compute_ns", "communication_ns", "copies_ns", "host_ns", "gaps_ns")


def step_with_collective(trace, at, host_after=0):
    """Two products with an all-reduce between them on another stream, and a short kernel beside that."""
    trace.launch("aten::mm", GEMM, at, 1000)
    trace.host("cudaStreamWaitEvent", at + 9, 1, "cuda_runtime")
    trace.launch("c10d::allreduce_", "ncclKernel_AllReduce", at + 10, 2000, start=at + 1005, stream=20)
    trace.launch("aten::relu", "elementwise_kernel", at + 20, 500, start=at + 1005)
    trace.host("cudaStreamWaitEvent", at + 29, 1, "cuda_runtime")
    trace.launch("aten::mm", GEMM, at + 30, 1000, start=at + 3005)
    trace.host("aten::empty", at + 40, host_after)
    trace.host("cudaDeviceSynchronize", at + 40 + host_after, 3970 - host_after, "cuda_runtime")


class MadeUp(CommandTest):
    def diagnose(self, trace):
        report = self.report(trace.save(self.folder / "trace.json"))
        self.found = {finding["code"]: finding for finding in report["findings"]}
        return report

    def steps(self, **options):
        trace = Trace()
        for number in range(4):
            trace.step(number, 4020 * number, 4020)
            step_with_collective(trace, 4020 * number, **options)
        return trace

    def test_the_path_goes_through_the_stream_that_is_waited_for(self):
        path = self.diagnose(self.steps())["critical_path"]
        self.assertEqual((path["compute_ns"], path["communication_ns"]), (2_000_000, 2_000_000))
        self.assertEqual(sum(path[part] for part in PARTS), path["duration_ns"])
        self.fusescope("import", "trace.json", "-o", "out.fscope")
        names = dict(self.query("out.fscope", "SELECT id, name FROM named_events WHERE kind = 'kernel'"))
        self.assertEqual(
            sorted(names[each] for each in path["events"] if each in names),
            [GEMM, GEMM, "ncclKernel_AllReduce"],
        )

    def test_a_stake_ends_where_the_next_limit_begins(self):
        # Without the collective the GPU needs 2,500 of a step's 4,000 µs.
        self.diagnose(self.steps())
        self.assertAlmostEqual(self.found["exposed-communication"]["stake_ns"], 4 * 1_500_000, delta=40_000)
        # The host then takes 3,740, in all steps but the last, whose end is that of its work.
        self.diagnose(self.steps(host_after=3700))
        self.assertAlmostEqual(
            self.found["exposed-communication"]["stake_ns"], 3 * 270_000 + 1_500_000, delta=40_000
        )

    def test_no_verdict_rests_on_the_python_tracer(self):
        for calls, code in ((0, "launch-bound"), (120, "profiler-overhead")):
            trace = Trace()
            for at in range(0, 3000, 60):
                trace.launch("aten::mm", GEMM, at, 35)
                for call in range(calls):
                    trace.python("util.py(3): helper", at + 9 + call * 0.4, 0.3)
            self.diagnose(trace)
            self.assertEqual(set(self.found) & {"launch-bound", "profiler-overhead"}, {code})


@unittest.skipUnless(TRACES.is_dir(), "needs the real GPU traces in ../shared/traces")
class Real(CommandTest):
    def test_a_step_that_is_replayed_unchanged_keeps_its_length(self):
        files = [
            *TRACES.glob("*.json.gz"),
            *TRACES.glob("h100_nanogpt/*"),
            TRACES / "amd_vllm_decode",
            TRACES / "h100_nsys.sqlite",
        ]
        for file in set(files) - {TRACES / "a100_triton.json.gz"}:
            with self.subTest(file.name):
                path = self.report(file, "--only", "critical_path")["critical_path"]
                for length in (path["replayed_ns"], sum(path[part] for part in PARTS)):
                    self.assertAlmostEqual(length / path["duration_ns"], 1, delta=0.03)
