"""report, show and export, on sessions/sample_run.cpp."""

import csv
import json

from command import ScriptedWorkerTest


def pick(entries, *keys):
    return [tuple(entry[key] for key in keys) for entry in entries]


class Report(ScriptedWorkerTest):
    def setUp(self):
        super().setUp()
        self.capture("--runs", "0")

    def show(self, *options):
        return self.fusescope("show", "out.fscope", *options).stdout

    def export(self, kind):
        return self.fusescope("export", "out.fscope", "--format", kind, "-o", "-").stdout

    def test_json(self):
        report = self.report("out.fscope")
        self.assertEqual(report["device"], "cuda")
        failure = {"property": "shape", "expected": "[2, 4]", "actual": "[3, 4]", "expression": None}
        self.assertEqual(
            pick(report["calls"], "inputs", "duration_ns", "groups_compiled", "groups_run", "guard_failures"),
            [("f32[2,4]", 900, 0, 0, []), ("f32[2,4]", 7500, 1, 1, []), ("f32[3,4]", 1000, 0, 0, [failure])],
        )
        self.assertEqual([entry["changed"] for entry in report["passes"]][:4], [True, True, True, False])
        self.assertEqual(
            pick(report["groups"], "id", "ops", "guard", "kernel"),
            [(1, ["aten::sin", "aten::add"], "prim::TypeCheck", "fused_sin_add")],
        )
        gpu = dict(
            kernels=1, kernel_time_ns=1001, attributed=1, memcpys=0, memsets=0, busy_ns=1001, idle_ns=0
        )
        self.assertEqual(report["gpu"], gpu)
        self.assertIsInstance(report["findings"], list)

    def test_text(self):
        text = self.fusescope("report", "out.fscope").stdout
        self.assertRegex(text, r"3 +1.00 µs +f32\[3,4\] +guard failed: shape \[3, 4\], not \[2, 4\]")
        self.assertRegex(text, r"1 +1 +0 +prim::TypeCheck +sin add")
        self.assertIn('=cmd|"a,b"?[2J', text)
        self.assertNotIn("\x1b", text)

    def test_show(self):
        self.assertNotIn("prim::TensorExprGroup", self.show("--pass", "1"))
        self.assertEqual(self.show("--pass", "saved"), self.show("--pass", "1"))
        self.assertIn("prim::TensorExprGroup", self.show("--pass", "fusetensorexprs"))
        self.assertIn("prim::TensorExprGroup", self.show("--pass", "optimized"))
        self.assertEqual(self.show("--cuda", "1"), 'extern "C" __global__ void fused_sin_add() {}\n')

    def test_names_what_there_is(self):
        for words, *options in [
            ("5 FuseTensorExprs", "--pass", "Nope"),
            ("no pass '0'", "--pass", "0"),
            ("has 1 fusion group", "--cuda", "2"),
            ("no plan 9", "--pass", "1", "--plan", "9"),
            ("no run 2", "--pass", "1", "--run", "2"),
            ("excludes", "--pass", "1", "--cuda", "1"),
            ("needs --pass or --kernel",),
        ]:
            self.assert_refused(words, "show", "out.fscope", *options)
        self.assert_refused("Try: fusescope capture model.pt", "report", "model.pt")
        self.assert_refused("Try: fusescope report out.fscope", "capture", "out.fscope", "-o", "x")
        self.assert_refused("would replace", "export", "out.fscope", "--format", "csv", "-o", "out.fscope")

    def test_csv_keeps_names_as_text(self):
        rows = list(csv.DictReader(self.export("csv").splitlines()))
        self.assertEqual(
            pick(rows[3:], "kind", "name", "start_ns", "duration_ns", "gpu", "parent_id", "block", "bytes"),
            [
                ("kernel", "fused_sin_add", "7400", "1001", "0", "3", "512x1x1", ""),
                ("op", '\'=cmd|"a,b"\x1b[2J', "10100", "300", "", "", "", ""),
            ],
        )

    def test_a_chrome_trace_imports_with_the_same_figures(self):
        text = self.export("chrome")
        flows = [event for event in json.loads(text)["traceEvents"] if event["ph"] in "sf"]
        self.assertEqual(pick(flows, "ph", "ts", "tid"), [("s", 7.2, 101), ("f", 7.4, 7)])
        (self.folder / "trace.json").write_text(text)
        before, after = self.report("out.fscope"), self.report("trace.json")
        self.assertEqual(after["gpu"], before["gpu"])
        self.assertEqual(pick(after["calls"], "inputs"), pick(before["calls"], "inputs"))
