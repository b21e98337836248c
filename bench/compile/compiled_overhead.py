"""The time that a capture adds to a call of a compiled model on the CPU, beside what torch.profiler adds."""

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
IN_A_ROW = 100


def model() -> nn.Module:
    return nn.Sequential(*(part for _ in range(30) for part in (nn.Linear(32, 32), nn.Tanh(), nn.Sigmoid())))


def captured(session: Path) -> float:
    words = [FUSESCOPE, "capture", f"{__file__}:model", "-o", session, "--device", "cpu", "--no-verify"]
    words += ["--inputs", f"f32{overhead.SHAPE}", "--runs", str(5 * overhead.CALLS)]
    subprocess.run([str(word) for word in words], check=True, capture_output=True)
    return overhead.quietest(
        Session(session).column("SELECT duration_ns FROM call_times ORDER BY call_id"), IN_A_ROW
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compiled, x = torch.compile(model().eval()), torch.randn(overhead.SHAPE)
    rounds = []
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for _ in range(ROUNDS):
            plain = min(overhead.python_call(compiled, x, IN_A_ROW) for _ in range(5))
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]):
                profiled = min(overhead.python_call(compiled, x, IN_A_ROW) for _ in range(5))
            rounds.append((plain, profiled, captured(Path(folder) / "compiled.fscope")))
    plain, profiled, ours = map(min, zip(*rounds, strict=True))
    print(f"A compiled call of 30 layers takes {plain:.0f} µs unrecorded")
    share = (ours - plain) / (profiled - plain)
    report(
        "Capture adds", f"{ours - plain:.0f} µs", f"torch.profiler's {profiled - plain:.0f} µs", share, 0.3
    )
