"""Imports a TORCH_TRACE log beside tlparse, whose path is the argument."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import compile_zoo
from measuring import FUSESCOPE, best_in_turns, report

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    variables = {**os.environ, "TORCH_TRACE": str(folder / "logs")}
    subprocess.run(
        [sys.executable, compile_zoo.__file__, "resnet18", "inductor"],
        env=variables,
        check=True,
        capture_output=True,
    )
    [log] = (folder / "logs").iterdir()
    ours, theirs = best_in_turns(
        5,
        [FUSESCOPE, "import", log, "-o", folder / "log.fscope"],
        [sys.argv[1], log, "-o", folder / "pages", "--overwrite", "--no-browser"],
    )
    size = f"{log.stat().st_size / 1e6:.1f} MB"
    report(
        f"Importing ResNet-18's log of {size}",
        f"{ours.seconds:.3f} s",
        f"tlparse: {theirs.seconds:.3f} s",
        ours.seconds / theirs.seconds,
        1,
    )
