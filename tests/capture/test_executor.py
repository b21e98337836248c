"""Passes, guards, kernels and the reasons for not fusing, as the real executor gives them."""

from captured import EXAMPLES, SESSION, CaptureTest, needs_cuda_source


class ExecutorTest(CaptureTest):
    def show(self, *options):
        return self.fusescope("show", SESSION, *options).stdout

    def test_passes_from_saved_to_optimized(self):
        passes = self.capture("mlp", "f32[2,4]")["passes"]
        changed = [each["name"] for each in passes if each["changed"]]
        wanted = ["Saved", "Inlined", "InsertProfiling", "Profiled", "FuseTensorExprs", "Optimized"]
        self.assertEqual([name for name in changed if name in wanted], wanted)
        self.assertGreater(len(passes), 2 * len(changed))
        self.assertIn("prim::CallMethod", self.show("--pass", 1))
        self.assertIn(
            "profiled_type=Float(2, 6, strides=[6, 1], requires_grad=0, device=cuda:0)",
            self.show("--pass", "Profiled"),
        )

    def test_no_runs_stores_the_saved_graph_and_schemas(self):
        report = self.capture("no_forward", runs=0)
        self.assertEqual(
            (report["calls"], [each["name"] for each in report["passes"]]), ([], ["Saved", "Inlined"])
        )
        self.assertCountEqual(self.column("SELECT name FROM methods"), ["encode", "decode"])

    @needs_cuda_source
    def test_cuda_source_launch_shape_and_registers(self):
        self.capture(
            "gate",
            "f32[40,100]",
            "f32[3,5]",
            runs=2,
            options=["--strategy", "static:1,dynamic:1", "--arch", "sm_80"],
        )
        static, dynamic = self.rows("SELECT kernel, grid, block, cuda, loop_nest FROM fusion_groups")
        self.assertEqual(static[:3], ("fused_mul_sigmoid_mul_add", "8", "512"))
        self.assertIn("void fused_mul_sigmoid_mul_add(float*", static[3])
        self.assertIn("blockIdx.x", static[4])
        self.assertIn(static[3], self.show("--cuda", 1))
        self.assertRegex(dynamic[1], r"\* .*512")
        for architecture, ptx, registers in self.rows(
            "SELECT architecture, ptx, registers FROM kernel_builds"
        ):
            self.assertEqual(architecture, "sm_80")
            self.assertIn(".target sm_80", ptx)
            self.assertGreater(registers, 0)
        self.assertEqual(self.column("SELECT group_id FROM kernel_builds"), [1, 2])

    def test_expected_beside_actual_for_an_inner_tensor(self):
        calls = self.capture("mlp", "f32[2,4]", "f32[3,4]", runs=2)["calls"]
        self.assertEqual(
            calls[2]["guard_failures"],
            [{"property": "shape", "expected": "[2, 6]", "actual": "[3, 6]", "expression": None}],
        )

    def test_dynamic_guards_explain_their_failures(self):
        inputs = ["f32[2,4]", "f32[4,6]:transposed", "f64[2,4]", "f32[2,4,1]"]
        calls = self.capture("gate", *inputs, runs=2, options=["--strategy", "dynamic:1"])["calls"]
        found = [tuple(calls[index]["guard_failures"][0].values())[:3] for index in (2, 4, 6)]
        self.assertEqual(found[:2], [("strides", "contiguous", "[1, 4]"), ("dtype", "f32", "f64")])
        self.assertEqual(found[2][::2], ("shape", "[2, 4, 1]"))

    def test_requires_grad_check(self):
        calls = self.capture("gate", "f32[2,4]:grad", "f32[2,4]", runs=3, options=["--backward"])["calls"]
        self.assertEqual(
            calls[3]["guard_failures"][0],
            {"property": "requires_grad", "expected": "True", "actual": "False", "expression": None},
        )

    def test_classic_bailouts(self):
        self.capture("size_test", "f32[1,2]", "f32[3,2]", runs=2, options=["--executor", "bailout"])
        self.assertIn("prim::Guard(", self.show("--pass", "InsertGuards"))
        self.assertIn("with prim::BailoutTemplate_0", self.show("--pass", "InsertBailOuts"))
        self.assertEqual(
            self.rows(
                "SELECT call_id, kind, failures, fallback_id "
                "FROM guard_outcomes JOIN guards g ON g.id = guard_id"
            ),
            [(2, "prim::BailOut", 0, 2), (3, "prim::BailOut", 1, 2), (4, "prim::BailOut", 1, 2)],
        )

    def test_classic_bailouts_with_optional_tensors_and_branches(self):
        inputs = ["f32[1,32,4,4]", "f32[2,32,4,4]"]
        report = self.capture(EXAMPLES / "residual.pt", *inputs, runs=2, options=["--executor", "bailout"])
        self.assertEqual([len(call["guard_failures"]) for call in report["calls"]], [0, 0, 1, 1])

    def test_classic_bailouts_pass_uninitialized_values(self):
        report = self.capture("returns_early", "f32[2,2]", options=["--executor", "bailout"])
        self.assertEqual([call["guard_failures"] for call in report["calls"]], [[], [], []])

    def test_every_unfused_op_has_its_true_reason(self):
        self.capture("reasons", "f32[2,4], 1")
        kinds = self.kinds()
        reasons = {
            kinds[node][6:]: reason for node, reason in self.rows("SELECT node_id, reason FROM refusals")
        }
        self.assertEqual(
            reasons,
            {
                "sin": "alone",
                "cos": "control-flow",
                "exp": "control-flow",
                "cpu": "unsupported-op",
                "tanh": "device",
                "erf": "aliasing",
                "copy_": "unsupported-op",
                "mul": "aliasing",
                "t": "unsupported-op",
                "log": "alone",
                "softmax": "unsupported-op",
                "sub": "alone",
            },
        )

    def test_the_default_calls_until_it_settles(self):
        calls = self.capture("mlp", "f32[2,4]", runs=None, options=["--profiled-runs", "3"])["calls"]
        self.assertEqual([call["groups_run"] for call in calls[:6]], [0, 0, 0, 1, 1, 1])

    def test_phases_lie_within_their_calls(self):
        self.capture("mlp", "f32[2,4]")
        first, second, third = self.rows("SELECT passes_ns, compilation_ns, running_ns FROM call_times")
        self.assertEqual(
            [[time > 0 for time in call] for call in (first, second, third)],
            [[True, False, True], [True, True, True], [False, False, True]],
        )

    def test_nodes_only(self):
        self.capture("mlp", "f32[2,4]", options=["--nodes-only"])
        self.assertEqual(
            set(self.column("SELECT kind FROM named_events")) - {"api", "kernel"}, {"node", "phase"}
        )

    def test_of_many_settled_calls_some_have_ops_and_all_have_nodes(self):
        def calls_with(kind):
            return self.column(f"SELECT DISTINCT call_id FROM named_events WHERE kind = '{kind}' ORDER BY 1")

        every = list(range(1, 46))
        report = self.capture("mlp", "f32[2,4]", runs=45)
        self.assertEqual((calls_with("node"), calls_with("op")), (every, [*every[:12], 20, 40]))
        self.assertEqual(self.column("SELECT id FROM calls WHERE NOT ops_left_out"), calls_with("op"))
        self.assertEqual({call["groups_run"] for call in report["calls"][2:]}, {1})
        whole = self.capture("mlp", "f32[2,4]", runs=45, options=["--every-call"])
        self.assertEqual(calls_with("op"), every)
        self.assertEqual(report["groups"], whole["groups"])

    def test_memory_follows_the_tensors(self):
        for device in ("cpu", "preview"):
            self.capture("gate", "f32[1000,250]", runs=1, options=["--device", device])
            [(low, high)] = self.rows("SELECT min(bytes), max(bytes) FROM memory_samples GROUP BY device")
            self.assertIn(round((high - low) / 1e6), (1, 2))
