"""Where each step's time goes, on traces from real GPUs and on small made-up ones."""

import unittest

from command import SOURCE, CommandTest
from made_up_trace import Trace

TRACES = SOURCE.parent / "shared/traces"
GEMM = "ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_stages_32x5_nn"


def training(loading=(5000,) * 12, loader="_SingleProcessDataLoaderIter"):
    trace, clock = Trace(), 0
    for number, wait in enumerate(loading):
        trace.step(number, clock, wait + 1100)
        trace.host(f"enumerate(DataLoader)#{loader}.__next__", clock, wait, "user_annotation")
        trace.launch("aten::mm", GEMM, clock + wait, 1000)
        clock += wait + 1100
    return trace


class MadeUp(CommandTest):
    def diagnose(self, trace):
        report = self.report(trace.save(self.folder / "trace.json"))
        self.found = {finding["code"]: finding for finding in report["findings"]}
        return report

    def test_each_step_adds_up_and_idle_time_goes_to_what_the_host_did(self):
        report = self.diagnose(training())
        for step in report["steps"]:
            parts = step["devices"][0]["parts_ns"]
            self.assertEqual(sum(parts.values()), step["duration_ns"])
            self.assertEqual((parts["matrix"], parts["data_loading"]), (1_000_000, 5_000_000))
        self.assertEqual(next(iter(self.found)), "data-loading")
        self.assertEqual(self.found["data-loading"]["stake_ns"], 11 * 5_000_000)
        self.assertIn("num_workers", self.found["data-loading"]["advice"])

    def test_warm_up_is_set_apart_and_an_unusual_step_says_how(self):
        steps = self.diagnose(training([90_000, *[1000] * 5, 4000, *[1000] * 5]))["steps"]
        self.assertEqual([step["warm_up"] for step in steps], [True] + [False] * 11)
        self.assertEqual(
            [step["unusual"] for step in steps if step["unusual"]],
            ["3.00 ms longer than usual: 3.00 ms more in “Idle: loading data”"],
        )

    def test_a_short_step_names_a_part_even_where_the_long_ones_are_long_for_different_reasons(self):
        trace, clock = Trace(), 0
        for number, (wait, work) in enumerate([(4000, 1000)] * 5 + [(1000, 4000)] * 4 + [(1000, 1000)] * 3):
            trace.step(number, clock, wait + work + 100)
            trace.host(
                "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", clock, wait, "user_annotation"
            )
            trace.launch("aten::mm", GEMM, clock + wait, work)
            clock += wait + work + 100
        self.assertEqual(
            self.diagnose(trace)["steps"][-2]["unusual"],
            "3.00 ms shorter than usual: 3.00 ms less in “Idle: loading data”",
        )

    def test_a_short_trace_is_not_judged(self):
        self.assertIn("too short to judge", self.diagnose(training([5000] * 3))["diagnosis"])
        self.assertEqual(self.found, {})

    def test_only_copies_that_nothing_hides_are_at_stake_and_pinning_is_advised_once(self):
        def copying(memory, hidden):
            trace = Trace()
            for start in range(0, 24_000, 2000):
                trace.launch(
                    "aten::copy_",
                    f"Memcpy HtoD ({memory} -> Device)",
                    start,
                    1900,
                    category="gpu_memcpy",
                    stream=8,
                    bytes=10**7,
                )
                trace.launch(
                    "aten::mm", GEMM, start + 10, 1900 if hidden else 90, start + (5 if hidden else 1905)
                )
            return self.diagnose(trace)["gpu_devices"][0]["copies_ns"]

        self.assertEqual(copying("Pageable", hidden=True), 0)
        self.assertNotIn("copy-bound", self.found)
        self.assertEqual(copying("Pageable", hidden=False), 12 * 1_900_000)
        self.assertIn("pin_memory", self.found["copy-bound"]["advice"])
        copying("Pinned", hidden=False)
        self.assertNotIn("pin_memory", self.found["copy-bound"]["advice"])

    def test_a_kernel_is_known_by_its_op_first_and_by_its_name_second(self):
        for op, kernel, part in (
            ("aten::_grouped_mm", "unheard_of", "matrix"),
            ("_C::cutlass_scaled_mm_azp", "unheard_of_reduce", "matrix"),
            ("_C::paged_attention_v2", "unheard_of", "matrix"),
            ("_C_custom_ar::all_reduce", "unheard_of", "communication"),
            ("te::layernorm_fwd", "ln_tuned", "reduction"),
            ("mine::rope", "unheard_of", "elementwise"),
            ("aten::cudnn_convolution", "void nchwToNhwcKernel<float>(int)", "layout"),
            ("mine::attention", "triton_poi_fused_softmax_0", "elementwise"),
            ("mine::op", "fused_moe_kernel", "matrix"),
            ("mine::op", "void marlin::Marlin<4>(int)", "matrix"),
            ("mine::op", "void deep_ep::intranode::dispatch<8>(int)", "communication"),
            ("mine::op", "void vllm::cross_device_reduce_1stage<half>(int)", "communication"),
            ("mine::op", "void vllm::reshape_and_cache_flash_kernel<half>(int)", "elementwise"),
            ("mine::op", "fused_mul_add", "elementwise"),
            ("aten::_fft_c2c", "regular_fft", "other_compute"),
        ):
            trace = Trace()
            trace.launch(op, kernel, 0, 100)
            parts = self.diagnose(trace)["gpu_devices"][0]["parts_ns"]
            self.assertEqual([key for key, time in parts.items() if time], [part], (op, kernel))

    def test_eager_ops_that_would_fuse_have_their_function_and_module(self):
        trace = Trace()
        for at in range(0, 2400, 40):
            trace.host("nn.Module: RMS_Norm_3", at, 30, "python_function")
            trace.host("/a/net.py(14): forward", at + 1, 20, "python_function")
            trace.launch("aten::mul", "void at::native::elementwise_kernel<4>(int)", at + 2, 30, 7 + at * 2.5)
            trace.launch("aten::mm", GEMM, at + 31, 70, start=37 + at * 2.5)
        self.diagnose(trace)
        finding = self.found["worth-compiling"]
        self.assertEqual(finding["source"], "net.py:14")
        self.assertAlmostEqual(finding["stake_ns"], 60 * 30_000, delta=36_000)
        self.assertIn("in forward at net.py:14, in RMS_Norm", finding["message"])

    def test_layout_conversions(self):
        trace = Trace()
        convert = "void cudnn::ops::nchwToNhwcKernel<__half>(int)"
        for start in range(0, 12_000, 1000):
            trace.launch("aten::cudnn_convolution", convert, start / 50, 300, start + 5)
            trace.launch("aten::cudnn_convolution", GEMM, start / 50 + 10, 700, start + 305)
        self.diagnose(trace)
        self.assertAlmostEqual(self.found["layout-conversions"]["stake_ns"], 12 * 300_000, delta=36_000)
        self.assertIn("channels_last", self.found["layout-conversions"]["advice"])

    def test_the_rank_that_the_others_wait_for(self):
        paths = []
        for rank, computing in enumerate([1000, 1000, 3000]):
            trace = Trace(rank)
            for number in range(8):
                start = number * 3600
                trace.step(number, start, 3600)
                trace.launch("aten::mm", GEMM, start, computing)
                trace.launch(
                    "nccl:all_reduce",
                    "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
                    start + 10,
                    3500 - computing,
                    start + 5 + computing,
                    stream=9,
                )
            paths.append(trace.save(self.folder / f"rank{rank}.json"))
        self.fusescope("import", *paths, "-o", "ranks.fscope")
        report = self.report("ranks.fscope")
        self.assertEqual(
            [(rank["waited_ns"], rank["straggler"]) for rank in report["ranks"]],
            [(16_000_000, False), (16_000_000, False), (0, True)],
        )
        self.assertEqual(
            [each["code"] for each in report["findings"][:2]], ["slow-rank", "exposed-communication"]
        )
        self.assertIn("rank 2", report["findings"][1]["message"])
        self.assertRegex(
            self.fusescope("report", "ranks.fscope", "--run", 1).stdout, r"Rank 0 .*\n +Rank 1 .*\n +Rank 2 "
        )


@unittest.skipUnless(TRACES.is_dir(), "needs the real GPU traces in ../shared/traces")
class Real(CommandTest):
    def diagnose(self, name, figures, steps, limit):
        """The figures were computed independently of Fusescope."""
        report = self.report(TRACES / name)
        device = report["gpu_devices"][0]
        self.assertEqual((device["compute_ns"], device["communication_ns"], device["copies_ns"]), figures)
        self.assertEqual(sum(device["parts_ns"].values()), device["busy_ns"] + device["idle_ns"])
        self.assertEqual((len(report["steps"]), report["findings"][0]["code"]), (steps, limit))
        self.assertLessEqual(
            sum(each["stake_ns"] for each in report["findings"]), device["busy_ns"] + device["idle_ns"]
        )
        self.assertTrue(all(each["event"] for each in report["findings"] if each["stake_ns"]))
        self.assertIn(
            f"1. {report['findings'][0]['title']}",
            "".join(self.fusescope("report", TRACES / name).stdout.splitlines()[:10]),
        )
        self.fusescope("export", TRACES / name, "--format", "html", "-o", "page.html")
        self.assertIn(report["diagnosis"], (self.folder / "page.html").read_text())
        return {finding["code"]: finding for finding in report["findings"]}

    def test_little_computing_stays_unknown(self):
        for path in TRACES.rglob("*.json.gz"):
            for device in self.report(path, "--only", "gpu_devices")["gpu_devices"]:
                self.assertLess(device["parts_ns"]["other_compute"], 0.05 * device["compute_ns"], path)

    def test_vllms_own_all_reduce_is_communication(self):
        device = self.report(TRACES / "b200_vllm.json.gz")["gpu_devices"][0]
        self.assertAlmostEqual(device["communication_ns"], 2_142_000, delta=5000)

    def test_an_eager_qwen_is_worth_compiling(self):
        self.assertEqual(self.report(TRACES / "h100_qwen.json.gz")["findings"][0]["code"], "worth-compiling")

    def test_copies_hold_up_the_h100(self):
        found = self.diagnose("h100_nsys.sqlite", (22385163, 0, 940505084), 0, "copy-bound")
        self.assertIn("pinned", found["copy-bound"]["message"])
        self.assertNotIn("pin_memory", "".join(each["advice"] for each in found.values()))
        self.assertIn("ffma", found["tensor-cores-unused"]["message"])

    def test_the_v100_waits_for_its_loader(self):
        found = self.diagnose("v100_resnet50_2021.json.gz", (591532000, 0, 12026000), 6, "data-loading")
        self.assertIn("idle for 287 ms", found["data-loading"]["message"])
        self.assertAlmostEqual(found["data-loading"]["stake_ns"] / 286877000, 1, delta=0.05)
        self.assertIn("dgrad_engine", found["tensor-cores-unused"]["message"])

    def test_the_host_holds_up_the_nccl_run(self):
        found = self.diagnose("a100_nccl.json.gz", (115655847, 39559468, 2284699), 3, "launch-bound")
        self.assertEqual(list(found)[:3], ["launch-bound", "exposed-communication", "layout-conversions"])
        # The GPU waits for the host anyway.
        self.assertRegex(found["layout-conversions"]["message"], "took 15.1 ms.*alone would gain little")
        self.assertEqual(found["layout-conversions"]["stake_ns"], 0)
        self.assertNotIn("tensor-cores-unused", found)

    def test_one_kernel_is_too_few(self):
        report = self.report(TRACES / "a100_triton.json.gz")
        self.assertEqual(report["findings"], [])
        self.assertIn("too short", report["diagnosis"])
