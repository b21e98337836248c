"""`fusescope fit`"""

import json
import sys

from with_memory import MemoryTest

#: It would train for ever, and holds a gibibyte more for each step up in its argument.
PROGRAM = """
    assert sys.argv[1] != "--size=99", "too long"
    model = Block(8).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    held = torch.empty(int(sys.argv[1].partition("=")[2]), 2**28, device="cuda")
    while True:
        model(torch.ones(8, device="cuda")).sum().backward()
        optimizer.step()
"""


class Fit(MemoryTest):
    def fit(self, limits, *options, status=0):
        self.write_program(PROGRAM)
        command = "--", sys.executable, "program.py", "--size={}"
        return self.fusescope("fit", "--range", limits, "--gpu", "t4", *options, *command, status=status)

    def test_it_leaves_room_for_what_preview_cannot_see(self):
        found = json.loads(self.fit("1..64", "--json").stdout)
        # The GPU has 14.55 GiB.
        self.assertEqual((found["largest"], found["smallest_failing"]), (13, 14))
        self.assertEqual(sum(found["allowance_bytes"].values()), 2**30)
        self.assertEqual(self.memory_of(found)["holders"][0]["bytes"], 13 * 2**30)

    def test_when_nothing_fits_or_the_program_fails(self):
        self.assertRegex(self.fit("20..20", status=1).stdout, r"(?s)Not even 20 fits.*\[out-of-memory\]")
        self.assertRegex(
            self.fit("99", status=1).stderr, r"(?s)With 99 .* not for want of GPU memory.*too long"
        )

    def test_a_command_needs_its_blank(self):
        self.assert_refused("with {} for the value", "fit", "--range", "1..4", "--", "python", "train.py")
