"""What the tests of --remote and --launcher share."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from command import FUSESCOPE, ScriptedWorkerTest
from host import write_script

# Like srun, it queues while the file `full` exists, and withdraws its job on SIGTERM.
SCHEDULER = """
cd "$(dirname "$0")"
echo "$1" >asked && shift
trap 'touch withdrawn; exit 1' TERM
echo 'job 7 queued and waiting for resources' >&2
while [ -e full ]; do sleep 0.05; done
exec "$@"
"""


class ElsewhereTest(ScriptedWorkerTest):
    """Every test ends with no process and no temporary file left, on either side."""

    def setUp(self):
        super().setUp()
        self.far = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.temporary = [self.far / "near-tmp"]
        self.cluster = self.far / "cluster"
        for folder in (*self.temporary, self.cluster):
            folder.mkdir()
        self.env["TMPDIR"] = str(self.temporary[0])
        write_script(self.cluster / "srun", SCHEDULER)
        self.srun = f"'{self.cluster}/srun' -G1"

    def tearDown(self):
        self.wait_for(lambda: not self.leftovers(), self.leftovers)

    def leftovers(self):
        found = [path for folder in self.temporary for path in folder.iterdir()]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(process / "cwd").startswith((str(self.far), str(self.folder.resolve()))):
                    found.append((process / "comm").read_text())
        return found + list(self.folder.glob("*.partial*"))

    def wait_for(self, condition, explain=lambda: "It never happened"):
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline:
                self.fail(explain())
            time.sleep(0.02)

    def start(self, *options):
        command = [FUSESCOPE, "capture", "model.pt", "-o", "out.fscope", *options]
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.env, stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        self.addCleanup(process.stderr.close)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status):
        """Returns what it said."""
        said = process.communicate(timeout=120)[1]
        self.assertEqual(process.returncode, status, said)
        return said

    def refused(self, words, *options, model="model.pt"):
        self.assert_refused(words, "capture", model, "-o", "out.fscope", *options, start_new_session=True)
