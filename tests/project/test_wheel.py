"""The wheel in dist/, installed into a fresh environment outside the checkout. scripts/wheel --test builds
one.
"""

import importlib.util
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from command import SOURCE

WHEEL = next(SOURCE.glob("dist/*.whl"), None)
#: What the manylinux standard lets a wheel take from the system, and what those need in turn.
SYSTEM = r"lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s|z|expat|"
SYSTEM += r"GL|GLX|GLdispatch|X11|Xext|xcb|Xau|Xdmcp|bsd|md|glib-2.0|gthread-2.0|pcre2-8)\.so"
MODEL = "import torch\ndef wave(x):\n    return x.sin() * 2 + 1\n"
TRAINING = """import torch
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU()).cuda()
optimizer, compiled = torch.optim.SGD(model.parameters(), 0.1), torch.compile(model)
for _ in range(4):
    compiled(torch.ones(4, 8, device="cuda")).sum().backward()
    optimizer.step()
"""


@unittest.skipUnless(WHEEL, "needs a wheel in dist/, from scripts/wheel")
class Wheel(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" with space")))
        self.env = {"PATH": f"{self.folder}/env/bin:/usr/bin:/bin", "HOME": str(self.folder)}
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder / "env"], check=True)
        install = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            self.folder / "env/bin/python",
            "install",
            "--no-index",
            "-q",
            WHEEL,
        ]
        subprocess.run(
            install,
            check=True,
            env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        )
        self.site = next(self.folder.glob("env/lib/*/site-packages"))
        self.installed = self.site / "fusescope/installed"

    def run_there(self, *command, status=0):
        result = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr * (status != 0)

    def add_pytorch(self):
        packages = Path(importlib.util.find_spec("torch").origin).parent.parent
        (self.site / "pytorch.pth").write_text(str(packages))

    def report(self, session):
        return json.loads(self.run_there("fusescope", "report", "--json", session))

    def test_without_pytorch_it_is_a_viewer_that_needs_nothing_of_the_builds(self):
        shutil.copy(SOURCE / "tests/sessions/formats/1.fscope", self.folder)
        self.run_there("fusescope", "1.fscope", "--screenshot", "window.png")
        self.assertEqual(struct.unpack(">II", (self.folder / "window.png").read_bytes()[16:24]), (1600, 1000))
        example = self.installed / "share/fusescope/examples/lstm.pt"
        self.assertIn(
            "pip install torch", self.run_there("fusescope", "capture", example, "-o", "a.fscope", status=2)
        )
        for program in [
            self.installed / "bin/fusescope",
            self.installed / "bin/fusescope-gui",
            *self.installed.glob("bin/*/*.so"),
        ]:
            for name, path in re.findall(
                r"(\S+) => (.*?)(?: \(|$)", self.run_there("ldd", program), re.MULTILINE
            ):
                self.assertTrue(
                    path.startswith(str(self.site)) or re.match(SYSTEM, name), f"{name} is {path}"
                )

    def test_it_captures_and_records_on_the_environments_own_pytorch(self):
        self.add_pytorch()
        (self.folder / "model.py").write_text(MODEL)
        self.run_there(
            "fusescope", "capture", self.installed / "share/fusescope/examples/lstm.pt", "-o", "a.fscope"
        )
        self.run_there("fusescope", "capture", "model.py:wave", "--inputs", "f32[8]", "-o", "b.fscope")
        script = "import model, torch\nf = torch.jit.script(model.wave)\n"
        script += "for _ in range(3): assert f(torch.zeros(8).cuda()).sum() == 8"
        self.run_there(
            "fusescope", "record", "--device", "preview", "-o", "c.fscope", "--", "python", "-c", script
        )
        region = (
            "import fusescope, model, torch\nwith fusescope.record('d.fscope'): "
            "torch.compile(model.wave, backend='eager')(torch.ones(2))"
        )
        self.run_there("python", "-c", region)
        reports = [self.report(f"{name}.fscope") for name in "abcd"]
        self.assertEqual([each["frontend"] for each in reports], ["torchscript", "compile"] * 2)
        self.assertEqual(
            [(len(each["groups"]) > 0, each["warnings"]) for each in reports[:3]], [(True, [])] * 3
        )
        self.assertTrue(all(each["calls"][-1]["launches"] for each in reports[:3]))
        self.assertFalse((self.folder / ".cache/fusescope/capture").exists())

    def test_it_previews_a_cuda_script_and_gives_pytest_its_plugin(self):
        self.add_pytorch()
        (self.folder / "train.py").write_text(TRAINING)
        self.run_there("fusescope", "record", "--gpu", "h100", "-o", "a.fscope", "--", "python", "train.py")
        report = self.report("a.fscope")
        self.assertEqual((len(report["steps"]), report["warnings"]), (4, []))
        self.assertEqual({each["language"] for each in report["groups"]}, {"triton"})
        self.assertGreater(report["estimate"]["gpu_ns"], 0)
        self.assertIn("--gpu-summary", self.run_there("python", "-m", "pytest", "--help"))
