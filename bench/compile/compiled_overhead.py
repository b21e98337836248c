"""The time that a capture adds to a call of a compiled model on the CPU, beside what torch.profiler adds."""

import statistics
import subprocess
import tempfile
import warnings
from pathlib import Path

import torch
from gpu_check import overhead
from gpu_check.session import Session
from measuring import FUSESCOPE, report
from torch import nn

ROUNDS = 3


def model() -> nn.Module:
    return nn.Sequential(*(part for _ in range(30) for part in (nn.Linear(32, 32), nn.Tanh(), nn.Sigmoid())))


def captured(session: Path, *options: str) -> float:
    words = [FUSESCOPE, "capture", f"{__file__}:model", "-o", session, "--device", "cpu", *options]
    words += ["--inputs", f"f32{overhead.SHAPE}", "--runs", str(overhead.CALLS)]
    subprocess.run([str(word) for word in words], check=True, capture_output=True)
    return overhead.mean_call(Session(session).column("SELECT duration_ns FROM call_times ORDER BY call_id"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compiled, x = torch.compile(model().eval()), torch.randn(overhead.SHAPE)
    rounds = []
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        session = Path(folder) / "compiled.fscope"
        for _ in range(ROUNDS):
            plain = overhead.python_call(compiled, x)
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]):
                profiled = overhead.python_call(compiled, x)
            rounds.append((plain, profiled, captured(session, "--every-call"), captured(session)))
    plain, profiled, every, sampled = map(statistics.median, zip(*rounds, strict=True))
    added = profiled - plain
    print(f"A compiled call of 30 layers takes {plain:.0f} µs unrecorded")
    report(
        "Recording every op adds",
        f"{every - plain:.0f} µs",
        f"torch.profiler's {added:.0f} µs",
        (every - plain) / added,
        0.35,
    )
    print(f"Sampling, the default, adds {sampled - plain:.0f} µs: {(sampled - plain) / added:.2f}")
