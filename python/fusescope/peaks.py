"""Times a large copy and matmuls, for the roofline. core/optimizer/machine/peaks.cpp does
the same.
"""

import contextlib
import functools
import time
from collections.abc import Callable

import torch

from fusescope.log import Log
from fusescope.precision import products_in

LONG_ENOUGH_SECONDS = 0.003
DTYPES = {
    "f32": torch.float32,
    "tf32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
}
Work = tuple[float, Callable[[], object]]  #: An amount, and what does it.


def rate_at_largest(
    size: int, largest: int, prepare: Callable[[int], Work], wait: Callable[[], None]
) -> float:
    """Doubles the size until the work takes long enough, or the memory runs out."""
    rate = seconds = 0.0
    with contextlib.suppress(RuntimeError):
        while seconds < LONG_ENOUGH_SECONDS and size <= largest:
            (amount, work), times = prepare(size), []
            for _ in range(4):
                wait()
                start = time.perf_counter()
                work()
                wait()
                times.append(time.perf_counter() - start)
            seconds, size = min(times), 2 * size
            rate = amount / seconds
    return rate


def measure_peaks(log: Log, device: str, dtypes: set[torch.dtype], wait: Callable[[], None]) -> None:
    def copy(size: int) -> Work:
        source, target = torch.ones(size, device=device), torch.empty(size, device=device)
        return 2 * source.nbytes, lambda: target.copy_(source)

    def multiply(dtype: torch.dtype, size: int) -> Work:
        square = torch.ones(size, size, dtype=dtype, device=device)
        return 2 * size**3, lambda: square @ square

    log.add("peaks", measure="memory", per_second=rate_at_largest(2**23, 2**28, copy, wait))
    for name, dtype in DTYPES.items():
        if device != "cpu" if name == "tf32" else dtype in {torch.float32, *dtypes}:
            with products_in("high" if name == "tf32" else "highest"):
                rate = rate_at_largest(128, 8192, functools.partial(multiply, dtype), wait)
            log.add("peaks", measure=name, per_second=rate)
