"""A node keeps its identity, its source and its events through every pass and plan."""

from collections import defaultdict

from captured import EXAMPLES, CaptureTest

GATE = ["aten::mul", "aten::sigmoid", "aten::mul", "aten::add"]


class IdentityTest(CaptureTest):
    def roots(self, node, among, origins):
        return (
            {node} if node in among else set().union(*(self.roots(o, among, origins) for o in origins[node]))
        )

    def ops_by_call(self):
        """The outermost ops of each call in order, each with its node."""
        calls = defaultdict(list)
        for call, name, node in self.rows(
            "SELECT e.call_id, e.name, e.node_id FROM named_events e "
            "LEFT JOIN named_events p ON p.id = e.parent_id "
            "WHERE e.kind = 'op' AND p.kind IS NOT 'op' ORDER BY e.start_ns"
        ):
            calls[call].append((name, node))
        return calls

    def assert_each_op_on_its_saved_node(self, count):
        """With no branches, the ops and groups of every call descend from the saved graph's ops, in order."""
        kinds, origins = self.kinds(), self.origins()
        saved = [node for node in self.nodes_of("inlined") if kinds[node].startswith("aten::")]
        calls = self.ops_by_call()
        self.assertEqual(len(calls), count)
        for call, ops in calls.items():
            found = [
                (kinds[root] if name.startswith("fused_") else name, root)
                for name, node in ops
                for root in sorted(self.roots(node, set(saved), origins), key=saved.index)
            ]
            self.assertEqual(found, [(kinds[node], node) for node in saved], f"call {call}")

    def test_forty_groups_have_disjoint_saved_nodes(self):
        self.capture("deep_stack", "f32[2,4]", "f32[3,4]", runs=3)
        kinds, origins, modules = self.kinds(), self.origins(), self.module_paths()
        groups = self.column("SELECT node_id FROM fusion_groups WHERE plan_id = 1")
        for stage, size in (("inlined", 4), ("saved", 1)):
            saved = set(self.nodes_of(stage))
            members = [self.roots(group, saved, origins) for group in groups]
            self.assertEqual([len(nodes) for nodes in members], [size] * 40)
            self.assertEqual(len(set().union(*members)), 40 * size)
        for index, group in enumerate(groups):
            self.assertEqual(
                [(kinds[n], modules[n]) for n in origins[group]], [(k, f"{index}.1") for k in GATE]
            )
        self.assert_each_op_on_its_saved_node(6)

    def test_ops_in_fallbacks_and_past_the_depth(self):
        shapes = [f"f32[2{',1' * extra},4]" for extra in range(4)]
        self.capture("mlp", *shapes, runs=3, options=["--strategy", "static:1,dynamic:1"])
        self.assertEqual(
            self.rows("SELECT kind, parent_id, depth_left FROM plans"),
            [("top", None, 2), ("fallback", 1, 1), ("fallback", 2, 0)],
        )
        self.assert_each_op_on_its_saved_node(12)

    def test_modules_that_share_a_last_name(self):
        self.capture("towers", "f32[2,4]", runs=1)
        modules = self.module_paths()
        self.assertEqual(
            [modules[node] for _, node in self.ops_by_call()[1]],
            ["encoder.0", "encoder.1", "decoder.0", "decoder.1"],
        )

    def test_python_lines_of_scripted_and_traced_models(self):
        for model in ("mlp", "deep_stack"):
            self.capture(model, "f32[2,4]", runs=1)
            lines = {self.line_of(node) for name, node in self.ops_by_call()[1] if name in GATE}
            self.assertEqual(lines, {"return torch.sigmoid(x * 1.5) * x + 0.25"})

    def test_numbers_on_the_left_and_function_calls_keep_their_lines(self):
        self.capture(EXAMPLES / "transformer.pt", "f32[1,2,128]", runs=2)
        [group] = self.column("SELECT node_id FROM fusion_groups")
        lines = [self.line_of(node).split()[0] for node in self.origins()[group]]
        self.assertEqual(lines, ["inner"] * 5 + ["return"] * 4)
        self.assertEqual(self.column("SELECT DISTINCT kind FROM sources"), ["saved"])

    def test_unrolled_copies_name_their_original(self):
        self.capture("window_loop", "f32[20]", runs=2)
        kinds, origins, saved = self.kinds(), self.origins(), set(self.nodes_of("inlined"))
        sums = [node for node in self.nodes_of("optimized") if kinds[node] == "aten::sum"]
        self.assertEqual(len(set(sums)), 9)
        self.assertEqual(len(set().union(*(self.roots(node, saved, origins) for node in sums))), 1)

    def test_forks_have_plans_and_threads_of_their_own(self):
        self.capture("forked", "f32[2,4]", runs=4)
        kinds, modules, origins = self.kinds(), self.module_paths(), self.origins()
        saved = {node for node, kind in kinds.items() if kind.startswith("aten::")}
        owners = self.column("SELECT owner_id FROM plans WHERE kind = 'fork'")
        self.assertEqual({kinds[owner] for owner in owners}, {"prim::fork"})
        self.assertGreater(len(self.column("SELECT id FROM tracks")), 1)
        for ops in self.ops_by_call().values():
            names = ["prim::TensorExprGroup" if name.startswith("fused_") else name for name, _ in ops]
            self.assertEqual(names, [kinds[node] for _, node in ops])
            [gate] = [self.roots(node, saved, origins) for name, node in ops if "sigmoid" in name]
            self.assertEqual({modules[node] for node in gate}, {"side.1"})

    def test_backward_time_goes_to_forward_nodes(self):
        self.capture("mlp", "f32[2,4]", runs=4, options=["--backward"])
        kinds, origins, modules = self.kinds(), self.origins(), self.module_paths()
        self.assertEqual(
            sorted(self.column("SELECT kind FROM plans WHERE kind != 'fallback'")),
            ["backward", "forward", "top"],
        )
        self.assertEqual(
            self.rows("SELECT kind, fallback_id FROM guards WHERE plan_id = 1"),
            [("prim::RequiresGradCheck", 2)],
        )
        autograd = self.rows(
            "SELECT name, node_id FROM named_events WHERE call_id = 1 AND name GLOB '[A-Z]*Backward[01]'"
        )
        found = [
            (name, kinds[node], modules[node]) for name, node in autograd if node and name != "TBackward0"
        ]
        self.assertEqual(
            found,
            [
                ("AddmmBackward0", "aten::linear", "2"),
                ("AddBackward1", "aten::add", "1"),
                ("MulBackward0", "aten::mul", "1"),
                ("SigmoidBackward0", "aten::sigmoid", "1"),
                ("MulBackward1", "aten::mul", "1"),
                ("AddmmBackward0", "aten::linear", "0"),
            ],
        )
        [group] = self.column("SELECT node_id FROM fusion_groups WHERE ops LIKE '%neg%'")
        [negation] = [node for node in origins[group] if kinds[node] == "aten::neg"]
        forward = self.roots(negation, set(self.nodes_of("inlined")), origins)
        self.assertEqual([kinds[node] for node in forward], ["aten::sigmoid"])
