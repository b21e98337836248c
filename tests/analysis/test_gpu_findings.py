"""Findings about a GPU, on small made-up traces with names of cuDNN's kind."""

import json

from command import CommandTest

HALF_2D = "sm80_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x128x32_tensor16x8x16"
HALF_3D = "void implicit_convolveNd_sgemm<__half, 3, 1024, 5, 5, 3, 3, 3, 1, false, false, true>(int, int)"


class GpuFindingsTest(CommandTest):
    def findings(self, path):
        return {finding["code"]: finding for finding in self.report(path)["findings"]}

    def trace(self, ops, period, kernel_time, wait=0, gpus=(), waits_in="cudaStreamSynchronize", host=8):
        """One launch every `period` microseconds, cycling through (op, kernel), or (op, kernel, its time)."""
        events = []
        for index in range(40):
            op, kernel, *own_time = ops[index % len(ops)]
            start, link = index * period, {"correlation": index + 1, "device": 0, "stream": 7}
            rows = [
                ("cpu_op", op, start, host + wait, {}),
                ("cuda_runtime", "cudaLaunchKernel", start + 1, 4, link),
            ]
            if wait:
                rows.append(("cuda_runtime", waits_in, start + 6, wait, {"correlation": 100 + index}))
            rows.append(("kernel", kernel, start + 6, own_time[0] if own_time else kernel_time, link))
            for category, name, time, length, args in rows:
                thread = 7 if category == "kernel" else 1
                events.append(
                    {
                        "ph": "X",
                        "cat": category,
                        "name": name,
                        "ts": time,
                        "dur": length,
                        "pid": 0,
                        "tid": thread,
                        "args": args,
                    }
                )
        (self.folder / "trace.json").write_text(json.dumps({"deviceProperties": gpus, "traceEvents": events}))
        return self.findings("trace.json")

    def test_half_precision_helps_2d_but_not_3d_convolutions(self):
        found = self.trace([("aten::conv2d", HALF_2D), ("aten::conv3d", HALF_3D)], 100, 99)[
            "tensor-cores-unused"
        ]
        self.assertEqual(found["stake_ns"], 20 * 99_000 // 2)
        self.assertIn(
            "20 others did use them. The longest is implicit_convolveNd_sgemm, from aten::conv3d",
            found["message"],
        )
        self.assertIn("channels_last_3d", found["advice"])

    def test_float32_gets_the_advice_that_its_library_and_its_gpu_can_follow(self):
        def advice(op, major):
            gpus = [{"id": 0, "name": "GPU", "computeMajor": major}]
            return self.trace([(op, "sgemm_128x64_ffma")], 100, 99, gpus=gpus)["tensor-cores-unused"][
                "advice"
            ]

        self.assertIn("set_float32_matmul_precision", advice("aten::mm", 8))
        self.assertIn("cudnn.allow_tf32", advice("aten::cudnn_convolution", 8))
        self.assertNotIn("matmul", advice("aten::cudnn_convolution", 8))
        self.assertEqual(advice("aten::mm", 7), "Use half precision or autocast.")

    def test_a_busy_gpu_on_tensor_cores_is_left_alone(self):
        self.assertEqual(set(self.trace([("aten::conv2d", HALF_2D)], 100, 99)), {"little-to-fuse"})

    def test_short_kernels_are_launch_bound(self):
        found = self.trace([("aten::add", "vectorized_elementwise_kernel")], 20, 2)
        self.assertEqual(set(found), {"launch-bound"})
        self.assertIn("CUDA graph", found["launch-bound"]["advice"])
        self.assertEqual(self.trace([("aten::add", "vectorized_elementwise_kernel")], 20, 19), {})

    def test_cudnn_timing_its_algorithms_is_no_host_sync(self):
        found = self.trace([("aten::conv2d", HALF_2D)], 100, 90, wait=90, waits_in="cudaEventSynchronize")
        self.assertNotIn("host-sync", found)
        self.assertIn("aten::conv2d waited for the GPU 40 times", found["not-warmed-up"]["message"])

    def test_tensor_cores_are_not_advised_for_a_gain_under_one_percent(self):
        def found(time):
            return self.trace([("aten::bmm", "sgemm_128x64_ffma", time), ("aten::conv2d", HALF_2D)], 500, 499)

        self.assertNotIn("tensor-cores-unused", found(9))
        self.assertIn("tensor-cores-unused", found(11))

    def test_what_fusion_can_gain_includes_the_time_to_launch(self):
        ops = [("aten::mm", HALF_2D), *[("aten::add", "vectorized_elementwise_kernel", 1)] * 3]
        self.assertNotIn("little-to-fuse", self.trace(ops, 100, 99, host=95))
        ops[0] += (399,)
        self.assertIn("little-to-fuse", self.trace(ops, 100, 99, host=95))

    def test_idle_time_is_at_stake_in_its_cause_alone(self):
        found = self.trace([("aten::item", "reduce_kernel")], 100, 40, wait=40)
        self.assertEqual(list(found), ["host-sync", "launch-bound"])
        # With no wait the host goes on beside the kernel, and a faster one would gain the rest of the 60 µs.
        self.assertAlmostEqual(found["host-sync"]["stake_ns"], 39 * 39_000, delta=40_000)
        self.assertAlmostEqual(found["launch-bound"]["stake_ns"], 39 * 16_000, delta=40_000)

    def test_waits_inside_ops(self):
        found = self.trace([("aten::item", "reduce_kernel")], 100, 90, wait=90)
        self.assertIn("40 times, for 3.60 ms in all. After", found["host-sync"]["message"])
        # The profiler's own time, and the usual gap between kernels, would stay.
        self.assertAlmostEqual(found["host-sync"]["stake_ns"], 39 * 8_000, delta=39 * 1_000)
