"""Checks CUDA captures against torch.profiler and against preview. Run by scripts/gpu-check."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROBES = "libgpu-check-probes.so"


class Failed(Exception):
    """A check does not hold."""


class Skipped(Exception):
    """This machine lacks what a check needs."""


class OutOfTime(Exception):
    """The time for the whole run ended before a check did."""


def expect(condition: object, message: str) -> None:
    if not condition:
        raise Failed(message)
