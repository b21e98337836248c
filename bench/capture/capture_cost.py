"""What a capture costs in time, memory and disk, and how soon its session is in a window."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_check.session import Session
from measuring import BUILD, FUSESCOPE, ZOO_FOLDER, best_in_turns, report

IMAGE = [1, 3, 224, 224]
TRIES = 5
SCRATCH = tempfile.TemporaryDirectory()
VIRTUAL_GPU = json.loads(subprocess.check_output([FUSESCOPE, "preview-environment", SCRATCH.name]))


def capture(name: str, shape: list[int], calls: int, session: Path, *more: str) -> list[str | Path]:
    options = ["--runs", str(calls), "--device", "preview", "--inputs", f"f32{shape}", *more]
    return [FUSESCOPE, "capture", ZOO_FOLDER / f"{name}.pt", "-o", session, *options]


def plain(name: str, shape: list[int], how: str = "plain") -> list[str | Path]:
    """On the virtual GPU too, so that it runs the same passes and kernels."""
    settings = [f"{key}={value}" for key, value in VIRTUAL_GPU.items()]
    model = ZOO_FOLDER / f"{name}.pt"
    return ["env", *settings, BUILD / "bin/plain_libtorch", model, "3", how, "cuda", *map(str, shape)]


def megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"


def three_calls(name: str) -> None:
    session = ZOO_FOLDER / f"{name}.fscope"
    ours, theirs = best_in_turns(TRIES, capture(name, IMAGE, 3, session), plain(name, IMAGE, "checked"))
    report(f"Capturing {name}", ours, f"a check by hand: {theirs}", ours.seconds / theirs.seconds, 1.1)
    ours, theirs = best_in_turns(TRIES, capture(name, IMAGE, 3, session, "--no-verify"), plain(name, IMAGE))
    report("With --no-verify", ours, f"plain LibTorch's {theirs}", ours.seconds / theirs.seconds, 1.1)
    [reading_ns] = Session(session).column("SELECT sum(recording_ns) FROM calls")
    print(f"Reading the graph after each pass takes {reading_ns / 1e9 / theirs.seconds:.2f} of the plain run")

    logging = {**os.environ, "PYTORCH_JIT_LOG_LEVEL": ">>profiling_graph_executor_impl"}
    log = len(subprocess.run(plain(name, IMAGE), env=logging, capture_output=True, check=True).stderr)
    size = session.stat().st_size
    report("Its session", megabytes(size), f"the JIT log's {megabytes(log)}", size / log, 1 / 10)


def large_weights() -> None:
    name, shape = "gigabyte", [8, 4096]
    ours, theirs = best_in_turns(
        TRIES, capture(name, shape, 3, ZOO_FOLDER / f"{name}.fscope"), plain(name, shape, "checked")
    )
    print(f"Capturing a 1 GB model: {ours} beside a check by hand: {theirs}", flush=True)


def first_window() -> None:
    window: list[str | Path] = [
        FUSESCOPE,
        ZOO_FOLDER / "resnet50.fscope",
        "--screenshot",
        ZOO_FOLDER / "resnet50.png",
    ]
    ours, theirs = best_in_turns(TRIES, window, [sys.executable, "-c", "import torch"])
    report(
        "A picture of resnet50's window", ours, f"`import torch`'s {theirs}", ours.seconds / theirs.seconds, 1
    )


def ten_times_the_calls() -> None:
    """Small inputs and many calls, so that loading and optimizing do not hide the growth."""
    counts = (1000, 100)
    sessions = [ZOO_FOLDER / f"calls_{calls}.fscope" for calls in counts]
    commands = [capture("mobilenet_v3", [1, 3, 32, 32], *each) for each in zip(counts, sessions, strict=True)]
    many, few = best_in_turns(1, *commands)
    report("1,000 calls", many, f"100 calls' {few}", many.seconds / few.seconds, 11)
    large, small = (session.stat().st_size for session in sessions)
    report("Their session", megabytes(large), megabytes(small), large / small, 11)
    for session in sessions:
        session.unlink()


if __name__ == "__main__":
    three_calls("resnet50")
    three_calls("densenet121")
    large_weights()
    first_window()
    ten_times_the_calls()
