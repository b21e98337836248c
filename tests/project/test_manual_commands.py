"""The manual's commands: each names only options that exist, and the README's first answer works."""

import re
import shlex
import sys
import unittest
from pathlib import Path

from command import BUILD, FUSESCOPE, SOURCE, CompileTest

TRAINING = """
    import torch
    model, x = torch.nn.Linear(4096, 4096).cuda(), torch.randn(4096, 4096, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    while True:
        model(x).mean().backward()
        optimizer.step()
"""


def commands_in(page):
    blocks = re.findall(r"(?ms)^```(?:sh|console)\n(.*?)^```", page.read_text())
    lines = [line.removeprefix("$ ") for line in "".join(blocks).replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("fusescope ")]


class Commands(CompileTest):
    def test_every_option_exists(self):
        general = self.fusescope("--help").stdout
        for page in [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]:
            for words in commands_in(page):
                is_command = bool(words) and re.search(rf"(?m)^ +{re.escape(words[0])}  ", general)
                known = self.fusescope(words[0], "--help").stdout if is_command else general
                own = words[: words.index("--")] if "--" in words else words
                for option in (each.split("=")[0] for each in own if re.match(r"--?[a-z]", each)):
                    with self.subTest(page=page.name, command=shlex.join(words)):
                        self.assertRegex(known, rf"(?<![\w-]){option}(?![\w-])")

    @unittest.skipUnless((BUILD / "share/fusescope/examples").is_dir(), "needs a build that captures")
    def test_the_first_answer_and_the_gate(self):
        self.write("train.py", TRAINING)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{FUSESCOPE.parent}:{self.env['PATH']}"
        record, report = commands_in(SOURCE / "README.md")[:2]
        self.fusescope(*record)
        self.assertIn("would keep an NVIDIA H100 80GB busy", self.fusescope(*report).stdout)
        gate = commands_in(SOURCE / "docs/ci.md")[:4]
        self.assertEqual([words[0] for words in gate], ["record", "export", "record", "diff"])
        for words in gate:
            self.fusescope(*words)
