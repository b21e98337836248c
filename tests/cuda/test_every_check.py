"""Every check of scripts/gpu-check that needs no true times, on the stand-in."""

import json
import re
import subprocess

from capture.captured import EXAMPLES
from command import BUILD, FOR_INDUCTOR, SOURCE
from gpu_check.programs import PROGRAMS
from standin import WRAPPER, StandInTest


class EveryCheck(StandInTest):
    def test_they_pass_and_leave_redacted_sessions(self):
        command = [WRAPPER, SOURCE / "scripts/gpu-check", "--binaries", BUILD / "bin", "--seconds", "850"]
        command += ["--sessions", self.folder]
        result = subprocess.run(
            command, env={**self.env, **FOR_INDUCTOR, "STANDIN_DEVICES": "2"}, capture_output=True, text=True
        )
        print(result.stdout)
        self.assertEqual(result.returncode, 0, result.stderr)
        verdicts = {name: verdict for verdict, name in re.findall(r"(?m)^(\w+) +([\w-]+) \(", result.stdout)}
        skipped = {name for name, verdict in verdicts.items() if verdict != "passed"}
        timed = {
            "graph-speed",
            "overhead",
            "instructions",
            "counters",
            "roofline",
            "times-of-ops",
            "times-of-models",
        }
        self.assertEqual(skipped, {*timed, "torchvision", *(f"program-{name}" for name in PROGRAMS)})
        for example in json.loads((EXAMPLES / "examples.json").read_text()):
            names = {"compiled"} if "entry" in example else {example["name"], example["name"] + "-backward"}
            self.assertLessEqual(names, set(verdicts))

        self.assertEqual(len(self.contents()), 6)
        for name in self.contents():
            report = self.report(name)
            self.assertEqual((report["device"], report["environment"]["redacted"]), ("cuda", "true"))
            self.assertGreater(report["gpu"]["attributed"], 0)
            self.assertNotIn(str(SOURCE).encode(), (self.folder / name).read_bytes())
