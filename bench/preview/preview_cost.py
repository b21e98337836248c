"""What preview costs on the programs of bench/programs: with values beside the same program on the CPU, and
without them at full size.

Each run starts with empty compile caches. Fusescope's own, of Triton's builds, is emptied too.
"""

import os
import sys
import tempfile
from pathlib import Path

from gpu_check import programs
from measuring import FUSESCOPE, Cost, measure, report


def cold(*command: str | Path) -> Cost:
    with tempfile.TemporaryDirectory() as caches:
        os.environ.update(XDG_CACHE_HOME=caches, TORCHINDUCTOR_CACHE_DIR=caches, **programs.LOOPBACK)
        return measure(*command)


def main(names: list[str], session: Path) -> None:
    record: list[str | Path] = [FUSESCOPE, "record", "-o", session]
    for name in [each for each in programs.PROGRAMS if each in names or not names]:
        ours = cold(*record, "--device", "preview", "--", *programs.command_of(name))
        plain = cold(*programs.command_of(name, "cpu"))
        report(name, ours, f"{plain} on the CPU", ours.seconds / plain.seconds, 2)
    if not names or "large" in names:
        llama = cold(*record, "--no-values", "--", *programs.command_of("llama_8b", "2048", "compile"))
        report("Llama 8B, seconds", llama, "30 s", llama.seconds / 30, 1)
        report("Llama 8B, memory", llama, "1,500 MB", llama.peak_bytes / 1.5e9, 1)
        rank = cold(*record, "--world-size", "64", "--", *programs.command_of("llama_70b_fsdp", "compile"))
        print(f"Llama 70B as one of 64 ranks: {rank}")


with tempfile.TemporaryDirectory() as folder:
    main(sys.argv[1:], Path(folder) / "run.fscope")
