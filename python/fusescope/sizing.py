"""Tells a model whose values preview can compute from one that is too large for that."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch


class TooLarge(Exception):
    """The message is a clause that says why."""


def memory_bytes() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical


@contextlib.contextmanager
def within_memory(backward: bool) -> Iterator[None]:
    """Counts weights as modules register them, which is before they are filled in and take memory."""
    # Checking the results needs room for a second set of weights, and of gradients.
    limit, seen, total = memory_bytes() // (6 if backward else 3), set(), 0

    def count(_: Any, __: str, weight: Any) -> None:
        nonlocal total
        if type(weight) is torch.nn.Parameter and weight.untyped_storage()._cdata not in seen:
            seen.add(weight.untyped_storage()._cdata)
            total += 0 if weight.is_meta else weight.nbytes
        if total > limit:
            raise TooLarge(
                f"its weights take over {limit / 1e9:.1f} GB, which is too much to compute with here"
            )

    with torch.nn.modules.module.register_module_parameter_registration_hook(count):
        try:
            yield
        except NotImplementedError as error:
            if "meta tensor" in str(error):
                raise TooLarge("its weights are on the meta device") from None
            raise
