"""scripts/setup in an empty checkout, with stand-ins for the package managers."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import SOURCE

TOOLS = {
    "dpkg-query": '[[ ${!#} != libc6:* ]] || exec echo "${GLIBC:-2.36}"; '
    'grep -qswF -- "${!#}" log && echo installed',
    "apt-get": 'echo "apt-get $*" >>"${0%/*}/../log"; [[ $1 != download ]] || touch "${!#}_1.deb"',
    "dpkg-deb": 'mkdir "$3"',
    "sudo": '[[ $1 == -v ]] || "$@"',
    "micromamba": 'echo "micromamba $*" >>log; mkdir -p "$5/bin" && cp tools/python3 "$5/bin/python"',
    "python3": "mkdir -p .venv/bin && cp tools/venv-python .venv/bin/python",
    "venv-python": """[[ $3 == install ]] || exit 0
        echo "pip ${*:5}" >>log
        for pin in "${@:5}"; do
            name=${pin//-/_}
            mkdir -p ".venv/lib/python3/site-packages/${name/==/-}.dist-info"
        done""",
}


@unittest.skipUnless("\nID=debian\n" in "\n" + Path("/etc/os-release").read_text(), "installs only on Debian")
class Setup(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" a checkout")))
        for folder in ("scripts", "tools"):
            (self.root / folder).mkdir()
        shutil.copy(SOURCE / "scripts/setup", self.root / "scripts")
        (self.root / "log").touch()
        for name, body in TOOLS.items():
            (self.root / "tools" / name).write_text(f"#!/bin/bash\n{body}\n")
            (self.root / "tools" / name).chmod(0o755)

    def set_up(self, *arguments, status=0, **variables):
        """What it said, and what it had installed."""
        env = {"PATH": f"{self.root}/tools:{os.defpath}", **variables}
        before = (self.root / "log").read_text()
        result = subprocess.run(
            [self.root / "scripts/setup", *arguments], env=env, capture_output=True, text=True
        )
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        return result.stderr, (self.root / "log").read_text().removeprefix(before)

    def test_says_what_it_installs_and_skips_what_is_done(self):
        for text in self.set_up():
            self.assertIn("qt6-base-dev", text)
            self.assertIn("torch==2.11.0", text)
        self.assertEqual(self.set_up(), ("", ""))
        _, installed = self.set_up("--lint")
        self.assertRegex(installed, r"(?s)clang-tidy.*pip ruff")
        self.assertNotRegex(installed, "qt6|torch")

    def test_what_only_tests_need_is_installed_for_them(self):
        self.assertNotRegex(self.set_up()[1], "chromium|ssh")
        installed = self.set_up("--test")[1]
        self.assertRegex(installed, r"install .*chromium")
        # Installed, it would write under /etc and start a service.
        self.assertNotRegex(installed, r"install .*openssh-server")
        self.assertRegex(installed, r"download .*openssh-server")
        self.assertEqual(self.set_up("--test"), ("", ""))

    def test_uses_a_named_python(self):
        self.assertNotIn("pip", self.set_up(FUSESCOPE_PYTHON="true")[1])
        self.assertIn("has no torch", self.set_up(status=2, FUSESCOPE_PYTHON="false")[0])

    def test_smaller_builds_need_less(self):
        self.assertNotRegex(
            self.set_up(FUSESCOPE_GUI="OFF", FUSESCOPE_CAPTURE="OFF")[1], "qt6|graphviz|torch"
        )

    def test_an_older_system_gets_its_packages_from_conda_forge(self):
        installed = self.set_up(GLIBC="2.35")[1]
        self.assertRegex(installed, r"(?s)^micromamba create .*conda-forge .*qt6-main.*pip torch")
        self.assertNotIn("apt-get", installed)
        self.assertEqual(self.set_up(GLIBC="2.35"), ("", ""))
        shutil.rmtree(self.root / ".tools")
        (self.root / "tools/micromamba").unlink()
        self.assertIn("Put micromamba, mamba or conda on the PATH", self.set_up(status=2, GLIBC="2.35")[0])
