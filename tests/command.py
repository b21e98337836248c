"""Runs the built `fusescope` from a test."""

import importlib.metadata
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import unittest
import zipfile
from contextlib import closing
from pathlib import Path

SOURCE = Path(os.environ.get("FUSESCOPE_SOURCE_DIR", Path(__file__).resolve().parent.parent))
BUILD = Path(os.environ.get("FUSESCOPE_BUILD_DIR", SOURCE / "build"))
FUSESCOPE = BUILD / "bin/fusescope"
IS_2_11 = any(each.version.startswith("2.11.") for each in importlib.metadata.distributions(name="torch"))
#: Whether a real run has these findings depends on how busy the machine is.
TIMED = {"guard-overhead", "slow-warmup", "little-to-fuse", "dispatch-bound", "exposed-communication"}


def untimed(findings):
    return [each for each in findings if each["code"] not in TIMED]


class CommandTest(unittest.TestCase):
    """Each test runs in a folder of its own, with no display."""

    maxDiff = None
    #: A command that `fusescope` is started through.
    wrapper = ()

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
        self.env = {name: value for name, value in os.environ.items() if name not in hidden}

    def fusescope(self, *arguments, status=0, timeout=300, **options):
        command = [*self.wrapper, FUSESCOPE, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=timeout, **options
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def report(self, *arguments):
        return json.loads(self.fusescope("report", "--json", *arguments).stdout)

    def assert_refused(self, words, *arguments, **options):
        """Status 2, these words on standard error, and the folder as it was."""
        before = self.contents()
        result = self.fusescope(*arguments, status=2, **options)
        self.assertIn(words, result.stderr)
        self.assertEqual(result.stdout, "")
        self.assertEqual(self.contents(), before)

    def contents(self):
        files = [path for path in self.folder.iterdir() if path.name not in ("requests.log", "pids")]
        return {path.name: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}

    def query(self, session, sql):
        with closing(sqlite3.connect(self.folder / session)) as database:
            return database.execute(sql).fetchall()


class ScriptedWorkerTest(CommandTest):
    """Captures go to cli/scripted_worker.cpp, and its stand-ins for a model and for PyTorch."""

    def setUp(self):
        super().setUp()
        with zipfile.ZipFile(self.folder / "model.pt", "w") as model:
            model.writestr("model/code/__torch__.py", "")
        self.site = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for folder in ("torch/lib", "nvidia/cu13/lib"):
            (self.site / folder).mkdir(parents=True)
        build_info = (BUILD / "generated/build_info.h").read_text()
        self.built_for = re.search(r'(?s)torchDescription = R"torch\((.*?)\)torch"', build_info)[1]
        (self.site / "torch/version.py").write_text(self.built_for or "__version__ = '2.7.0'\n")
        self.env["FUSESCOPE_TORCH_DIR"] = str(self.site / "torch")
        self.env["FUSESCOPE_WORKER"] = str(BUILD / "tests/bin/scripted_worker")

    def capture(self, *options, status=0):
        return self.fusescope("capture", "model.pt", "-o", "out.fscope", *options, status=status)


PACKAGE = BUILD / "share/fusescope/python"
# Asking the compiler which vector instructions work takes longer than most of these tests.
FOR_INDUCTOR = {
    "TORCHINDUCTOR_VEC_ISA_OK": "1",
    "XDG_CACHE_HOME": str(BUILD / "tests/cache"),
    "TORCHINDUCTOR_CACHE_DIR": str(BUILD / "tests/cache/inductor"),
}


class CompileTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.env.update(FOR_INDUCTOR)

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip())

    def python(self, *arguments, status=0):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def codes(self, *arguments):
        return [finding["code"] for finding in untimed(self.report(*arguments)["findings"])]
