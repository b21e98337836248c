"""What the tests of memory share."""

import sys
import textwrap

from command import CompileTest

MIB = 2**20
KINDS = {"parameters", "gradients", "optimizer", "activations", "temporaries", "other"}
START = """\
import sys, torch
from torch import nn
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
    def forward(self, x):
        return x + self.down(self.up(x).sin())  # block
"""


class MemoryTest(CompileTest):
    def write_program(self, source):
        self.source = START + textwrap.dedent(source).lstrip()
        self.write("program.py", self.source)

    def record(self, source, *options, status=0, output="out.fscope", arguments=()):
        self.write_program(source)
        command = sys.executable, "program.py", *arguments
        options = options or ("--no-values",)
        self.printed = self.fusescope("record", "-o", output, *options, "--", *command, status=status)
        return self.report(output)

    def line(self, comment):
        lines = enumerate(self.source.splitlines(), 1)
        return next(f"program.py:{number}" for number, line in lines if line.endswith(f"# {comment}"))

    def memory_of(self, report):
        memory = report["memory"]
        self.assertEqual(set(memory["kinds"]), KINDS)
        self.assertEqual(sum(memory["kinds"].values()), memory["peak_allocated_bytes"])
        sizes = [each["bytes"] for each in memory["holders"]]
        self.assertEqual((sizes, sum(sizes)), (sorted(sizes, reverse=True), memory["peak_allocated_bytes"]))
        return memory

    def findings(self, report):
        codes = {"out-of-memory", "memory-growth", "fragmentation", "large-activations"}
        return {each["code"]: each for each in report["findings"] if each["code"] in codes}
