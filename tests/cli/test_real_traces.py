"""Traces recorded on real GPUs, against figures that were computed independently."""

import unittest

from command import SOURCE, CommandTest

TRACES = SOURCE.parent / "shared/traces"
KEYS = ("kernels", "kernel_time_ns", "attributed", "memcpys", "memsets", "busy_ns", "idle_ns")
FIGURES = {
    "a100_alexnet_2023.json.gz": (79, 10692000, 79, 16, 3, 66141000, 12854103000),
    "a100_nccl.json.gz": (2700, 162532340, 2700, 960, 114, 157500014, 503050991),
    "a100_triton.json.gz": (1, 1760, 1, 0, 0, 1760, 0),
    "v100_resnet50_2021.json.gz": (8772, 591532000, 8772, 12, 312, 603558000, 392919000),
    "h100_nsys.sqlite": (3442, 44829522, None, 904, 22, None, None),
}


@unittest.skipUnless(TRACES.is_dir(), "needs the real GPU traces in ../shared/traces")
class RealTraces(CommandTest):
    def test_figures_hold_and_survive_export(self):
        for name, figures in FIGURES.items():
            with self.subTest(name):
                self.fusescope("import", TRACES / name, "-o", "out.fscope")
                report = self.report("out.fscope")
                expected = {key: value for key, value in zip(KEYS, figures, strict=True) if value is not None}
                self.assertEqual({key: report["gpu"][key] for key in expected}, expected)
                self.assertEqual(report["warnings"], [])

                self.fusescope("export", "out.fscope", "--format", "chrome", "-o", "trace.json")
                self.fusescope("import", "trace.json", "-o", "again.fscope")
                again = self.report("again.fscope")
                self.assertEqual((again["gpu"], again["calls"]), (report["gpu"], report["calls"]))
                for table in ("op_times", "kernel_times", "gpus", "memory_samples"):
                    sql = f"SELECT * FROM {table}"
                    self.assertEqual(set(self.query("again.fscope", sql)), set(self.query("out.fscope", sql)))

    def test_recent_workloads(self):
        for name, (kernels, microseconds, communication) in {
            "h100_vit.json.gz": (154, 1221, 0),
            "h100_bert.json.gz": (60, 307, 0),
            "h100_qwen.json.gz": (1465, 45433, 0),
            "mi300_qwen.json.gz": (1516, 43062, 0),
            "b200_vllm.json.gz": (768, 10863, 2142),
            "mi300_sglang.json.gz": (527, 492774, 0),
            "amd_vllm_decode/replay.json.gz": (425, 10675, 0),
            "h100_nanogpt/rank0.json.gz": (2917, 170528, None),
        }.items():
            with self.subTest(name):
                report = self.report(TRACES / name)
                self.assertEqual(
                    (report["gpu"]["kernels"], round(report["gpu"]["kernel_time_ns"] / 1000)),
                    (kernels, microseconds),
                )
                if communication is None:
                    # Its collectives overlap its computing, so less than all of them is exposed.
                    collectives = sum(
                        each["total_ns"] for each in report["kernels"] if "nccl" in each["name"]
                    )
                    self.assertEqual(round(collectives / 1000), 48340)
                else:
                    self.assertAlmostEqual(
                        report["gpu_devices"][0]["communication_ns"] / 1000, communication, delta=1
                    )

    def test_convolutions_match_kineto(self):
        self.fusescope("import", TRACES / "v100_resnet50_2021.json.gz", "-o", "out.fscope")
        count = "SELECT count FROM op_times WHERE name = 'aten::cudnn_convolution'"
        self.assertEqual(self.query("out.fscope", count), [(318,)])
        device_time = """
            WITH RECURSIVE chain(duration_ns, ancestor) AS (
                SELECT duration_ns, parent_id FROM named_events WHERE kind IN ('kernel', 'memcpy', 'memset')
                UNION ALL SELECT duration_ns, parent_id FROM chain JOIN events ON run = 1 AND id = ancestor)
            SELECT sum(chain.duration_ns) FROM chain CROSS JOIN named_events ON run = 1 AND id = ancestor
            WHERE name = 'aten::cudnn_convolution'"""
        self.assertEqual(self.query("out.fscope", device_time), [(126_619_000,)])
