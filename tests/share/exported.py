"""What the tests of exports have in common."""

import os
import subprocess
import sys
import zipfile

from capture.captured import SESSION, CaptureTest


def unpacked(path):
    """The bytes of a file by its name, and those of its entries if it is a zip."""
    files = {path.name: path.read_bytes()}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as bundle:
            files.update({name: bundle.read(name) for name in bundle.namelist()})
    return files


class ExportTest(CaptureTest):
    def export(self, kind, name, *options, session=SESSION):
        self.fusescope("export", session, "--format", kind, "-o", name, *options)
        return self.folder / name

    def unzip(self, bundle):
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(self.folder / bundle.stem)
        return self.folder / bundle.stem

    def python(self, script, *arguments, status):
        """Runs a reproducer with no GPU, and with nothing of this project's on its path."""
        env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-I", script, *arguments]
        result = subprocess.run(command, cwd="/", env=env, capture_output=True, text=True, timeout=300)
        self.assertEqual((result.returncode, result.stderr), (status, ""), result.stdout)
        return result.stdout
