"""What a timeline must do to the GPUs as it starts and ends, without getting in the program's way."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any

import torch

LONGEST_WAIT_SECONDS = 10
POLL_SECONDS = 1e-4


@contextlib.contextmanager
def gpus_in_use() -> Iterator[list[int]]:
    """None while a CUDA graph is being captured, which a launch would go into and a wait would ruin.

    importers/profiler_checks.cpp leaves this range out of the timeline, with all that is done in it.
    """
    used = [each for each in range(torch.cuda.device_count()) if torch._C._cuda_hasPrimaryContext(each)]
    fast = getattr(getattr(torch._C, "_profiler", None), "_RecordFunctionFast", None)
    mark = fast or torch.autograd.profiler.record_function
    with mark("fusescope profiler") if used else contextlib.nullcontext():
        is_capturing = torch.cuda.current_device() in used and torch.cuda.is_current_stream_capturing()
        yield [] if is_capturing else used


def warm_up() -> None:
    """In each session CUPTI asks for its buffers at the first launch, which takes milliseconds. So that
    launch is of a kernel that does nothing, and needs no memory.
    """
    # A GPU that has failed is for the program's own next op to tell of.
    with contextlib.suppress(RuntimeError), gpus_in_use() as gpus:
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda._sleep(0)


def await_work() -> None:
    """The profiler keeps only kernels that have ended, so it synchronizes. But it takes only the current GPU,
    and all of that one's streams, where a receive that a pipeline posted early may wait for this very thread
    to go on. This waits for the streams that compute, on each GPU, and not for ever.
    """
    until = time.monotonic() + LONGEST_WAIT_SECONDS
    with contextlib.suppress(RuntimeError), gpus_in_use() as gpus:
        for gpu in gpus:
            for stream in (torch.cuda.current_stream(gpu), torch.cuda.default_stream(gpu)):
                while not stream.query() and time.monotonic() < until:
                    time.sleep(POLL_SECONDS)


def stop(profiler: Any, may_detach: bool) -> None:
    """With TEARDOWN_CUPTI=1 Kineto detaches CUPTI after a session, which gives later calls their full speed
    back. It does that in the background, and a session that starts meanwhile loses its kernels or hangs.
    """
    for name in ("use_device", "use_cuda"):  # By these it decides to synchronize.
        if getattr(profiler.profiler, name, None):
            setattr(profiler.profiler, name, None)
    with staying_attached() if not may_detach else contextlib.nullcontext():
        profiler.stop()


@contextlib.contextmanager
def staying_attached() -> Iterator[None]:
    is_asked = os.environ.get("TEARDOWN_CUPTI") == "1"
    try:
        if is_asked:
            os.environ["TEARDOWN_CUPTI"] = "0"
        yield
    finally:
        if is_asked:
            os.environ["TEARDOWN_CUPTI"] = "1"
