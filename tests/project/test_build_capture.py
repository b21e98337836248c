"""`fusescope build-capture`, and what happens when the worker and PyTorch do not fit."""

import importlib.util
from pathlib import Path

from command import BUILD, CommandTest

TORCH = Path(importlib.util.find_spec("torch").origin).parent
CAPTURE = ("capture", BUILD / "tests/models/gate.pt", "-o", "out.fscope", "--device", "preview")


class BuildCaptureTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.cache = self.folder / "my cache"
        self.env["XDG_CACHE_HOME"] = str(self.cache)

    def package(self, description, *parts):
        """A torch package with these parts of the real one."""
        torch = self.folder / "other site/torch"
        torch.mkdir(parents=True)
        (torch / "version.py").write_text(description)
        for part in parts:
            (torch / part).symlink_to(TORCH / part)
        self.env["FUSESCOPE_TORCH_DIR"] = str(torch)

    def test_another_version_is_built_by_the_first_capture_once_and_used(self):
        self.package("__version__ = '2.99.0'\n", "lib", "include", "../nvidia", "../triton")
        self.assertIn("build-capture", self.fusescope("doctor").stdout)
        self.assertFalse(self.cache.exists())

        self.fusescope(*CAPTURE, "--verify", timeout=850)
        report = self.report("out.fscope")
        self.assertEqual(report["environment"]["torch"], "2.99.0")
        self.assertIn("__global__", self.fusescope("show", "out.fscope", "--cuda", 1).stdout)
        self.assertIn(str(self.cache), self.fusescope("doctor").stdout)

        again = self.fusescope("build-capture")
        self.assertEqual(again.stderr, "")
        self.assertIn(f"ready for PyTorch 2.99.0: {self.cache}", again.stdout)

    def test_the_version_that_it_came_with_needs_no_build(self):
        self.assertIn(f"{BUILD.resolve()}/bin/fusescope-capture", self.fusescope("build-capture").stdout)
        self.assertFalse(self.cache.exists())

    def test_libraries_that_do_not_load_are_explained(self):
        self.package((TORCH / "version.py").read_text())
        said = self.fusescope(*CAPTURE, status=2).stderr.splitlines()[-1]
        self.assertRegex(said, r"Capture cannot start on PyTorch 2\..*install PyTorch again.*lib(torch|c10)")
        self.assertFalse((self.folder / "out.fscope").exists())

    def test_a_failed_build_names_its_cause_and_keeps_its_log(self):
        self.package("__version__ = '2.99.0'\n")
        said = self.fusescope("build-capture", status=2).stderr
        self.assertIn("Building capture for", said)
        self.assertIn("has no lib/libtorch_cpu.so", " ".join(said.split()))
        [log] = self.cache.glob("fusescope/capture/*/*")
        self.assertIn(f"The whole log is {log}.", said)

    def test_without_cmake(self):
        self.env["PATH"] = str(self.folder)
        self.assertIn("cmake was not found", self.fusescope("build-capture", "--force", status=2).stderr)
