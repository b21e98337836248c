"""Eager code in a recording: its graph, its modules and lines, and the findings about it."""

import json
import zipfile

from record.recorded import SESSION, RecordedTest

BLOCKS = """
    import sys, torch
    from torch import nn
    class Secretive(nn.Module):
        def __init__(self):
            super().__init__()
            self.up = nn.Linear(16, 16)
        def forward(self, x):
            y = self.up(x).tanh()
            return x + y * y.sigmoid()
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList(Secretive() for _ in range(3))
        def forward(self, x):
            for block in self.blocks:
                x = block(x)
                BETWEEN
            return x
    model, x = Model().cuda(), torch.ones(4, 16, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    PREPARE
    def step():
        model(x).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    for _ in range(5):
        step()
    with torch.profiler.profile() as profiler:
        step()
    on_gpu = [each for each in profiler.events() if each.device_type.name == "CUDA"]
    print(sum(not each.is_user_annotation and not each.name.startswith("Mem") for each in on_gpu))
    """


class EagerTest(RecordedTest):
    def blocks(self, prepare="pass", between="pass"):
        report = self.record(
            BLOCKS.replace("PREPARE", prepare).replace("BETWEEN", between), "--device", "preview"
        )
        self.assertEqual([step["launches"] for step in report["steps"][2:5]], [int(self.ran.stdout)] * 3)
        self.modules = {each["name"]: each for each in report["modules"]}
        self.assertEqual(self.modules[""]["launches"], int(self.ran.stdout))
        return report


class Graph(EagerTest):
    def test_each_kernel_is_on_its_op_module_and_line_forward_and_backward(self):
        report = self.blocks()
        self.assertEqual([plan["kind"] for plan in report["step_plans"]], ["step", "step-backward"])
        self.assertEqual(report["steps"][3]["compiled_launches"], 0)
        rows = self.query(
            SESSION,
            """SELECT v.kind, l.line, m.name, count(*) FROM named_events e
               JOIN steps s ON s.id = 4 AND e.start_ns BETWEEN s.start_ns AND s.end_ns
               LEFT JOIN node_versions v ON v.node_id = e.node_id
               LEFT JOIN node_lines l ON l.node_id = e.node_id
               LEFT JOIN nodes n ON n.id = e.node_id LEFT JOIN modules m ON m.id = n.module_id
               WHERE e.kind = 'kernel' GROUP BY 1, 2, 3""",
        )
        self.assertEqual([row for row in rows if None in row[:2]], [])
        for layer in "012":
            for kind, line in (("tanh", 8), ("tanh_backward", 8), ("sigmoid", 9), ("sigmoid_backward", 9)):
                self.assertIn((f"aten::{kind}", line, layer, 1), rows)
        self.assertIn(("aten::_foreach_add_", 24, "SGD", 1), rows)
        self.assertEqual(self.modules["Model.blocks.1"]["type"], "Secretive")
        self.assertIsNone(self.modules["Model.blocks.1"]["gpu_ns"])

        versions = self.query(SESSION, "SELECT kind, inputs, outputs FROM node_versions")
        makers = {value: kind for kind, _, outputs in versions for value, _ in json.loads(outputs)}
        feeds = lambda wanted: {  # noqa: E731
            tuple(makers[each] for each in json.loads(inputs))
            for kind, inputs, _ in versions
            if kind == wanted
        }
        self.assertEqual(feeds("aten::sigmoid"), {("aten::tanh",)})
        self.assertEqual(
            feeds("aten::add"),
            {("prim::Param", "aten::mul"), ("aten::add", "aten::mul"), ("aten::expand", "aten::mm")},
        )
        self.assertEqual(feeds("aten::sigmoid_backward"), {("aten::mul",)})

        finding = self.findings(report)["worth-compiling"]
        self.assertIn("Secretive (Model.blocks.0 and 2 more;", finding["message"])
        self.assertRegex(
            self.fusescope("report", SESSION).stdout, r"launches and waits\n.*\n +\d+ +- +program.py:"
        )
        self.fusescope("export", SESSION, "--format", "bundle", "--redact", "-o", "shared.zip")
        with zipfile.ZipFile(self.folder / "shared.zip") as bundle:
            self.assertEqual([name for name in bundle.namelist() if b"Secretive" in bundle.read(name)], [])
        self.assertEqual(self.kinds(self.report("shared.zip")), self.kinds(report))

    def test_layers_that_share_a_plan_each_have_their_own_launches(self):
        report = self.blocks("[block.compile() for block in model.blocks[1:]]")
        first, second, third = (self.modules[f"Model.blocks.{layer}"] for layer in range(3))
        self.assertEqual((first["compiled_launches"], third["compiled_share"]), (0, 1))
        # The last layer's gradient is expanded from a number, and is copied first.
        self.assertEqual(second["compiled_launches"] + 1, third["compiled_launches"])
        [products] = {self.modules[f"Model.blocks.{layer}.up"]["compiled_launches"] for layer in (1, 2)}
        self.assertGreater(products, 0)
        self.assertEqual(report["steps"][3]["compiled_launches"], second["launches"] + third["launches"])
        self.assertNotIn("runs-eagerly", self.findings(report))


class Findings(EagerTest):
    def test_code_that_was_left_out_leads_with_its_modules(self):
        disable = "Secretive.forward = torch.compiler.disable(Secretive.forward)"
        report = self.blocks(f"{disable}; model.compile(backend='eager')")
        finding = report["findings"][0]
        self.assertEqual(finding["code"], "runs-eagerly")
        self.assertIn("cause is the graph break at program.py:16", finding["message"])
        self.assertIn("mostly eager", self.fusescope("report", SESSION).stdout)

    def test_a_wait_in_an_eager_model_has_its_line(self):
        report = self.blocks(between="x.sum().item()")
        self.assertEqual(report["steps"][3]["waits"], 3)
        finding = self.findings(report)["host-sync"]
        self.assertRegex(finding["message"], r"at program.py:17 .* 3 times in a step. Only")

    def test_an_unusual_step_is_in_no_figure(self):
        source = """
            import torch
            model, x = torch.nn.Linear(8, 8).cuda(), torch.ones(8, device="cuda")
            for number in range(6):
                model(x)
                for _ in range(100 if number == 3 else 5):
                    x.sum().item()
            """
        report = self.record(source, "--device", "preview")
        self.assertIn("5 times in each step", self.findings(report)["host-sync"]["title"])
        self.assertEqual(report["modules"][0]["launches"], report["steps"][2]["launches"])

    def test_one_stall_in_an_op_and_the_advice_for_a_model_that_generates(self):
        source = """
            import torch
            class Stalls(torch.nn.Module):
                def forward(self, x):
                    return torch.ones(8 << 20 if step == 4 else 1).sin()
            class Waves(torch.nn.Module):
                def forward(self, x):
                    for _ in range(20):
                        x = x.sin()
                    return x
            class Model(torch.nn.Module):
                def __init__(self):
                    super().__init__()
                    self.stalls, self.waves, self.head = Stalls(), Waves(), torch.nn.Linear(1, 1)
                def forward(self, input_ids):
                    return self.stalls(input_ids), self.waves(torch.ones(1 << 16))
            model = Model()
            with torch.no_grad():
                for step in range(9):
                    model(torch.ones(1, 1 if step else 8, dtype=torch.long))
            """
        finding = self.findings(self.record(source, "--device", "cpu"))["worth-compiling"]
        self.assertIn("most of all in Waves", finding["message"])
        self.assertIn("Call model.compile()", finding["advice"])

    def test_a_wrapper_that_is_never_called_and_the_advice_works(self):
        source = """
            import torch
            class Walker(torch.nn.Linear):
                def forward(self, x):
                    return super().forward(x).tanh()
                def rollout(self, x):
                    return self(self(x))
            walker = Walker(8, 8)
            {}
            walker.rollout(torch.ones(8))
            """
        wrap = "walker = torch.compile(walker, backend='eager')"
        [finding] = self.findings(self.record(source.format(wrap))).values()
        self.assertEqual((finding["code"], finding["source"]), ("runs-eagerly", "program.py:8"))
        for mended in (
            "walker.compile(backend='eager')",
            f"{wrap}; walker.rollout(torch.ones(8)); walker(torch.ones(8))",
        ):
            report = self.record(source.format(mended))
            self.assertEqual(report["frontend"], "compile")
            self.assertNotIn("runs-eagerly", self.findings(report))

    def test_a_slow_loader_on_any_device(self):
        source = """
            import time, torch
            def collate(batch):
                time.sleep(0.05)
                return torch.ones(8, device="cuda" if torch.cuda.is_available() else "cpu")
            model = torch.nn.Linear(8, 8, device=collate(0).device)
            for x in torch.utils.data.DataLoader(range(6), collate_fn=collate):
                model(x).sum().backward()
            """
        for device in ("cpu", "preview"):
            report = self.record(source, "--device", device)
            self.assertEqual(report["findings"][0]["code"], "data-loading")
            self.assertGreater(report["steps"][3]["duration_ns"], 5e7)
