"""The time that recording adds to a call on the CPU. scripts/gpu-check measures the same on a GPU."""

import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from gpu_check import overhead
from measuring import BUILD, FUSESCOPE, best_in_turns, report

PROFILED = f"""
import contextlib, os, sys, torch
model, x = torch.jit.load(sys.argv[1]), torch.randn({overhead.SHAPE})
with torch.no_grad(), torch.profiler.profile() if sys.argv[3:] else contextlib.nullcontext() as profiler:
    for _ in range(int(sys.argv[2])):
        model(x)
if profiler:
    profiler.export_chrome_trace(sys.argv[3])
os._exit(0)
"""


def run(layers: int, folder: Path) -> None:
    times = overhead.measure(FUSESCOPE, folder, "cpu", layers)
    added = times.profiler - times.python
    print(f"A call of {3 * layers} nodes takes {times.unrecorded:.0f} µs unrecorded")
    every = times.ops_in_every_call
    ours = f"{every - times.unrecorded:.0f} µs"
    report("Recording every op adds", ours, f"torch.profiler's {added:.0f} µs", times.share(every), 0.35)
    for what, recorded in [("Sampling, the default,", times.ops), ("Sampling nodes alone", times.nodes)]:
        print(f"{what} adds {recorded - times.unrecorded:.0f} µs: {times.share(recorded):.2f}")
    floor = [BUILD / "bin/empty_callbacks", overhead.model_path(folder), *map(str, overhead.SHAPE)]
    without, with_them = map(float, subprocess.check_output([str(word) for word in floor]).split())
    least = with_them - without
    print(f"Callbacks that only read the clock add {least:.0f} µs: {least / added:.2f}")

    model, x = torch.jit.load(overhead.model_path(folder)), torch.randn(overhead.SHAPE)
    same_work = statistics.median(added_with_memory(model, x) for _ in range(overhead.ROUNDS))
    share = (every - times.unrecorded) / same_work
    print(f"With profile_memory=True, the same work, it adds {same_work:.0f} µs: {share:.2f}")


def added_with_memory(model: Any, x: torch.Tensor) -> float:
    with torch.no_grad():
        plain = overhead.python_call(model, x)
        with torch.profiler.profile(profile_memory=True):
            return overhead.python_call(model, x) - plain


def whole_runs(folder: Path) -> None:
    """From the start of a process to a saved file, which includes all that either puts off until later."""
    model, calls = overhead.model_path(folder), str(overhead.CALLS)
    capture: list[str | Path] = [
        FUSESCOPE,
        "capture",
        model,
        "-o",
        folder / "whole.fscope",
        "--device",
        "cpu",
    ]
    capture += ["--inputs", f"f32{overhead.SHAPE}", "--runs", calls, "--every-call", "--no-verify"]
    python: list[str | Path] = [sys.executable, "-c", PROFILED, model, calls]
    ours, our_plain, theirs, their_plain = best_in_turns(
        3,
        capture,
        [BUILD / "bin/plain_libtorch", model, calls, "plain", "cpu", *map(str, overhead.SHAPE)],
        [*python, folder / "whole.json"],
        python,
    )
    added, baseline = ours.seconds - our_plain.seconds, theirs.seconds - their_plain.seconds
    report(
        "To a saved file, it adds",
        f"{added:.2f} s",
        f"torch.profiler's {baseline:.2f} s",
        added / baseline,
        0.35,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        run(overhead.LAYERS, Path(name))
        whole_runs(Path(name))
        run(6, Path(name))
