"""What a timeline must do to the GPUs as it starts and ends, without getting in the program's way."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator

import torch

from fusescope.faults import ignoring

LONGEST_WAIT_SECONDS = 10
POLL_SECONDS = 1e-4


def is_capturing() -> bool:
    """Asking would give the process a context on a GPU where it has none."""
    if not torch.cuda.is_initialized() or not torch._C._cuda_hasPrimaryContext(torch.cuda.current_device()):
        return False
    return torch.cuda.is_current_stream_capturing()


@contextlib.contextmanager
def gpus_in_use() -> Iterator[list[int]]:
    """None while a CUDA graph is being captured, which a launch would go into and a wait would ruin.

    importers/profiler_checks.cpp leaves this range out of the timeline, with all that is done in it.
    """
    used = [each for each in range(torch.cuda.device_count()) if torch._C._cuda_hasPrimaryContext(each)]
    fast = getattr(getattr(torch._C, "_profiler", None), "_RecordFunctionFast", None)
    mark = fast or torch.autograd.profiler.record_function
    with mark("fusescope profiler") if used else contextlib.nullcontext():
        yield [] if is_capturing() else used


def warm_up() -> None:
    """In each session CUPTI asks for its buffers at the first launch, which takes milliseconds. So that
    launch is of a kernel that does nothing, and needs no memory.
    """
    # A GPU that has failed is for the program's own next op to tell of.
    with ignoring(RuntimeError), gpus_in_use() as gpus:
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda._sleep(0)


def await_work() -> None:
    """The profiler keeps only kernels that have ended, so it synchronizes. But it takes only the current GPU,
    and all of that one's streams, where a receive that a pipeline posted early may wait for this very thread
    to go on. This waits for the streams that compute, on each GPU, and not for ever.
    """
    until = time.monotonic() + LONGEST_WAIT_SECONDS
    with ignoring(RuntimeError), gpus_in_use() as gpus:
        for gpu in gpus:
            for stream in (torch.cuda.current_stream(gpu), torch.cuda.default_stream(gpu)):
                while not stream.query() and time.monotonic() < until:
                    time.sleep(POLL_SECONDS)


@contextlib.contextmanager
def staying_attached(is_wanted: bool = True) -> Iterator[None]:
    """With TEARDOWN_CUPTI=1 Kineto detaches CUPTI after a session, which gives later steps their full speed
    back. It does that in the background, and a session that starts meanwhile loses its kernels or hangs.
    """
    is_asked = is_wanted and os.environ.get("TEARDOWN_CUPTI") == "1"
    try:
        if is_asked:
            os.environ["TEARDOWN_CUPTI"] = "0"
        yield
    finally:
        if is_asked:
            os.environ["TEARDOWN_CUPTI"] = "1"
