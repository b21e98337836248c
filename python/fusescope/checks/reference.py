"""Eager PyTorch's results of one call, which others are judged against."""

import contextlib
import dataclasses
import functools
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fusescope.checks.differences import as_doubles, coarsest
from fusescope.checks.modes import InFloat64, Jitter, Observer, tensors_in
from fusescope.checks.results import Difference, Results, differences

JITTERED_RUNS = 4
#: Makes the call under these modes, and leaves everything as it was.
Run = Callable[[list[Any]], Results]


@contextlib.contextmanager
def under(modes: list[Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for mode in modes:
            stack.enter_context(mode)
        yield


def seed_everything(seed: int) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


@dataclasses.dataclass
class Verdict:
    difference: Difference | None = None
    doubts: list[str] = dataclasses.field(default_factory=list)  #: Sentences on what could not be judged.
    is_proven: bool = True  #: A wrong result would have shown.

    def in_words(self) -> str:
        return f"{self.difference.name}: {self.difference.judgement.words}" if self.difference else ""


class Reference:
    def __init__(self, run: Run, has_gpu: bool, other: str = "eager") -> None:
        self.run, self.other, seen = run, other, Observer(has_gpu)
        try:
            self.results = run([seen])
        except Exception:  # Not every op can be watched. If this raises too, the fault is the model's.
            self.results = run([])
        self.has_drawn = seen.has_drawn
        self.precision = coarsest(
            [seen.precision, *(each.dtype for each in tensors_in(self.results.outputs))]
        )

    @functools.cached_property
    def exact(self) -> Results | None:
        try:
            return self.run([InFloat64()])
        except Exception:
            return None

    @functools.cached_property
    def jittered(self) -> list[dict[str, Any]]:
        try:
            return [self.run([Jitter(seed)]).all() for seed in range(JITTERED_RUNS)]
        except Exception:
            return []

    def is_magnified(self, found: Difference, actual: Results) -> bool:
        """Whether the last bits of earlier ops move each wrong element as far, as they do at a threshold."""
        if (wrong := found.judgement.wrong) is None:
            return False
        wanted = self.results.all()[found.name]
        gap = (as_doubles(actual.all()[found.name]) - as_doubles(wanted)).abs()
        moved = torch.zeros_like(gap)
        for other in (each.get(found.name) for each in self.jittered if gap[wrong].isfinite().all()):
            if other is not None and other.shape == wanted.shape:
                moved = moved.maximum((as_doubles(other) - as_doubles(wanted)).abs().nan_to_num(0, 0))
        return bool((moved * 2 >= gap)[wrong].all())

    def judge(self, actual: Results) -> Verdict:
        verdict = Verdict()
        for found in differences(actual, self.results, self.precision, lambda: self.exact, self.other):
            if found.judgement.words and not self.is_magnified(found, actual):
                return Verdict(found)
            if not verdict.doubts:
                verdict.doubts.append(
                    f"Rounding alone moves {found.name} as far as the two differ, as at a threshold or in "
                    "a sum "
                    "that cancels, so it could not be checked."
                )
            verdict.is_proven &= found.is_gradient
        verdict.is_proven &= not self.results.blankness()
        return verdict
