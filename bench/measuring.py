"""What the benchmarks share. scripts/bench runs them, with this folder on the path."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
FUSESCOPE = BUILD / "bin/fusescope"
ZOO_FOLDER = BUILD / "zoo"


class Cost(NamedTuple):
    seconds: float
    #: Of the largest process in the tree.
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / 1e6:,.0f} MB"


def measure(*command: str | Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024)


def best_in_turns(tries: int, *commands: list[str | Path]) -> list[Cost]:
    """Each command's quickest try. They take turns, so that all meet the same noise."""
    rounds = [[measure(*command) for command in commands] for _ in range(tries)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def report(what: str, ours: object, baseline: object, ratio: float, at_most: float) -> None:
    verdict = "holds" if ratio <= at_most else "MISSED"
    print(f"{what}: {ours} beside {baseline}: {ratio:.3g}, at most {at_most:.3g}: {verdict}", flush=True)
