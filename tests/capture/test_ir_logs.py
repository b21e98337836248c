"""What the installed PyTorch prints and logs, and what Fusescope prints of its examples, read back."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from captured import EXAMPLES, SESSION, CaptureTest, short

GATE = "mul+sigmoid+mul+add"


def without_names(text):
    """Without comments, and with each graph's values numbered in order."""
    graphs = []
    for graph in re.sub(r"(, scope: \S+)? # .*", "", text).split("\nwith "):
        names = list(dict.fromkeys(re.findall(r"%[\w.]+", graph)))
        graphs.append(re.sub(r"%[\w.]+", lambda name, names=names: f"%{names.index(name[0])}", graph))
    return graphs


class RealLogs(CaptureTest):
    @classmethod
    def setUpClass(cls):
        cls.logs = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run([sys.executable, Path(__file__).parent / "write_logs.py", cls.logs], check=True)

    def load(self, path):
        self.fusescope("import", self.logs / path, "-o", SESSION)
        report = self.report(SESSION)
        self.assertEqual(report["warnings"], [])
        return report

    def shown(self, name):
        return self.fusescope("show", SESSION, "--pass", name).stdout

    def test_printed_graphs(self):
        for name in ("gate", "stack", "training", "loop"):
            with self.subTest(name):
                self.load(f"{name}.txt")
                printed = (self.logs / f"{name}.txt").read_text()
                self.assertEqual(without_names(self.shown(1)), without_names(printed))

    def test_a_traced_graph_has_modules_and_python_ops(self):
        self.load("traced.txt")
        kinds = self.kinds()
        self.assertIn(
            ("aten::linear", "body.0"), [(kinds[n], path) for n, path in self.module_paths().items()]
        )
        self.assertIn("prim::PythonOp[name=Double", self.shown(1))

    def test_a_log_ends_in_the_graph_that_pytorch_reports(self):
        for name in ("stack", "loop"):
            with self.subTest(name):
                self.load(f"{name}.log")
                printed = (self.logs / f"{name}.txt").read_text()
                self.assertEqual(without_names(self.shown("optimized")), without_names(printed))

    def test_a_log_has_the_passes_of_a_capture(self):
        captured = [step["name"] for step in self.capture("gate", "f32[2,4]")["passes"]]
        logged = [step["name"] for step in self.load("gate.log")["passes"]]
        self.assertEqual(logged, [name for name in captured[2:] if name != "PreviewDevices"])

    def test_fallbacks_hang_under_their_guards(self):
        for name in ("gate.log", "gate_brief.log"):
            with self.subTest(name):
                report = self.load(name)
                groups = [(group["plan"], short(group["ops"]), group["guard"]) for group in report["groups"]]
                guards = ["prim::TypeCheck", "prim::TypeCheck", "prim::TensorExprDynamicGuard"]
                self.assertEqual(groups, [(plan, GATE, guard) for plan, guard in enumerate(guards, 1)])
                self.assertEqual(self.column("SELECT kind FROM plans"), ["top"] + ["fallback"] * 3)
                self.assertEqual(self.column("SELECT fallback_id FROM guards"), [2, 3, 4])
                [first, second] = report["findings"]
                self.assertEqual(first["code"], "guard-failure")
                self.assertRegex(first["message"], r"f32\[2,4\].*f32\[3,4\]")
                self.assertRegex(second["message"], r"f32\[3,4\]")

    def test_repeated_modules_keep_their_nodes_apart(self):
        for name in ("stack.log", "fuser.log"):
            with self.subTest(name):
                report = self.load(name)
                self.assertEqual([short(group["ops"]) for group in report["groups"]], [GATE] * 3)
                self.assertEqual(report["findings"], [])
                before = self.column(
                    "SELECT node_id FROM graph_nodes WHERE graph_id = 1 AND kind LIKE 'aten::%' "
                    "ORDER BY span, version_id"
                )
                self.assertEqual(len(before), 15)
                self.assertEqual([node for node in self.nodes_of("optimized") if node in before], before)
                origins = self.origins()
                members = [origins[node] for node in self.column("SELECT node_id FROM fusion_groups")]
                self.assertEqual(members, [before[1:5], before[6:10], before[11:15]])

    def test_copying_a_graph_keeps_its_nodes(self):
        self.load("stack.log")
        self.assertEqual(len(set(self.nodes_of("profiling")) ^ set(self.nodes_of("profiled"))), 1)

    def test_training_has_forward_and_backward_plans(self):
        report = self.load("training.log")
        kinds = dict(self.rows("SELECT id, kind FROM plans"))
        self.assertEqual({kinds[group["plan"]] for group in report["groups"]}, {"forward", "backward"})
        self.assertNotIn("function", kinds.values())

    def test_cuda_source_goes_to_its_group(self):
        source = (self.logs / "cuda.log").read_text()
        if not source:
            self.skipTest("needs a CUDA build of PyTorch")
        (self.folder / "both.log").write_text((self.logs / "fuser.log").read_text() + source * 2)
        kernels = [group["kernel"] for group in self.load(self.folder / "both.log")["groups"]]
        self.assertEqual(kernels, ["fused_mul_sigmoid_mul_add"] * 2 + [None])
        logged = self.fusescope("show", SESSION, "--cuda", 1).stdout
        self.capture("gate", "f32[2,4]")
        captured = self.fusescope("show", SESSION, "--cuda", 1).stdout
        self.assertEqual(re.sub(r"\w", "", logged), re.sub(r"\w", "", captured))


class RoundTrip(CaptureTest):
    def test_every_graph_of_every_torchscript_example(self):
        for example in json.loads((EXAMPLES / "examples.json").read_text()):
            if not example["file"].endswith(".pt"):
                continue
            self.capture(EXAMPLES / example["file"], *example["inputs"], runs=2)
            graphs = self.rows(
                "SELECT plan_id, min(number) FROM "
                "(SELECT *, row_number() OVER (PARTITION BY plan_id ORDER BY id) AS number FROM passes) "
                "GROUP BY plan_id, graph_id"
            )
            self.assertGreater(len(graphs), 5)
            for plan, number in graphs:
                text = self.fusescope("show", SESSION, "--plan", plan, "--pass", number).stdout
                self.assertEqual(self.fusescope("show", "-", "--pass", 1, input=text).stdout, text)
