"""What torch.compile does only on PyTorch's CUDA backend: profiling, CUDA graphs, autotuning and TF32."""

import json
import re
import sys
import unittest

from command import CompileTest, untimed
from standin import WRAPPER

# The stand-in's streams are never busy, so this notes what is asked of them.
WATCHED = """
    import json, os, torch
    asked, stops, sleeps = [], [], []
    sleep = torch.cuda._sleep
    torch.cuda._sleep = lambda cycles: sleeps.append(cycles) or sleep(cycles)
    query, disable = torch.cuda.Stream.query, torch._C._autograd._disable_profiler
    torch.cuda.Stream.query = lambda stream: asked.append(stream.device.index) or query(stream)
    torch.cuda.synchronize = lambda *_: asked.append("synchronize")
    def stop():
        stops.append(os.environ["TEARDOWN_CUPTI"])
        os.environ["TEARDOWN_CUPTI"] = "0"  # The stand-in cannot be detached.
        try:
            return disable()
        finally:
            os.environ["TEARDOWN_CUPTI"] = stops[-1]
    torch._C._autograd._disable_profiler = stop
    f = torch.compile(lambda x, y: (x * 2, y * 2), backend="eager")
    inputs = torch.ones(8, device="cuda:0"), torch.ones(8, device="cuda:1")
    for _ in range(9):
        f(*inputs)
    os.environ["TEARDOWN_CUPTI"] = "0"
    print(json.dumps([sorted(set(map(str, asked))), "".join(stops), len(sleeps)]))
    """


@unittest.skipUnless(WRAPPER.exists(), "the stand-in needs a PyTorch for CUDA 13")
class Compiled(CompileTest):
    wrapper = (WRAPPER,)

    def record(self, source):
        self.write("program.py", source)
        return self.fusescope("record", "-o", "out.fscope", "--", sys.executable, "program.py", timeout=60)

    def capture(self, source, inputs, *options):
        self.write("m.py", source)
        self.fusescope(
            "capture", "m.py:model", "-o", "out.fscope", "--device", "cuda", "--inputs", inputs, *options
        )
        return self.report("out.fscope")

    def test_a_timeline_warms_each_gpu_up_and_waits_for_each_without_synchronizing(self):
        self.env.update(STANDIN_DEVICES="2", TEARDOWN_CUPTI="1")
        result = self.record(WATCHED)
        self.assertEqual(json.loads(result.stdout), [["0", "1"], "1", 2])
        names = [name for (name,) in self.query("out.fscope", "SELECT name FROM named_events")]
        self.assertEqual([name for name in names if re.search("spin|fusescope|Query|Synchronize", name)], [])
        self.assertEqual(names.count("cudaLaunchKernel"), 2 * 7)
        self.assertNotIn("lost", str(self.report("out.fscope")["warnings"]))

    def test_a_programs_own_cuda_graph_is_left_alone(self):
        result = self.record("""
            import torch
            f = torch.compile(lambda x: x * 2, backend="eager")
            x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
            f(x)
            with torch.cuda.graph(graph):
                y = f(f(f(x)))
            graph.replay()
            print("finished")
            """)
        self.assertEqual((result.stdout, self.report("out.fscope")["warnings"]), ("finished\n", []))

    def test_a_cut_in_a_cuda_graph_and_the_candidate_that_ran(self):
        source = """
            def model(x):
                y = x.sin()
                y = y.cpu().sort()[0].cuda()
                return y.cos()
            """
        options = "--mode", "reduce-overhead", "--no-verify", "--runs", 3
        report = self.capture(source, "f32[4096]", *options)
        [cut] = [each for each in report["findings"] if each["code"] == "cuda-graphs-skipped"]
        self.assertEqual(
            (cut["title"], cut["source"]), ("model (0/0) runs partly outside CUDA graphs", "m.py:3")
        )

        builds = self.query("out.fscope", "SELECT configuration FROM kernel_builds WHERE group_id = 1")
        self.assertEqual(["the one that ran" in each for (each,) in builds], [True, False])
        [(grid,)] = self.query(
            "out.fscope",
            "SELECT DISTINCT json_extract(grid, '$[0]') FROM named_events JOIN launches "
            "ON launch_id = launches.id WHERE name LIKE 'triton%sin%' AND call_id = 3",
        )
        self.assertIn(f"XBLOCK={4096 // grid},", builds[0][0])

    def test_a_wrong_kernel_is_blamed_in_a_replay(self):
        source = """
            import torch
            from torch._inductor import lowering
            lowering.register_lowering(torch.ops.aten.cos.default)(lowering.make_pointwise(lowering.ops.sin))
            def step(x):
                return (x @ x).cos()
            @torch.compiler.disable(recursive=False)
            def until_it_replays(x):
                for _ in range(3):
                    torch.compiler.cudagraph_mark_step_begin()
                    y = step(x)
                return y
            def model(x):
                return until_it_replays(x)
            """
        report = self.capture(source, "f32[8,8]", "--mode", "reduce-overhead", "--runs", 1)
        [finding] = [each for each in untimed(report["findings"]) if each["code"] == "output-mismatch"]
        self.assertIn("group 1 (triton_poi_fused_cos", finding["message"])

    def test_what_is_wrong_only_in_a_cuda_graph_is_blamed_on_that(self):
        source = """
            import torch
            @torch.library.custom_op("wrong::shift", mutates_args=())
            def shift(x: torch.Tensor) -> torch.Tensor:
                return x + int(torch.cuda.is_current_stream_capturing())
            shift.register_fake(torch.empty_like)
            def model(x):
                return shift(x)
            """
        report = self.capture(source, "f32[8]", "--mode", "reduce-overhead", "--runs", 3, "--verify")
        self.assertIn("The answer changes in a CUDA graph", [each["title"] for each in report["findings"]])

    def test_tf32_is_allowed_for_by_the_ops_that_run(self):
        # The backend's results are as far off as TF32's would be.
        source = """
            import torch
            torch.backends.cudnn.allow_tf32 = {}
            @torch._dynamo.register_backend
            def rounding(graph, inputs):
                return lambda *given: [each * 1.0005 for each in graph(*given)]
            def model(x):
                return torch.nn.functional.conv1d(x, x)
            """
        for is_allowed in (True, False):
            report = self.capture(
                source.format(is_allowed), "f32[4,4,4]", "--backend", "rounding", "--runs", 1
            )
            self.assertEqual(
                "output-mismatch" in [each["code"] for each in report["findings"]], not is_allowed
            )
