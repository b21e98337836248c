"""What the tests of recorded Python programs share."""

import sys

from command import BUILD, CompileTest, untimed

HAS_PREVIEW = (BUILD / "lib/fusescope/libfusescope-driver.so").exists()
SESSION = "out.fscope"


class RecordedTest(CompileTest):
    def record(self, source, *options, status=0, arguments=()):
        if "preview" in options and not HAS_PREVIEW:
            self.skipTest("needs the virtual GPU")
        self.write("program.py", source)
        command = sys.executable, "program.py", *arguments
        self.ran = self.fusescope("record", "-o", SESSION, *options, "--", *command, status=status)
        return self.report(SESSION)

    def kinds(self, report):
        return [step["kind"] for step in report["steps"]]

    def findings(self, report):
        return {each["code"]: each for each in reversed(untimed(report["findings"]))}
