"""An installation and a package work away from the build, and `doctor` says what a machine has."""

import os
import re
import shutil
import subprocess
import unittest
from unittest import mock

from command import BUILD, FUSESCOPE, SOURCE, CommandTest

OPTIONS = (BUILD / "CMakeCache.txt").read_text()
HAS_CAPTURE = "FUSESCOPE_CAPTURE:BOOL=ON" in OPTIONS
HAS_WINDOW = "FUSESCOPE_GUI:BOOL=ON" in OPTIONS


class InstallTest(CommandTest):
    def output(self, *command):
        result = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def test_no_library_is_loaded_from_the_working_folder(self):
        (self.folder / "libm.so.6").write_text("This is no library, and loading it would fail.\n" * 10)
        for program in ["fusescope", "fusescope-gui"] if HAS_WINDOW else ["fusescope"]:
            self.assertIn("usescope", self.output(BUILD / "bin" / program, "--version"))

    def check(self, prefix):
        self.enterContext(mock.patch("command.FUSESCOPE", prefix / "bin/fusescope"))
        self.assertIn(f" in {prefix.resolve()}/bin\n", self.fusescope("doctor").stdout)
        wanted = ["man/man1/fusescope.1", "bash-completion/completions/fusescope", "doc/fusescope/LICENSE"]
        if HAS_WINDOW:
            wanted += ["applications/fusescope.desktop", "mime/packages/fusescope.xml"]
            wanted += ["icons/hicolor/scalable/apps/fusescope.svg"]
        self.assertEqual([name for name in wanted if not (prefix / "share" / name).is_file()], [])
        if not HAS_CAPTURE:
            return
        self.assertTrue((prefix / "lib/fusescope/kit/id").is_file())
        self.assertIn("Fusion groups", self.fusescope("--example", "lstm", "--device", "preview").stdout)
        self.fusescope("capture", prefix / "share/fusescope/examples/lstm.pt", "-o", "lstm.fscope")
        if HAS_WINDOW:
            self.fusescope("lstm.fscope", "--screenshot", "window.png")
            self.assertGreater((self.folder / "window.png").stat().st_size, 50_000)

    def test_cmake_install(self):
        self.output("cmake", "--install", BUILD, "--prefix", self.folder / "my prefix")
        self.check(self.folder / "my prefix")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "needs dpkg-dev and file")
    @unittest.skipIf((SOURCE / ".tools/builds-with-conda").exists(), "needs a build on Debian's libraries")
    def test_debian_package(self):
        self.output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        [package] = self.folder.glob("fusescope_*.deb")
        depends = self.output("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libsimdjson", depends)
        self.assertEqual("libqt6widgets6" in depends, HAS_WINDOW)
        self.output("dpkg-deb", "--extract", package, "root")
        self.check(self.folder / "root/usr")

    def test_the_man_page_has_every_command(self):
        commands = re.findall(
            r"^  ([\w-]+) ", self.fusescope("--help").stdout.split("Commands:")[1], re.MULTILINE
        )
        page = (SOURCE / "resources/desktop/fusescope.1").read_text()
        section = page.split(".SH COMMANDS")[1].split(".SH")[0]
        self.assertCountEqual(
            re.findall(r"^\.TP\n\.BI? ([\w-]+)", section.replace("\\-", "-"), re.MULTILINE), commands
        )

    def test_completion(self):
        script = (
            'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _fusescope "$1"; echo "${COMPREPLY[*]}"'
        )
        for words, wanted in [
            (["c"], "capture compare"),
            (["b"], "build-capture"),
            (["capture", "m.pt", "--ver"], "--verify"),
            (["capture", "m.pt", "--out"], "--output"),
            (["export", "--format", "c"], "chrome csv"),
            (["m.pt", "--device", "p"], "preview"),
            (["report", "m"], ""),
        ]:
            completion = SOURCE / "resources/desktop/completion.sh"
            self.assertEqual(self.output("bash", "-c", script, completion, FUSESCOPE, *words).strip(), wanted)


@unittest.skipUnless(HAS_CAPTURE, "needs a build with capture")
class DoctorTest(CommandTest):
    def test_it_names_what_it_found_and_what_a_lack_means(self):
        self.env.update(CUDA_VISIBLE_DEVICES="", PATH=str(self.folder))
        said = self.fusescope("doctor").stdout
        self.assertNotIn("Virtual", said)
        self.assertRegex(said, r"PyTorch +2\.\d+.* in .*/torch\n")
        self.assertRegex(said, r"GPU +none\n +--device cuda cannot work: .+ run in preview")
        self.assertRegex(said, r"CUPTI +/.*libcupti.*\nNVRTC +compiles for sm_90\n")
        self.assertRegex(said, r"C\+\+ +none\n +TorchScript's preview")

    def test_another_pytorch(self):
        (self.folder / "version.py").write_text("__version__ = '1.13.0'\n")
        self.env["FUSESCOPE_TORCH_DIR"] = os.fspath(self.folder)
        self.assertRegex(
            self.fusescope("doctor").stdout, r"(?s)PyTorch 1\.13\.0 in .*Models do not open here"
        )
