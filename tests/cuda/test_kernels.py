"""Whole captures through the real collector: each kernel is on the node that launched it."""

from capture.captured import SESSION
from gpu_check import compare
from gpu_check.session import Session
from standin import STANDIN, StandInTest


class Kernels(StandInTest):
    def owners(self, model, inputs, *options, runs=3, status=0):
        """For each call, the kind of node that each kernel is on, or its group's name."""
        self.last = self.capture(model, inputs, runs=runs, status=status, options=options)
        self.assertEqual(self.last["warnings"], [])
        session = Session(self.folder / SESSION)
        if "--nodes-only" not in options:
            compare.kernels_sit_in_their_nodes(session)
        return [
            [kernel.owner for kernel in session.kernels(call + 1)] for call in range(len(self.last["calls"]))
        ]

    def test_kernels_follow_the_plan(self):
        first, _, third = self.owners("gate", "f32[2,4]")
        self.assertEqual(first, ["aten::mul", "aten::sigmoid", "aten::mul", "aten::add"])
        self.assertEqual(third, ["fused_mul_sigmoid_mul_add"])
        self.assertEqual((self.last["gpu"]["kernels"], self.last["gpu"]["attributed"]), (6, 6))

    def test_no_report_passes_its_times_off_as_a_gpus(self):
        self.capture("gate", "f32[2,4]")
        for words in (["report"], ["export", "--format", "markdown", "-o", "-"]):
            self.assertIn("times are made up", self.fusescope(words[0], SESSION, *words[1:]).stdout)

    def test_groups_that_share_a_kernel_name(self):
        self.capture("deep_stack", "f32[2,4]")
        rows = self.rows(
            "SELECT g.id, k.name FROM named_events k JOIN fusion_groups g ON g.node_id = k.node_id "
            "WHERE k.kind = 'kernel' AND k.call_id = 3 AND k.name = g.kernel ORDER BY k.start_ns",
        )
        self.assertEqual([group for group, _ in rows], list(range(1, 41)))
        self.assertEqual(len({name for _, name in rows}), 1)

    def test_groups_in_a_fork(self):
        third = self.owners("forked", "f32[2,4]")[2]
        self.assertCountEqual(
            third, ["aten::linear", "fused_mul_sigmoid_mul_add", "fused_cos_mul", "aten::sub"]
        )
        self.assertGreaterEqual(Session(self.folder / SESSION).launching_threads(), 2)

    def test_exception(self):
        for model in ("raises", "raises_in_fork"):
            with self.subTest(model):
                self.assertEqual(self.owners(model, "f32[3,4]", status=1), [["aten::sin", "aten::add"]])

    def test_backward_is_launched_from_autograds_thread(self):
        first = self.owners("gate", "f32[2,4]:grad", "--backward", runs=5)[0]
        plans = self.column(
            "SELECT DISTINCT p.kind FROM named_events k JOIN fusion_groups g ON g.node_id = k.node_id "
            "JOIN plans p ON p.id = g.plan_id WHERE k.kind = 'kernel' AND k.call_id = 5",
        )
        self.assertCountEqual(plans, ["forward", "backward"])
        # The loss is no part of the model. The first call's backward kernels are on their forward nodes.
        self.assertIn("aten::sigmoid", first[first.index(None) :])
        self.assertEqual(Session(self.folder / SESSION).launching_threads(), 2)

    def test_bookkeeping_is_left_out(self):
        self.capture("mlp", "f32[2,4]")
        recorded = set(self.column("SELECT name FROM named_events WHERE kind = 'api'"))
        self.assertLessEqual({"cudaLaunchKernel", "cuLaunchKernel"}, recorded)
        self.assertFalse(recorded & {"cudaGetDevice", "cudaGetLastError", "cudaSetDevice", "cuCtxGetCurrent"})

    def test_registers_do_not_depend_on_nvrtcs_cache(self):
        def registers():
            self.capture("gate", "f32[2,4]", options=["--device", "preview"])
            return self.column("SELECT registers FROM kernel_builds")

        cold = registers()
        self.assertGreater(cold[0], 0)
        self.wrapper = ()
        self.env["LD_PRELOAD"] = str(STANDIN / "libstandin-cached-nvrtc.so")
        self.assertEqual(registers(), cold)
