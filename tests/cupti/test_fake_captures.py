"""Whole captures through the real collector, on the fake CUPTI."""

from command import BUILD, CommandTest

KERNELS = """
    SELECT k.call_id, k.name, api.name, op.name, (SELECT kind FROM node_versions WHERE node_id = k.node_id)
    FROM named_events k JOIN named_events api ON api.id = k.parent_id
                        JOIN named_events op ON op.id = api.parent_id
    WHERE k.kind = 'kernel' ORDER BY api.start_ns
"""
LAUNCHING_THREADS = """
    SELECT count(DISTINCT api.track_id) FROM named_events k JOIN events api ON api.id = k.parent_id
    WHERE k.kind = 'kernel' AND k.call_id = 3
"""


class FakeCaptures(CommandTest):
    def capture(self, model, inputs, *options, runs=3, status=0):
        """The fake worker aborts if CUPTI was misused. Returns each call's (kernel, node kind) pairs."""
        self.env["FUSESCOPE_WORKER"] = str(BUILD / "tests/bin/fusescope-capture-fake")
        path = BUILD / f"tests/models/{model}.pt"
        arguments = ["--device", "preview", "--runs", runs, "--inputs", inputs, *options]
        self.fusescope("capture", path, "-o", "out.fscope", *arguments, status=status)
        outcome = "raised" if status else "completed"
        self.assertEqual(self.query("out.fscope", "SELECT outcome FROM runs"), [(outcome,)])
        self.assertEqual(self.query("out.fscope", "SELECT text FROM warnings"), [])
        calls = {}
        for call, kernel, api, op, node in self.query("out.fscope", KERNELS):
            self.assertEqual(api, "cuLaunchKernel" if kernel.startswith("fused_") else "cudaLaunchKernel")
            if "--nodes-only" not in options and node is not None:
                self.assertEqual(op, kernel.replace("fake_", "aten::"))
            calls.setdefault(call, []).append((kernel, node))
        return calls

    def test_kernels_follow_the_plan(self):
        calls = self.capture("gate", "f32[2,4]")
        ops = ["mul", "sigmoid", "mul", "add"]
        self.assertEqual(calls[1], [(f"fake_{op}", f"aten::{op}") for op in ops])
        self.assertEqual(calls[3], [("fused_mul_sigmoid_mul_add", "prim::TensorExprGroup")])
        gpu = self.report("out.fscope")["gpu"]
        self.assertEqual((gpu["kernels"], gpu["attributed"], gpu["kernel_time_ns"]), (6, 6, 12000))

    def test_nodes_only_joins_by_time(self):
        self.assertEqual(
            self.capture("mlp", "f32[2,4]", "--nodes-only")[3], self.capture("mlp", "f32[2,4]")[3]
        )

    def test_groups_that_share_a_kernel_name(self):
        self.capture("deep_stack", "f32[2,4]")
        rows = self.query(
            "out.fscope",
            "SELECT g.id, k.name FROM named_events k JOIN fusion_groups g ON g.node_id = k.node_id "
            "WHERE k.kind = 'kernel' AND k.call_id = 3 AND k.name = g.kernel ORDER BY k.start_ns",
        )
        self.assertEqual([group for group, _ in rows], list(range(1, 41)))
        self.assertEqual(len({name for _, name in rows}), 1)

    def test_fork(self):
        calls = self.capture("forked", "f32[2,4]")
        self.assertIn(("fake_sigmoid", "aten::sigmoid"), calls[1])
        self.assertCountEqual(
            calls[3],
            [
                ("fake_addmm", "aten::linear"),
                ("fused_mul_sigmoid_mul_add", "prim::TensorExprGroup"),
                ("fused_cos_mul", "prim::TensorExprGroup"),
            ],
        )
        self.assertGreaterEqual(self.query("out.fscope", LAUNCHING_THREADS)[0][0], 2)

    def test_exception(self):
        for model in ("raises", "raises_in_fork"):
            with self.subTest(model):
                calls = self.capture(model, "f32[3,4]", status=1)
                self.assertEqual(calls, {1: [("fake_sin", "aten::sin"), ("fake_add", "aten::add")]})

    def test_backward(self):
        calls = self.capture("gate", "f32[2,4]:grad", "--backward", runs=5)
        plans = self.query(
            "out.fscope",
            "SELECT DISTINCT p.kind FROM named_events k JOIN fusion_groups g ON g.node_id = k.node_id "
            "JOIN plans p ON p.id = g.plan_id WHERE k.kind = 'kernel' AND k.call_id = 5",
        )
        self.assertCountEqual(plans, [("forward",), ("backward",)])
        # The loss is no part of the model. The first call's backward kernels are on their forward nodes.
        loss = calls[1].index(("fake_sum", None))
        self.assertIn(("fake_mul", "aten::mul"), calls[1][loss:])
