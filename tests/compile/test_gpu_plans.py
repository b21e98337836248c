"""The plans that Inductor makes for large models: in parts, with split kernels, with late choices."""

import re
import sys
import unittest

import torch
from command import CompileTest

IS_OLDEST = torch.__version__.startswith("2.7.")
DDP = """
    import torch, torch.distributed as dist
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b, self.c = (torch.nn.Linear(600, 600) for _ in range(3))
        def forward(self, x):  # Each layer fills a bucket.
            return self.c(self.b(self.a(x).tanh()).sigmoid()).sigmoid()
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    model = torch.compile(torch.nn.parallel.DistributedDataParallel(Net(), bucket_cap_mb=1))
    for _ in range(3):
        model(torch.ones(8, 600)).sum().backward()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        model(torch.ones(8, 600)).sum().backward()
    profiler.export_chrome_trace("trace.json")
    dist.destroy_process_group()
    """

# On a GPU, max-autotune lowers a product to a buffer that becomes a library call only after fusion, if the
# library wins. PyTorch skips that on the CPU, so this makes the same buffer.
LIBRARY_WINS = """
    import torch, torch._inductor.kernel.mm as mm
    from torch._inductor import config, ir
    from torch.utils._ordered_set import OrderedSet
    config.epilogue_fusion = config.prologue_fusion = False
    def undecided(name, choices, inputs, layout, **_):
        timings = lambda hint=None: {choices[0]: 1.0}
        return ir.TensorBox.create(ir.MultiTemplateBuffer(layout, inputs, timings, choices, OrderedSet()))
    mm.autotune_select_algorithm = undecided
    f = torch.compile(lambda x, w: (x @ w).relu() @ w)
    for _ in range(2):
        f(torch.ones(64, 64), torch.ones(64, 64))
    """

KERNELS = """
    import torch
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(32000, 512)
            self.many = torch.nn.ParameterList(torch.randn(16) for _ in range(130))
            self.register_buffer("cache", torch.zeros(4096, 512))
        def forward(self, ids, x, mask, row):
            h = self.table(ids)
            q = x * x.cos()
            k = x.sin()[:, :, :16].repeat(1, 1, 2, 1)
            attended = torch.nn.functional.scaled_dot_product_attention(q, k, x, attn_mask=mask)
            self.cache[ids[0, :1]] = row
            normed = h * h.pow(2).mean(-1, keepdim=True).rsqrt()
            return normed, attended, torch._foreach_mul(list(self.many), 2.0)
    """


class Plans(CompileTest):
    def graph(self, plan=1):
        return self.fusescope("show", "out.fscope", "--plan", plan, "--pass", "optimized").stdout


class OnTheCpu(Plans):
    def kernels_by_plan(self, session):
        """For each part in turn, its kernels and those of its backward plan."""
        report = self.report(session)
        [frame] = [plan for plan in report["plans"] if plan["kind"] == "frame"]
        parts = [plan["id"] for plan in report["plans"] if plan["parent"] == frame["id"]]
        backward = {plan["parent"]: plan["id"] for plan in report["plans"] if plan["kind"] == "backward"}
        runs = dict(
            self.query(
                session, "SELECT node_id, count(*) FROM named_events WHERE name LIKE '%, part _' GROUP BY 1"
            )
        )
        self.assertEqual((len(runs), len(set(runs.values()))), (6, 1), "Each plan runs once in a step")
        self.assertNotIn("exc.py", str(report["graph_breaks"]))
        return [
            [group["kernel"] for group in report["groups"] if group["plan"] == plan]
            for part in parts
            for plan in (part, backward[part])
        ]

    def test_each_of_ddps_buckets_is_a_plan_in_a_recording_and_in_a_log(self):
        self.write("ddp.py", DDP)
        self.env.update(TORCH_TRACE=str(self.folder / "log"), GLOO_SOCKET_IFNAME="lo")
        self.fusescope("record", "-o", "out.fscope", "--", sys.executable, "ddp.py")
        kernels = self.kernels_by_plan("out.fscope")
        self.assertEqual(
            [re.findall("tanh_backward|sigmoid_backward|tanh|sigmoid", str(each)) for each in kernels],
            [[act + way] for act in ("tanh", "sigmoid", "sigmoid") for way in ("", "_backward")],
        )
        report = self.report("out.fscope")
        [warning] = report["warnings"]
        self.assertIn("the program ran its own profiler", warning)
        self.assertEqual([call["plans_compiled"] for call in report["calls"]], [1, 0, 0, 0])
        self.assertEqual({point["runs_per_call"] for point in report["roofline"]["points"]}, {1})
        self.assertEqual(report["groups"][0]["ops"], ["aten::tanh"])
        self.assertRegex(self.fusescope("report", "out.fscope").stdout, r"Backward of \w+ \(\d+/0\), part 3")

        if IS_OLDEST:
            self.skipTest("its traces do not say which graph runs")
        self.fusescope("import", "log", "trace.json", "-o", "logged.fscope")
        self.assertEqual(self.kernels_by_plan("logged.fscope"), kernels)

    @unittest.skipUnless(torch.__version__.startswith("2.11."), "it uses that version's own classes")
    def test_a_product_that_the_library_wins_is_a_node(self):
        self.write("wins.py", LIBRARY_WINS)
        self.fusescope("record", "-o", "out.fscope", "--", sys.executable, "wins.py")
        self.assertEqual(
            re.findall(r"= aten::mm\[.*\]\((.*)\)", self.graph()), ["%l_x_, %l_w_", "%buf1, %l_w_"]
        )
        products = [each for each in self.report("out.fscope")["roofline"]["points"] if not each["group"]]
        self.assertEqual([each["flops"] for each in products], [2 * 64**3] * 2)
        self.assertEqual(
            self.query(
                "out.fscope", "SELECT count(*) FROM named_events WHERE name = 'aten::mm' AND kind = 'node'"
            ),
            [(4,)],
        )


@unittest.skipUnless(torch.version.cuda, "preview needs a PyTorch for CUDA")
class ForAGpu(Plans):
    def preview(self, model, inputs, *options):
        options = "--device", "preview", "--runs", 2, "--no-verify", *options
        self.fusescope("capture", model, "-o", "out.fscope", "--inputs", inputs, *options)
        return self.report("out.fscope")

    def test_each_kernel_has_its_own_ops_and_traffic(self):
        self.write("net.py", KERNELS)
        report = self.preview("net.py:Net", "i64[1,8], bf16[1,4,32,64], bool[1,1,32,32], f32[1,512]")
        points = {each["group"]: each for each in report["roofline"]["points"]}

        def groups_with(op):
            return [group for group in report["groups"] if f"aten::{op}" in group["ops"]]

        self.assertIn("attention", report["roofline"]["points"][0]["label"], "The largest comes first")
        with self.subTest("A foreach op that takes two kernels"):
            halves = groups_with("_foreach_mul")
            self.assertEqual(len({each["kernel"] for each in halves}), 2)
            self.assertEqual(sum(each["bytes_written"] for each in halves), 130 * 16 * 4)
        with self.subTest("A lookup reads only its rows"):
            [lookup] = groups_with("embedding")
            rows = 8 * 512 * 4
            self.assertEqual((lookup["bytes_read"], lookup["bytes_written"]), (rows + 8 * 8, rows))
            self.assertLess(points[lookup["id"]]["flops"], 5 * 8 * 512)
            self.assertLess(points[lookup["id"]]["unfused_bytes"], 8 * rows)
        with self.subTest("An update of a cache writes only its row"):
            [update] = groups_with("index_put")
            self.assertEqual(update["bytes_written"], 512 * 4)
            self.assertLess(
                max(points[update["id"]][key] for key in ("bytes", "unfused_bytes", "flops")), 5000
            )
        with self.subTest("What prepares one argument of attention"):
            if IS_OLDEST:
                self.skipTest("its scheduler forgets where those loops came from")
            self.assertEqual(
                [[(each["sources"], len(each["ops"])) for each in groups_with(op)] for op in ("cos", "sin")],
                [[(["net.py:10"], 2)], [(["net.py:11"], 3)]],
            )
            self.assertEqual([each["sources"] for each in groups_with("where")], [["net.py:12"]])

    def test_every_gradient_of_a_mix_order_reduction_is_made_by_a_node(self):
        self.write("norm.py", "import torch\ndef net():\n    return torch.nn.LayerNorm(768)\n")
        self.preview("norm.py:net", "f32[8192,768]:grad", "--backward")
        graph = self.graph(2).partition("\nwith ")[0]
        results = re.findall(r"%[\w.]+", graph.rpartition("return")[2])
        self.assertEqual(len(results), 3)
        self.assertLessEqual(set(re.findall(r"%[\w.]+", graph)), set(re.findall(r"(%[\w.]+) : ", graph)))
