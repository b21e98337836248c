"""Previews equal what PyTorch says of the same programs."""

import inspect
import json
import re
import sys
from pathlib import Path

import cases
import torch
from command import CompileTest

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())


class Cases(CompileTest):
    def test_every_case(self):
        if not torch.__version__.startswith("2.11.") or not torch.version.cuda:
            self.skipTest("the answers are those of PyTorch 2.11 for CUDA")
        self.fusescope(
            "record", "-o", "out.fscope", "--device", "preview", "--", sys.executable, cases.__file__
        )
        self.whole = self.report("out.fscope")
        [warning] = self.whole["warnings"]
        self.assertIn("keeps its tensors off the GPU", warning)
        number = 0
        for name, calls in EXPECTED.items():
            self.first_line = next(
                at
                for at, line in enumerate(inspect.getsource(cases).split("\n"), 1)
                if line.startswith(f"def {name}(")
            )
            for expected in calls:
                number += 1
                with self.subTest(name, call=number):
                    self.check_call(number, expected)
        self.assertEqual(number, len(self.whole["calls"]))

    def line_of(self, source):
        return int(source.rpartition(":")[2]) - self.first_line

    def check_call(self, number, expected):
        call = self.whole["calls"][number - 1]
        self.assertEqual(call["plans_compiled"], expected["graphs"])
        failed = [each["expression"] for each in call["guard_failures"]]
        self.assertEqual(failed, [each.partition(": ")[2] for each in expected.get("failed_guards", [])])
        plans = [plan for plan in self.whole["plans"] if plan["call"] == number]
        self.assertEqual(
            [plan["error"] for plan in plans if plan["error"]],
            ["recompile limit"] * len(expected.get("gave_up", [])),
        )
        breaks = [
            each for each in self.whole["graph_breaks"] if each["plan"] in [plan["id"] for plan in plans]
        ]
        self.assertEqual(
            [{"type": each["reason"], "line": self.line_of(each["source"])} for each in breaks],
            expected.get("breaks", []),
        )
        compiled = [plan for plan in plans if plan["kind"] != "eager"]
        self.assertEqual(
            [plan["kind"] == "backward" for plan in compiled],
            [plan["kind"] == "backward" for plan in expected.get("plans", [])],
        )
        for plan, wanted in zip(compiled, expected.get("plans", []), strict=True):
            self.check_plan(plan["id"], wanted)

    def check_plan(self, plan, wanted):
        groups = [group for group in self.whole["groups"] if group["plan"] == plan]
        kernels = [launch for launch in wanted["launches"] if launch[0].startswith("triton_")]
        self.assertEqual([group["kernel"] for group in groups], [name for name, _, _ in kernels])
        for group, (_, ops, lines) in zip(groups, kernels, strict=True):
            self.assertEqual(sorted({op.partition("::")[2] for op in group["ops"]}), ops)
            self.assertEqual([self.line_of(each) for each in group["sources"]], lines)
            self.assertEqual(group["language"], "triton")
            self.assertGreater(group["bytes_written"], 0)
        graph = self.fusescope("show", "out.fscope", "--plan", plan, "--pass", "optimized").stdout
        self.assertEqual(len(re.findall("library=", graph)), len(wanted["launches"]) - len(kernels))
        reasons = self.query("out.fscope", f"SELECT detail FROM refusals WHERE plan_id = {plan}")
        self.assertEqual(
            [detail.partition("Inductor says: ")[2][:-1] for (detail,) in reasons], wanted["not_fused"]
        )
