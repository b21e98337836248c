"""What `fusescope record` adds to each step of a long run, beside torch.profiler; and what 100,000 steps
take.

The step is tiny, since what is added to it does not depend on its length and would vanish in a long one's
noise.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import FUSESCOPE, report

STEPS, BLOCK, ROUNDS = 100_000, 200, 3
LONG_STEP_US = 1000


def run_steps(frontend: str, is_profiled: bool) -> dict[str, float]:
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh()).eval()
    step: Any = torch.jit.script(model) if frontend == "script" else torch.compile(model)
    x, peaks = torch.ones(2, 8), []
    # The profiler keeps every event in memory, so it gets fewer steps.
    steps = STEPS // 10 if is_profiled else STEPS
    with torch.no_grad():
        step(x)
        start = time.perf_counter()
        with torch.profiler.profile() if is_profiled else contextlib.nullcontext():
            for _ in range(steps // BLOCK):
                for _ in range(BLOCK):
                    step(x)
                peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
        mean_us = (time.perf_counter() - start) / steps * 1e6
    return {"us": mean_us, "growth_mb": peaks[-1] - peaks[len(peaks) // 10]}


def compare(frontend: str, session: Path) -> None:
    program = [sys.executable, __file__, frontend]
    commands: list[list[Any]] = [
        program,
        [FUSESCOPE, "record", "-o", session, "--", *program],
        [*program, "profiled"],
    ]
    # The runs take turns, so that all meet the same noise.
    rounds = [
        [json.loads(subprocess.check_output(each, stderr=subprocess.DEVNULL)) for each in commands]
        for _ in range(ROUNDS)
    ]
    plain, ours, theirs = (
        sorted(runs, key=lambda run: run["us"])[ROUNDS // 2] for runs in zip(*rounds, strict=True)
    )
    added = ours["us"] - plain["us"]
    baseline = f"a 1 ms step (torch.profiler adds {theirs['us'] - plain['us']:.1f} µs)"
    report(f"{frontend}, added to a step", f"{added:.1f} µs", baseline, added / LONG_STEP_US, 0.02)
    print(
        f"  {STEPS:,} steps: {session.stat().st_size / 1e6:.1f} MB; "
        f"memory grew {ours['growth_mb']:.1f} MB after the first tenth"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(run_steps(sys.argv[1], "profiled" in sys.argv)))
    else:
        os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"  # Finding that out would take longer than the steps.
        with tempfile.TemporaryDirectory() as scratch:
            for name in ("compile", "script"):
                compare(name, Path(scratch) / "steps.fscope")
