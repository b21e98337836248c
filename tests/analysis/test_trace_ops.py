"""What a trace's shapes and stacks say of its ops."""

import json
import unittest

from command import SOURCE, CommandTest
from made_up_trace import H100, Trace

TRACES = SOURCE.parent / "shared/traces"
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1"


def half(*sizes):
    return ("c10::BFloat16", list(sizes))


def single(*sizes):
    return ("float", list(sizes))


def queued(ops):
    """Each is a name, its tensors and its kernel's length. The host is far ahead of the GPU."""
    trace, free = Trace(gpus=[H100]), 20
    trace.python("nn.Module: Block_0", 0, 10 * len(ops) + 20)
    trace.python("secret_net.py(14): forward", 1, 10 * len(ops) + 15)
    for at, (name, tensors, length) in enumerate(ops):
        kernel = (
            GEMM if name.endswith("mm") else "softmax_kernel" if "softmax" in name else "elementwise_kernel"
        )
        outer, _, inner = name.rpartition(">")
        if outer:
            trace.host(outer, 9.5 + 10 * at, 9)
        free = trace.op(inner, 10 + 10 * at, *tensors, kernel=kernel, length=length, start=free)
    return trace


class MadeUp(CommandTest):
    def read(self, trace):
        report = self.report(trace.save(self.folder / "trace.json"))
        self.found = {finding["code"]: finding for finding in report["findings"]}
        self.ops = {op["name"]: op for op in report["ops"]}
        return report

    def test_an_op_has_its_place_its_arithmetic_and_its_loss(self):
        report = self.read(
            queued([("aten::linear>aten::mm", [half(4096, 2048), half(2048, 8192)], 200)] * 12)
        )
        op = self.ops["aten::mm"]
        flops = 12 * 2 * 4096 * 2048 * 8192
        self.assertEqual(
            [op[key] for key in ("inputs", "count", "gpu_ns", "flops", "bytes", "module", "source")],
            [
                "bf16[4096,2048], bf16[2048,8192]",
                12,
                2_400_000,
                flops,
                12 * 2 * (4096 * 2048 + 2048 * 8192 + 4096 * 8192),
                "Block_0",
                "secret_net.py:14",
            ],
        )
        self.assertAlmostEqual(op["lost_ns"], 2_400_000 - flops / 989.4e3, delta=2)
        self.assertAlmostEqual(report["utilization"], flops / 989.4e3 / 2_400_000, places=4)
        self.assertEqual(
            [(each["type"], each["launches"]) for each in report["modules"]], [("program", 12), ("Block", 12)]
        )
        self.assertNotIn("far-from-roof", self.found)

    def test_convolutions_and_causal_attention_are_counted(self):
        trace = Trace(gpus=[H100])
        trace.op(
            "aten::cudnn_convolution",
            0,
            half(8, 3, 224, 224),
            half(64, 3, 7, 7),
            values=["[3, 3]", "[2, 2]", "[1, 1]", "1"],
        )
        heads = [half(2, 512, 8, 64)] * 3
        trace.op(
            "aten::_flash_attention_forward",
            100,
            *heads,
            values=["", "", "512", "512", "0.", "True", "False"],
        )
        self.read(trace)
        self.assertEqual(self.ops["aten::cudnn_convolution"]["flops"], 2 * 8 * 64 * 112 * 112 * 3 * 7 * 7)
        self.assertEqual(self.ops["aten::_flash_attention_forward"]["flops"], 4 * 2 * 8 * 512 * 512 * 64 // 2)

    def test_a_derivative_has_the_place_of_its_op_though_its_thread_comes_first(self):
        trace = Trace(gpus=[H100])
        number = {"Sequence number": 7}
        trace.host(
            "autograd::engine::evaluate_function: MulBackward0", 100, 20, **number, **{"Fwd thread id": 1}
        )
        trace.op("aten::div", 102, half(64), half(64))
        for event in trace.events[:3]:
            event["tid"] = 2
        trace.python("nn.Module: Gate_2", 0, 30)
        trace.python("gate.py(9): forward", 1, 28)
        trace.op("aten::mul", 5, half(64), half(64), **number)
        report = self.read(trace)
        self.assertEqual(
            (self.ops["aten::div"]["module"], self.ops["aten::div"]["source"]), ("Gate_2", "gate.py:9")
        )
        self.assertEqual([plan["kind"] for plan in report["step_plans"]], ["step", "step-backward"])

    def test_a_shape_has_the_line_that_costs_most_in_all_and_no_one_class_is_blamed_for_several(self):
        trace, free = Trace(gpus=[H100]), 10
        places = [("Head", 5, 900)] + [("Up", 20, 800), ("Down", 20, 800)] * 5
        for at, (module, line, length) in enumerate(places):
            trace.python(f"nn.Module: {module}_0", 20 * at, 15)
            trace.python(f"net.py({line}): forward", 20 * at + 1, 13)
            strides = {"Input Strides": [[4096, 1], [1, 4096] if at % 2 else [4096, 1]]}
            tensors = [half(4096, 4096)] * 2
            free = trace.op(
                "aten::mm", 20 * at + 2, *tensors, kernel=GEMM, length=length, start=free, **strides
            )
        report = self.read(trace)
        self.assertEqual([(op["count"], op["source"]) for op in report["ops"]], [(11, "net.py:20")])
        self.assertIn("in forward at net.py:20 (8.00 ms", self.found["far-from-roof"]["message"])

    def test_a_checkpoint_computes_its_own_modules_again(self):
        trace = Trace()
        trace.step(1, 0, 200)
        for at, module in ((0, "First_0"), (50, "Second_0"), (105, "First_0")):
            trace.python(f"nn.Module: {module}", at, 20)
            trace.op("aten::mul", at + 2, half(8), **{"Sequence number": at})
        trace.host(
            "autograd::engine::evaluate_function: MulBackward0",
            100,
            40,
            **{"Sequence number": 50, "Fwd thread id": 1},
        )
        modules = self.read(trace)["modules"]
        self.assertEqual(
            [(each["name"], each["launches"]) for each in modules[1:]], [("First_0", 2), ("Second_0", 1)]
        )

    def test_a_generated_kernel_has_its_ops_sizes_and_region(self):
        trace = Trace(gpus=[H100])
        name = "triton_red_fused__log_softmax__to_copy_add_native_layer_norm_backward_3"
        trace.host("Torch-Compiled Region: 1/0", 0, 20)
        trace.op(name, 5, half(64, 32), single(64, 32), kernel=name)
        self.read(trace)
        self.assertEqual((self.ops[name]["module"], self.ops[name]["bytes"]), ("region 1/0", 64 * 32 * 6))
        self.fusescope("import", "trace.json", "-o", "out.fscope")
        attributes = dict(
            json.loads(self.query("out.fscope", "SELECT attributes FROM node_versions WHERE id = 1")[0][0])
        )
        self.assertEqual(attributes["ops"], "_log_softmax, _to_copy, add, native_layer_norm_backward")

    def test_attention_by_hand_is_found_and_a_classifier_is_not(self):
        scores = half(64, 2048, 2048)
        block = [
            ("aten::matmul>aten::bmm", [half(64, 2048, 64), half(64, 64, 2048)], 300),
            ("aten::mul", [scores], 400),
            ("aten::softmax>aten::_softmax", [scores], 500),
            ("aten::matmul>aten::bmm", [scores, half(64, 2048, 64)], 300),
        ]
        self.read(queued(block * 3))
        finding = self.found["handwritten-attention"]
        self.assertEqual(finding["source"], "secret_net.py:14")
        least = 6 * 2 * 64 * 2048 * 2048 * 64 / 989.4e3
        self.assertAlmostEqual(finding["stake_ns"], 4_500_000 - least, delta=40_000)
        self.read(
            queued(
                [block[0], ("aten::softmax>aten::_softmax", [half(64, 1000)], 500), block[3], block[1]] * 3
            )
        )
        self.assertNotIn("handwritten-attention", self.found)

    def test_a_size_is_blamed_only_if_it_is_odd_and_slow(self):
        for size, length, codes in (
            (50257, 9000, {"misaligned-sizes"}),
            (50304, 9000, {"far-from-roof"}),
            (50257, 1000, set()),
        ):
            with self.subTest(size=size, length=length):
                self.read(queued([("aten::mm", [half(8192, 768), half(768, size)], length)] * 10))
                self.assertEqual(set(self.found) & {"misaligned-sizes", "far-from-roof"}, codes)

    def test_casts_are_needless_and_copies_that_were_asked_for_are_not(self):
        product = ("aten::mm", [half(4096, 4096), half(4096, 4096)], 200)
        tensors = [half(4096, 4096), single(4096, 4096)]
        self.read(queued([("aten::to>aten::copy_", tensors, 100), product] * 6))
        self.assertIn("changing dtypes", self.found["needless-copies"]["message"])
        self.assertAlmostEqual(self.found["needless-copies"]["stake_ns"], 600_000, delta=20_000)
        self.read(queued([("aten::copy_", tensors, 100), product] * 6))
        self.assertNotIn("needless-copies", self.found)

    def test_only_ops_that_follow_each_other_would_fuse(self):
        product = ("aten::mm", [half(4096, 4096), half(4096, 4096)], 200)
        add = ("aten::add", [half(4096, 4096)], 100)
        self.read(queued([product, add, add, add] * 20))
        self.assertAlmostEqual(self.found["worth-compiling"]["stake_ns"], 20 * 200_000, delta=50_000)
        self.read(queued([product, add] * 60))
        self.assertNotIn("worth-compiling", self.found)

    def test_it_names_the_option_that_gives_what_is_missing(self):
        bare = Trace()
        bare.launch("aten::mm", GEMM, 0, 10)
        text = self.fusescope("report", bare.save(self.folder / "bare.json")).stdout
        self.assertRegex(text, "(?s)record_shapes=True.*with_stack=True")
        whole = queued([("aten::add", [half(8)], 5)]).save(self.folder / "whole.json")
        self.assertNotIn("=True", self.fusescope("report", whole).stdout)

    def test_arguments_that_make_no_sense_give_no_figures(self):
        trace = Trace(gpus=[H100])
        odd = [[[-1, 2], "x"], [[2**63, 2**63], [2**63, 2**63]], [[[1], 3]], [{}], [[0, 0], [0]], [[1] * 100]]
        for at, sizes in enumerate(odd):
            for name in ("mm", "cat", "sum", "convolution", "add", "_flash_attention_forward"):
                trace.op(f"aten::{name}", 10 * len(trace.events) + at, values=["[", "[0]", "[0]", "[0]"])
                trace.events[-3]["args"] |= {"Input Dims": sizes, "Input type": ["float", 3]}
        self.assertEqual(
            {op["flops"] or 0 for op in self.read(trace)["ops"] if op["name"] == "aten::mm"}, {0}
        )

    def test_redaction_hides_places_and_keeps_figures(self):
        trace = queued(
            [("secretlib::hush", [half(8)], 5), ("aten::mm", [half(64, 32), half(32, 16)], 50)] * 6
        )
        trace.events[0]["name"] = "nn.Module: SecretBlock_0"
        trace.host("step[DECODE bs=4]", 0, 500, "user_annotation")
        before = self.read(trace)
        self.fusescope("export", "trace.json", "--redact", "--format", "session", "-o", "hidden.fscope")
        self.assertNotIn(b"secret", (self.folder / "hidden.fscope").read_bytes().lower())
        after = self.report("hidden.fscope")
        figures = [
            [(op["inputs"], op["flops"], op["gpu_ns"]) for op in each["ops"]] for each in (before, after)
        ]
        self.assertEqual(figures[0], figures[1])
        self.assertEqual((after["steps"][0]["kind"], after["steps"][0]["requests"]), ("decode", 4))

    def test_records_of_hosts_and_environments_stay_out(self):
        path = queued([("aten::add", [half(8)], 5)]).save(self.folder / "trace.json")
        private = {"host_name": "private-host", "traceName": "/private/trace.json", "env": {"KEY": "private"}}
        path.write_text(json.dumps(private | json.loads(path.read_text())))
        self.fusescope("import", path, "-o", "out.fscope")
        self.assertNotIn(b"private", (self.folder / "out.fscope").read_bytes())


@unittest.skipUnless(TRACES.is_dir(), "needs the real GPU traces in ../shared/traces")
class Real(CommandTest):
    def test_products_have_the_flops_that_were_computed_independently(self):
        for name, flops in {
            "h100_vit.json.gz": 133861736448,
            "h100_bert.json.gz": 8029194240,
            "h100_qwen.json.gz": 5514536717248,
            "mi300_qwen.json.gz": 5514536717248,
            "b200_vllm.json.gz": 235838453760,
            "mi300_sglang.json.gz": 213392645160960,
            "h100_nanogpt/rank0.json.gz": 29832056930016,
        }.items():
            with self.subTest(name):
                self.fusescope("import", TRACES / name, "-o", "out.fscope")
                ops = self.report("out.fscope", "--only", "ops")["ops"]
                products = ("aten::mm", "aten::addmm", "aten::bmm")
                self.assertEqual(sum(op["flops"] for op in ops if op["name"] in products), flops)

    def test_convolutions_match_kineto(self):
        ops = self.report(TRACES / "v100_resnet50_2021.json.gz")["ops"]
        own = [op for op in ops if op["name"] == "aten::cudnn_convolution"]
        self.assertEqual(
            (sum(op["count"] for op in own), sum(op["gpu_ns"] for op in own)), (318, 126_619_000)
        )

    def test_each_leads_with_what_limits_it(self):
        for name, code, source in (
            ("h100_qwen.json.gz", "worth-compiling", "modeling_qwen2.py:218"),
            ("mi300_qwen.json.gz", "worth-compiling", "modeling_qwen2.py:218"),
            ("h100_vit.json.gz", "launch-bound", None),
            ("h100_bert.json.gz", "launch-bound", None),
            ("b200_vllm.json.gz", "launch-bound", None),
            ("mi300_sglang.json.gz", "far-from-roof", "tuned_gemm.py:395"),
            ("h100_nanogpt/rank0.json.gz", "exposed-communication", None),
        ):
            with self.subTest(name):
                first = self.report(TRACES / name)["findings"][0]
                self.assertEqual((first["code"], first["source"]), (code, source))

    def test_a_replay_takes_the_ops_of_its_capture_in_either_order(self):
        folder = TRACES / "amd_vllm_decode"
        for files in ([folder], [folder / "replay.json.gz", folder / "capture.json.gz"]):
            self.fusescope("import", *files, "-o", "out.fscope")
            report = self.report("out.fscope")
            self.assertEqual((report["runs"], report["gpu"]["kernels"]), (1, 425))
            without = "SELECT count(*) FROM named_events WHERE kind = 'kernel' AND node_id IS NULL"
            self.assertEqual(self.query("out.fscope", without), [(0,)])
            experts = next(op for op in report["ops"] if op["name"] == "vllm::moe_forward")
            self.assertEqual(experts["count"], 24)
        text = " ".join(self.fusescope("report", folder).stdout.split())
        self.assertIn("only faster kernels can", text)
