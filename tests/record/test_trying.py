"""Settings for a recorded program, with no edit to it, and `record --try-advice`."""

import sys

from recorded import SESSION, RecordedTest

PROGRAM = """
import torch
rows = torch.compile(lambda x: x.sin().nonzero().sum(), backend="eager")
scale = torch.compile(lambda x: x * 2, backend="eager")
for size in (4, 5, 6):
    print(rows(torch.ones(3)).item(), scale(torch.ones(size)).sum().item())
"""


class Trying(RecordedTest):
    def test_each_advised_setting_is_tried_and_works(self):
        first = self.findings(self.record(PROGRAM, "--try-advice"))
        self.assertEqual(self.ran.stdout, "3 8.0\n3 10.0\n3 12.0\n" * 3)
        self.assertEqual(set(first), {"graph-break", "guard-failure"})
        tries = {}
        for number in (2, 3):
            report = self.report(SESSION, "--run", number)
            tries[report["trial"]["python"]] = list(self.findings(report))
            self.assertEqual(report["trial"]["before"], 1)
            self.assertIn("is gone", report["trial"]["sentence"])
        setting = (
            "import torch._dynamo.config\ntorch._dynamo.config.capture_dynamic_output_shape_ops = True\n"
        )
        self.assertEqual(
            tries,
            {setting: ["guard-failure"], "model = torch.compile(model, dynamic=True)\n": ["graph-break"]},
        )

    def test_a_break_that_is_met_again_counts_once_and_a_failed_guard_has_its_variable(self):
        self.record(PROGRAM.replace("rows(torch.ones(3))", "rows(torch.ones(size))"), "--try-advice")
        tries = [self.report(SESSION, "--run", number)["trial"]["sentence"] for number in (2, 3)]
        self.assertEqual(" ".join(tries).count("graph break (was"), 0)
        self.assertEqual(" ".join(tries).count("has 0 graph breaks (was 1)"), 1)
        self.assertIn("guard failed: size 0 of x was 5, not 4", self.fusescope("report", SESSION).stdout)

    def test_a_capture_takes_the_same_setting(self):
        self.write("model.py", "def rows(x):\n    return x.sin().nonzero().sum()\n")
        options = "--inputs", "f32[3]", "--backend", "eager", "--device", "cpu", "--try-advice"
        self.fusescope("capture", "model.py", "-o", SESSION, *options)
        self.assertEqual((self.codes(SESSION), self.codes(SESSION, "--run", 2)), (["graph-break"], []))

    def test_only_a_plain_value_for_one_of_pytorchs_settings_is_taken(self):
        program = "--", sys.executable, "-c", "import torch; print('ran')"
        for wrong, words in [
            ("os.environ=1", "not one of PyTorch's settings"),
            ("torch._dynamo.config.verbose", "not one of PyTorch's settings"),
            ("torch._dynamo.config.verbose=print(1)", "must be True, False"),
            ("torch._dynamo.config.verbos=true", "has no such setting"),
        ]:
            self.assert_refused(words, "record", "-o", SESSION, "--set", wrong, *program)

    def test_ddps_own_breaks_are_no_finding(self):
        report = self.record("""
            import torch
            class Net(torch.nn.Linear):
                def forward(self, x):
                    return super().forward(x).relu()
            store = torch.distributed.HashStore()
            torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
            model = torch.compile(torch.nn.parallel.DistributedDataParallel(Net(8, 8)), backend="eager")
            for _ in range(3):
                model(torch.randn(4, 8)).sum().backward()
            del model
            torch.distributed.destroy_process_group()
            """)
        self.assertEqual((bool(report["graph_breaks"]), self.findings(report)), (True, {}))
