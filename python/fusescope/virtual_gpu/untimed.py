"""Autotuning picks by timing a GPU. Here every such choice takes its first candidate, and runs none."""

from __future__ import annotations

import functools
import sys
from typing import Any

from fusescope.virtual_gpu import driver

#: All candidates tie, so the first wins. This number is never shown or kept.
TIE = 1.0


def tell_of_autotuning() -> None:
    driver.tell(
        "Preview cannot know what autotuning would choose. It took the first candidate of each choice."
    )


def adapt_triton() -> None:
    def bench(*_: Any, **__: Any) -> list[float]:
        tell_of_autotuning()
        return [TIE] * 3

    sys.modules["triton.runtime.autotuner"].Autotuner._bench = bench


def adapt_benchmarks() -> None:
    module = sys.modules["torch._inductor.runtime.benchmarking"]
    for each in vars(module).values():
        if isinstance(each, type) and "benchmark_gpu" in vars(each):
            each.benchmark_gpu = lambda *_, **__: TIE  # type: ignore[attr-defined]


def adapt_padding() -> None:
    """Trying it would draw random numbers and take memory, only to end in a tie."""
    sys.modules["torch._inductor.config"].shape_padding = False  # type: ignore[attr-defined]


def adapt_block_sizes() -> None:
    tuner = sys.modules["torch._inductor.runtime.triton_heuristics"].CachingAutotuner
    build = tuner._precompile_worker

    def build_first(self: Any) -> None:
        """A later candidate is built only if the earlier ones need more than the GPU has."""
        candidates = list(self.configs or [None])
        for candidate in candidates:
            self.configs = self.configs and [candidate]
            try:
                return build(self)
            except Exception:
                if candidate is candidates[-1]:
                    raise

    tuner._precompile_worker = build_first
    tuner.coordinate_descent_tuning = lambda self, launcher, *_, **__: launcher


def adapt_algorithms() -> None:
    selector = sys.modules["torch._inductor.select_algorithm"].AlgorithmSelectorCache
    select = selector.__call__

    @functools.wraps(select)
    def select_first(
        self: Any, name: str, choices: list[Any], inputs: Any, layout: Any, *args: Any, **kwargs: Any
    ) -> Any:
        choices = [each for each in choices if each is not None]
        if len(choices) > 1 and layout.device.type == "cuda":
            tell_of_autotuning()
            choices = choices[:1]
        return select(self, name, choices, inputs, layout, *args, **kwargs)

    selector.__call__ = select_first
