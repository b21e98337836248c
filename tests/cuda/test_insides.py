"""Machine code and counters of a GPU's kernels, on the stand-in and with a stand-in for Nsight Compute."""

import os
import sys

import torch
from standin import StandInTest

NCU = """
import os, subprocess, sys
words = sys.argv[1:]
if words == ["--version"]:
    sys.exit()
with open(words[words.index("--log-file") + 1], "w") as log:
    if os.environ.get("NCU_REFUSES"):
        sys.exit(log.write("==ERROR== ERR_NVGPUCTRPERM\\n"))
    open("pattern", "w").write(words[words.index("--kernel-name") + 1].removeprefix("regex:"))
    names = words[words.index("--kernel-name") + 1].split(")(")[1].split("|")
    log.write('"ID","Kernel Name","sm__throughput.avg.pct_of_peak_sustained_elapsed"\\n"","","%"\\n')
    log.writelines(f'"{number}","{name}","12.5"\\n' for number, name in enumerate(names))
command = words[words.index("--launch-count") + 2 :]
os.execvp(command[0], command)
"""


class Wave(torch.nn.Module):
    def forward(self, x):
        return x.sin() * 2 + 1


class Insides(StandInTest):
    def test_a_group_gets_its_instructions_and_counters_and_a_refusal_is_explained(self):
        (self.folder / "ncu").write_text(f"#!{sys.executable}{NCU}")
        (self.folder / "ncu").chmod(0o755)
        self.env["PATH"] = f"{self.folder}:{os.environ['PATH']}"
        self.env.pop("FUSESCOPE_NVDISASM", None)
        model = self.save(Wave())
        report = self.capture(model, "f32[64,64]", options=["--counters"])
        [kernel] = [each for each in report["kernels"] if each["name"] == report["groups"][0]["kernel"]]
        self.assertEqual((kernel["tensor_cores"], kernel["evidence"]), (False, "instructions"))
        self.assertEqual(kernel["counters"]["compute_percent"], 12.5)
        pattern, name = (self.folder / "pattern").read_text(), kernel["name"]
        self.assertRegex(f"void library::{name}<float>(int)", pattern)
        for other in (f"other_{name}(int)", f"{name}_2", f"library::{name}::Other<float>"):
            self.assertNotRegex(other, pattern)
        self.assertIn("FFMA", self.fusescope("show", "out.fscope", "--kernel", 1, "--as", "sass").stdout)

        self.env["NCU_REFUSES"] = "1"
        self.assertIn(
            "administrators", self.capture(model, "f32[64,64]", options=["--counters"])["warnings"][0]
        )
