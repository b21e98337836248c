"""The time that recording adds to a call of a small dispatch-bound model, beside what torch.profiler adds."""

import json
import statistics
import subprocess
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gpu_check.session import Session

SHAPE = [4, 32]
#: Of a linear layer and two activations each, which makes 360 nodes.
LAYERS = 120
CALLS = 220
WARM_UP = 20
ROUNDS = 5
NODES_TARGET = 1 / 5
OPS_TARGET = 1 / 2


@dataclass(frozen=True)
class Times:
    """Of one call, in microseconds."""

    unrecorded: float
    nodes: float
    ops: float
    ops_in_every_call: float
    python: float
    profiler: float

    def share(self, recorded: float) -> float:
        return (recorded - self.unrecorded) / (self.profiler - self.python)

    def hold(self) -> bool:
        return self.share(self.nodes) <= NODES_TARGET and self.share(self.ops) <= OPS_TARGET

    def __str__(self) -> str:
        return (
            f"torch.profiler adds {self.profiler - self.python:.1f} µs to {self.python:.1f}; "
            f"to {self.unrecorded:.1f} µs, "
            f"nodes add {self.nodes - self.unrecorded:.1f} ({self.share(self.nodes):.2f} of that) "
            f"and nested ops {self.ops - self.unrecorded:.1f} ({self.share(self.ops):.2f})"
        )


def small_model(layers: int) -> Any:
    parts = [part for _ in range(6) for part in (nn.Linear(32, 32), nn.Tanh(), nn.Sigmoid())]
    return torch.jit.script(nn.Sequential(*parts * (layers // 6)).eval())


def mean_call(times_ns: list[int]) -> float:
    """Over all of a run's calls past warm-up, in microseconds."""
    return statistics.mean(times_ns[WARM_UP:]) / 1e3


def python_call(model: Any, x: Any) -> float:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter_ns()
        model(x)
        if x.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter_ns() - start)
    return mean_call(times)


def one_round(fusescope: Path, path: Path, device: str) -> Times:
    session = path.with_suffix(".fscope")

    def run(command: str, *options: str) -> None:
        words: list[Any] = [fusescope, command, path, "-o", session, "--device", device, *options]
        subprocess.run([*words, "--inputs", f"f32{SHAPE}"], check=True, capture_output=True)

    def recorded(*options: str) -> float:
        run("capture", "--no-verify", "--runs", str(CALLS), *options)
        return mean_call(Session(session).column("SELECT duration_ns FROM call_times ORDER BY call_id"))

    run("compare", "--variants", "default")
    [rounds] = Session(session).column("SELECT rounds_ns FROM measurements WHERE run = 2")
    unrecorded = statistics.mean(json.loads(rounds)) / 1e3
    ours = recorded("--nodes-only"), recorded(), recorded("--every-call")

    model, x = torch.jit.load(path, map_location=device), torch.randn(SHAPE, device=device)
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.no_grad():
        python = python_call(model, x)
        with torch.profiler.profile(activities=activities[: 2 if x.is_cuda else 1]):
            return Times(unrecorded, *ours, python, python_call(model, x))


def model_path(folder: Path) -> Path:
    return folder / "dispatch_bound.pt"


def measure(fusescope: Path, folder: Path, device: str, layers: int = LAYERS, rounds: int = ROUNDS) -> Times:
    """Each time is the median of several rounds. The unrecorded one is that of `fusescope compare`."""
    path = model_path(folder)
    small_model(layers).save(str(path))
    measured = [astuple(one_round(fusescope, path, device)) for _ in range(rounds)]
    return Times(*map(statistics.median, zip(*measured, strict=True)))
