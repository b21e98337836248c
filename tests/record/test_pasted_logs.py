"""The text of TORCH_LOGS, as PyTorch prints it here and as people then paste it."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from command import CompileTest

PROGRAM = """import torch
def helper(x):
    print(end="")
    return x.cos()
class Memory(torch.nn.Module):
    filled = 0
    def forward(self, x):
        self.filled += 1
        return x * self.filled
memory = Memory()
memory.filled = 0
compiled = torch.compile(memory, backend="eager")
noisy = torch.compile(lambda x: helper(x.sin()) + 1, backend="eager")
for _ in range(10):
    compiled(noisy(torch.ones(3)))
"""
PREFIX = re.compile(r"^[VW]\d{4} \S+ \d+ \S+\] (\[[\d/_]+\] )?(\[__\w+\] ?)?", re.MULTILINE)


class PastedLogs(CompileTest):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "train.py").write_text(PROGRAM)
        environment = {**os.environ, "TORCH_LOGS": "recompiles,graph_breaks"}
        done = subprocess.run(
            [sys.executable, "train.py"], cwd=folder, env=environment, capture_output=True, text=True
        )
        cls.text = done.stderr

    def findings(self, text):
        (self.folder / "log.txt").write_text(text, newline="")
        return sorted(
            (each["code"], each["source"], each["title"]) for each in self.report("log.txt")["findings"]
        )

    def test_however_it_is_pasted(self):
        expected = [
            ("graph-break", "train.py:3", "A graph break in helper"),
            ("guard-failure", "train.py:8", "7 recompilations because self.filled changed"),
            ("specializations-exhausted", "train.py:7", "forward reached the recompile limit"),
        ]
        lines = self.text.splitlines()
        for name, text in {
            "as printed": self.text,
            "in an issue": f"It is slow:\n```\n{self.text}```\nWhy?".replace("\n", "\r\n"),
            "quoted": "".join(f"> {line}\n" for line in lines),
            "without prefixes": PREFIX.sub("", self.text),
            "among other output": "".join(f"{line}\nstep 1: loss 0.5\n" for line in lines),
            "two ranks": "".join(f"[rank0]:{line}\n[rank1]:{line}\n" for line in lines),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.findings(text), expected)
        self.assertIn("self.filled was not 0", self.fusescope("report", "-", input=self.text).stdout)

    def test_the_warning_at_the_limit_is_enough(self):
        warning = "\n".join(line for line in self.text.splitlines() if line.startswith("W"))
        self.assertEqual([each[0] for each in self.findings(warning)], ["specializations-exhausted"])

    def test_a_text_that_is_cut_anywhere_still_opens(self):
        for cut in range(300, len(self.text), len(self.text) // 40):
            self.assertLessEqual(len(self.findings(self.text[:cut])), 4)
