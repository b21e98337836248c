"""The one torch.profiler that Fusescope runs at a time, which gives way to the program's own."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import tempfile
import threading
import warnings
from pathlib import Path
from typing import Any

import torch

from fusescope import gpu_profiling
from fusescope.open_ranges import OpenRanges

LONGEST_LINGER_SECONDS = 2
LONGEST_WAIT_SECONDS = 10
KINETOS_LINE = re.compile(rb"[A-Z]+:[\d-]+ [\d:]+ \d+:\d+ \w+\.cpp:|ERROR: External init callback")


@contextlib.contextmanager
def without_kinetos_lines() -> Any:
    """Kineto heeds KINETO_LOG_LEVEL only from PyTorch 2.1 on, and not for all that it prints off the main
    thread.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and "KINETO_LOG_LEVEL" in os.environ and torch.__version__ >= "2.1":
        yield
        return
    saved = os.dup(2)
    with tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            printed.seek(0)  # The program's other threads may have printed meanwhile.
            os.write(2, b"".join(line for line in printed if not KINETOS_LINE.match(line)))


def is_in_backward_pass() -> bool:
    """After each of its functions, autograd puts the thread's profiler back as it was. So one that is
    started or stopped in there is left half on, and no other can start.
    """
    if hasattr(torch._C, "_current_graph_task_id"):
        return torch._C._current_graph_task_id() != -1
    with contextlib.suppress(RuntimeError):  # Before PyTorch 2.0 only this tells, by raising outside one.
        torch.autograd.Variable._execution_engine.queue_callback(lambda: None)
        return True
    return False


class Timeline:
    def __init__(self) -> None:
        self.thread = 0  #: The one that it runs on, or 0.
        self.is_in_call = False
        self.is_last = False  #: No timeline is expected to follow it.
        self.on_change: list[Any] = []  #: Each is told whether it is running.
        self._ranges: OpenRanges | None = None
        self._path = Path()
        self._profiler: Any = None
        self._is_ours = self.is_theirs = self._with_gpu = False
        self._free = threading.Lock()
        self._timer: threading.Timer | None = None
        self._expire = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self._stop_if_idle)
        for name in ("_prepare_profiler", "_enable_profiler", "_disable_profiler"):
            original = getattr(torch.autograd.profiler, name)
            setattr(
                torch.autograd.profiler,
                name,
                functools.partial(self._give_way, original, name != "_disable_profiler"),
            )

    def guard_ranges(self) -> None:
        """For a program that is not ours, whose calls may be anywhere."""
        self._ranges = self._ranges or OpenRanges()

    def _give_way(self, original: Any, is_starting: bool, *args: Any, **kwargs: Any) -> Any:
        if not (self._is_ours and self.thread == threading.get_ident()):
            self.is_theirs, self.is_last = is_starting, False
            self.stop()
            if self._free.acquire(timeout=LONGEST_WAIT_SECONDS):  # Only its own thread can stop it.
                self._free.release()
        if self._ranges:
            self._ranges.hear(is_starting)
        # As a session starts, Kineto would catch up on the detaching that the last one did without.
        with gpu_profiling.staying_attached() if is_starting else contextlib.nullcontext():
            return original(*args, **kwargs)

    @contextlib.contextmanager
    def _ours(self) -> Any:
        self._is_ours = True
        try:
            with warnings.catch_warnings(), without_kinetos_lines():
                warnings.simplefilter("ignore")
                yield
        finally:
            self._is_ours = False

    def start(self, path: Path, with_gpu: bool) -> None:
        """Does nothing while any profiler runs."""
        if self.is_theirs or torch.autograd._profiler_enabled() or is_in_backward_pass():
            return
        if not self._free.acquire(blocking=False):
            return
        activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
        self.thread, self._path, self.is_in_call = threading.get_ident(), path, True
        self._with_gpu, self.is_last = with_gpu, False
        self._profiler = torch.profiler.profile(activities=activities[: 1 + with_gpu])
        with self._ours():
            self._profiler.start()
        if with_gpu:
            gpu_profiling.warm_up()
        for tell in self.on_change:
            tell(True)

    def stop(self) -> None:
        if self.thread != threading.get_ident() or is_in_backward_pass():
            return
        try:
            if self._timer:
                self._timer.cancel()
            for tell in self.on_change:
                tell(False)
            if self._with_gpu:
                gpu_profiling.await_work()
            with self._ours():
                with self._ranges.none_open(self._path) if self._ranges else contextlib.nullcontext():
                    gpu_profiling.stop(self._profiler, self.is_last)
                self._profiler.export_chrome_trace(str(self._path))
        finally:
            self.thread, self._profiler = 0, None
            self._free.release()

    def linger(self) -> None:
        """Goes on until the next call, for the eager code in between, but not for ever.

        Only the main thread can be made to stop it later, by a pending call between two bytecodes.
        """
        if self.thread != threading.get_ident():
            return
        self.is_in_call = False
        if threading.current_thread() is not threading.main_thread():
            return self.stop()
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(
            LONGEST_LINGER_SECONDS, ctypes.pythonapi.Py_AddPendingCall, (self._expire, None)
        )
        self._timer.daemon = True
        self._timer.start()

    def _stop_if_idle(self, _: Any) -> int:
        with contextlib.suppress(Exception):
            if not self.is_in_call:
                self.stop()
                self.linger()  # If it could not be stopped now, this tries again later.
        return 0

    def abandon(self) -> None:
        """For a forked child, whose copy of the profiler would collect for ever."""
        if self.thread:
            for tell in self.on_change:
                tell(False)
            torch.autograd._enable_record_function(False)
            self.thread, self.is_theirs = 0, True


@functools.lru_cache(None)
def timeline() -> Timeline:
    return Timeline()
