"""One test for each entry of expected.json."""

import json
import re
from pathlib import Path

from captured import CaptureTest, codes, short

# These rest on measured times, so test_findings.py checks them on sessions with set times.
from command import TIMED


class CasesTest(CaptureTest):
    def check(self, case):
        report = self.capture(
            case["model"], *case["inputs"], runs=case["runs"], options=case.get("options", [])
        )
        calls = report["calls"]
        self.assertEqual((report["device"], report["outcome"], report["gpu"]), ("preview", "completed", None))
        self.assertEqual(len(calls), case["runs"] * max(1, len(case["inputs"])))
        for key in case.keys() & {"groups_compiled", "groups_run"}:
            self.assertEqual([call[key] for call in calls], case[key], key)
        if "groups" in case:
            self.assertCountEqual([short(group["ops"]) for group in report["groups"]], case["groups"])
        if "guards" in case:
            self.assertCountEqual([group["guard"] for group in report["groups"]], case["guards"])
        for number, wanted in case.get("first_failure", {}).items():
            self.assertEqual(calls[int(number) - 1]["guard_failures"][0]["property"], wanted)
        self.assertLessEqual(set(case.get("findings", [])) - TIMED, codes(report))
        self.assertFalse(codes(report) & set(case.get("no_findings", [])))


for entry in json.loads(Path(__file__).with_name("expected.json").read_text()):
    setattr(
        CasesTest, "test_" + re.sub(r"\W+", "_", entry["name"]), lambda self, case=entry: self.check(case)
    )
