"""Where two runs of the same Python part, when they have no graph in common."""

import collections
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from fusescope.checks.modes import Mode, tensors_in

NOT_THE_MODELS = (
    str(Path(__file__).parents[1]),
    str(Path(torch.__file__).parent),
    "<",
    str(Path(collections.__file__).parents[1] / "contextlib"),
)
#: A file, a line and a function.
Frame = tuple[str, int, str]


def frame_of(frame: Any) -> Frame:
    return frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name


def models_frame() -> Frame | None:
    """The innermost on this thread's stack."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(NOT_THE_MODELS):
        frame = frame.f_back
    return frame_of(frame) if frame else None


def print_of(tensor: Any) -> tuple[int, float]:
    values = tensor.detach().to_dense().abs() if tensor.dtype != torch.bool else tensor
    return tensor.numel(), float(values.double().nan_to_num(0, 0, 0).sum())


class Trail(Mode):
    """A fingerprint of each tensor that an op gives, with its line."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[tuple[int, float], Frame | None]] = []
        self.sums: dict[int, list[float]] = collections.defaultdict(list)

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        for each in tensors_in(result) if "empty" not in op.name() else ():
            self.marks.append((mark := print_of(each), models_frame()))
            self.sums[mark[0]].append(mark[1])
        return result

    def holds(self, mark: tuple[int, float]) -> bool:
        return any(math.isclose(mark[1], each, rel_tol=1e-5) for each in self.sums[mark[0]])

    def first_stranger_to(self, other: "Trail") -> Frame | None:
        return next((frame for mark, frame in self.marks if frame and not other.holds(mark)), None)


def lines_run(call: Callable[[], Any]) -> list[Frame]:
    lines: list[Frame] = []

    def hear(frame: Any, event: str, _: Any) -> Any:
        if event == "line":
            lines.append(frame_of(frame))
        return None if frame.f_code.co_filename.startswith(NOT_THE_MODELS) else hear

    outer = sys.gettrace()
    sys.settrace(hear)
    try:
        call()
    finally:
        sys.settrace(outer)
    return lines


def branch_between(first: list[Frame], second: list[Frame]) -> Frame | None:
    """The last line that two runs share before they go different ways."""
    parted = next((at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), None)
    if parted is None and len(first) != len(second):
        parted = min(len(first), len(second))
    return first[parted - 1] if parted else None
