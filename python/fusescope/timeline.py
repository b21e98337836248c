"""The one profiler that Fusescope runs at a time, which gives way to the program's own.

It uses the functions beneath torch.profiler. Those print and warn of nothing, wait for no GPU, and make no
Python object of each event. A signal's handler may raise after any of them, so each notes its effect in a
`finally`, and stop() starts from whatever state it finds.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.autograd.profiler_legacy

from fusescope import gpu_profiling, kineto, virtual_gpu
from fusescope.native import KNOWS_CALLBACKS, native

THEIRS = "the program ran its own profiler"
KINETO: Any = torch._C._autograd


def is_in_backward_pass() -> bool:
    """After each of its functions, autograd puts the thread's profiler back as it was. So one that is
    started or stopped in there is left half on, and no other can start.
    """
    if hasattr(torch._C, "_current_graph_task_id"):
        return torch._C._current_graph_task_id() != -1
    try:  # Before PyTorch 2.0 only this tells, by raising outside one.
        torch.autograd.Variable._execution_engine.queue_callback(lambda: None)
    except RuntimeError:
        return False
    return True


def tell_python(is_on: bool) -> None:
    """Inductor gives its kernels' launches a range only while this is set."""
    getattr(torch.autograd.profiler, "_set_is_profiler_enabled", bool)(is_on)


class Timeline:
    def __init__(self) -> None:
        self.thread = 0  #: The one that has the profiler's state, or 0.
        self.is_theirs = False
        self.on_change: list[Callable[[bool], None]] = []  #: Each is told whether it is running.
        self.on_loss: Callable[[str], None] = lambda _: None  #: It ends early, for that reason.
        self._path: Path | None = None  #: None once nothing will be saved.
        self._guards_ranges = self._holds_kineto = self._with_gpu = self.is_inherited = False
        self._arguments: tuple[Any, Any] = (None, None)
        self._lock = threading.RLock()
        for module, names in (
            (torch.autograd.profiler, ("_prepare_profiler", "_enable_profiler", "_disable_profiler")),
            (torch.autograd.profiler_legacy, ("_enable_profiler_legacy", "_disable_profiler_legacy")),
        ):
            for name in filter(vars(module).__contains__, names):
                setattr(module, name, functools.partial(self._give_way, getattr(module, name), name))

    @property
    def is_running_here(self) -> bool:
        return self._path is not None and self.thread == threading.get_ident()

    def guard_ranges(self) -> None:
        """For a program that is not ours, whose steps may be anywhere. See app/record/open_ranges.h."""
        self._guards_ranges = True

    def _hear(self, is_starting: bool) -> None:
        if self._guards_ranges and KNOWS_CALLBACKS:
            native.hear_profiler(is_starting)

    def _give_way(self, original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        is_starting = "disable" not in name
        with self._lock, kineto.quietly():
            if self._path:
                self.on_loss(THEIRS)
            if self.thread == threading.get_ident():
                self.stop(is_last=False)
                tell_python(name == "_enable_profiler")
            elif self._holds_kineto:
                self._release_kineto()
            self.is_theirs = is_starting
        self._hear(is_starting)
        # As a session starts, Kineto would catch up on the detaching that the last one did without.
        with gpu_profiling.staying_attached(is_starting):
            return original(*args, **kwargs)

    def _release_kineto(self) -> None:
        """Kineto has one session for the process. Any thread can end it, by joining it and leaving. The
        state on our own thread is then of no use, and is cleared when that thread next comes by.
        """
        self._tell(False)
        self._path, self._holds_kineto = None, False
        KINETO._enable_profiler(*self._arguments)
        with gpu_profiling.staying_attached():
            KINETO._disable_profiler()

    def _tell(self, is_on: bool) -> None:
        if virtual_gpu.is_loaded():
            importlib.import_module("fusescope.virtual_gpu.driver").name_ops(is_on)
        for tell in self.on_change:
            tell(is_on)

    def _why_not(self) -> str:
        if self._guards_ranges and not KNOWS_CALLBACKS:
            return f"this Fusescope was not checked with the profiler of PyTorch {torch.__version__}"
        if self.is_inherited and self._with_gpu:
            return "the process was forked from one that was profiling its GPU"
        if gpu_profiling.is_capturing():
            return "the program was capturing a CUDA graph"
        self.stop(is_last=False)
        if self.thread:
            return THEIRS if self.is_theirs else "another of the program's threads had the profiler"
        return THEIRS if self.is_theirs or torch.autograd._profiler_enabled() else ""

    def start(self, path: Path, with_gpu: bool) -> str:
        """Returns why it could not, if it could not."""
        with self._lock:
            if why := self._why_not():
                return why
            if self._arguments[0] is None:
                kineto.claim_for_this_thread()
            kinds = torch.profiler.ProfilerActivity
            config = torch.autograd.profiler.profile(use_kineto=True).config()
            self._arguments = config, {kinds.CPU, kinds.CUDA} if with_gpu else {kinds.CPU}
            self._with_gpu, thread = with_gpu, threading.get_ident()
            self._hear(True)
            with gpu_profiling.staying_attached(), kineto.quietly():
                try:
                    KINETO._prepare_profiler(*self._arguments)
                finally:
                    self.thread, self._holds_kineto = thread, True
            with kineto.quietly():
                KINETO._enable_profiler(*self._arguments)
            if self._guards_ranges:
                native.limit_ranges(True)
            tell_python(True)
            if with_gpu:
                gpu_profiling.warm_up()
            self._tell(True)
            self._path = path
            return ""

    def stop(self, is_last: bool = False) -> None:
        """`is_last` says that no timeline is expected to follow it."""
        if self.thread != threading.get_ident() or is_in_backward_pass():
            return
        with self._lock, kineto.quietly():
            path, self._path = self._path, None
            self._tell(False)
            tell_python(False)
            if path and self._with_gpu:
                gpu_profiling.await_work()
            results: list[Any] = []
            try:
                with gpu_profiling.staying_attached(not is_last):
                    cut = self._disable(results)
                if path and cut:
                    path.with_suffix(".cut").write_text(cut)
            finally:
                if path and results:
                    results[0].save(str(path))

    def _disable(self, results: list[Any]) -> str:
        """Returns when the timeline was cut short and why, if it was."""
        full, asked, has_waited = native.cut_at(), time.time_ns(), False
        native.limit_ranges(False)
        if self.is_inherited:
            torch.autograd._enable_record_function(True)
        if self._holds_kineto and not torch.autograd._profiler_enabled():
            KINETO._enable_profiler(*self._arguments)
        self._hear(False)
        # With no session left, this takes the thread's state away and looks at none of it.
        forget = functools.partial(
            KINETO._disable_profiler_legacy, KINETO._ProfilerDisableOptions(True, False)
        )
        disable = KINETO._disable_profiler if self._holds_kineto else forget
        disabling = itertools.starmap(disable, [()] * torch.autograd._profiler_enabled())
        try:
            # In a forked child, the threads of the ops that would be waited for are gone.
            has_waited = self._guards_ranges and not self.is_inherited and native.before_ours_stops()
        finally:
            try:  # A handler runs only as a call returns, so with one call it finds the result kept.
                results.extend(disabling)
            finally:
                self.thread, self._holds_kineto, self.is_inherited = 0, False, False
                native.after_ours_stopped()
        return f"{full} full" if full else str(asked) if has_waited else ""

    def clear(self) -> None:
        """As the process ends, when PyTorch would complain of a profiler that is left."""
        if not (self.is_inherited and self._with_gpu):
            self.stop(is_last=True)

    def abandon(self) -> None:
        """For a forked child, whose copy of the profiler would collect for ever. Most, such as a loader's
        workers, never want one, so it is cleared only when one does.
        """
        self._lock = threading.RLock()
        if self.thread:
            self._tell(False)
            tell_python(False)
            torch.autograd._enable_record_function(self.thread != threading.get_ident())
            self.thread, self._path, self.is_inherited = threading.get_ident(), None, True


@functools.lru_cache(None)
def timeline() -> Timeline:
    return Timeline()
