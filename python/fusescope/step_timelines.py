"""Keeps one profiler on over the steps that app/hooks/step_finder.cpp chooses, and touches it only between
them.
"""

from __future__ import annotations

import threading
import time
from pathlib import Path

import torch

from fusescope import gpu_profiling, virtual_gpu
from fusescope.eager_ops import EagerOps
from fusescope.faults import harmless
from fusescope.log import Log
from fusescope.memory import memory
from fusescope.native import native
from fusescope.timeline import timeline


class AtThreadsEnd:
    """Kept in a thread's locals, which are cleared on that thread as it ends."""

    def __init__(self, timelines: StepTimelines) -> None:
        self._timelines, self._thread = timelines, threading.get_ident()

    def __del__(self) -> None:
        if self._thread == threading.get_ident():
            with harmless():
                self._timelines.stop()


class StepTimelines:
    """Its log is described in importers/recorded_steps.h."""

    def __init__(self, folder: Path, device: str, eager_ops: EagerOps) -> None:
        self.log, self._device, self._eager_ops = Log(folder, "steps.jsonl"), device, eager_ops
        self._number = self._step = 0
        self._with_gpu = False
        self._told: set[str] = set()
        self._own = threading.local()
        self._timeline = timeline()
        self._timeline.on_loss = self._lose

    def at_edge(self, step: int, is_wanted: bool, wants_graph: bool) -> int:
        """Before that step. Returns the number of the timeline that runs on this thread then, or 0."""
        self._eager_ops.end(self.log.folder)
        if self._timeline.is_running_here:
            memory().count()
        with_gpu = self._device != "cpu" and (virtual_gpu.is_preview() or torch.cuda.is_initialized())
        is_spent = native.is_filling_up() or with_gpu != self._with_gpu
        if (is_spent or not is_wanted) and not gpu_profiling.is_capturing():
            self.stop(is_last=not is_wanted)
        self._step = step
        if is_wanted and not self._timeline.is_running_here:
            if why := self._timeline.start(self.log.folder / f"timeline-{self._number + 1}.json", with_gpu):
                self._tell(why)
                return 0
            self._number, self._with_gpu = self._number + 1, with_gpu
            if threading.current_thread() is not threading.main_thread() and not vars(self._own):
                self._own.watcher = AtThreadsEnd(self)
        if not self._timeline.is_running_here:
            return 0
        if wants_graph:
            self._eager_ops.begin(step)
        return self._number

    def stop(self, is_last: bool = True) -> None:
        self._eager_ops.end(self.log.folder)
        if not self._timeline.is_inherited:
            was_running = self._timeline.is_running_here
            self._timeline.stop(is_last)
            if was_running:
                memory().save()

    def finish(self) -> None:
        try:
            self.stop()
        finally:
            memory().count()
            memory().save()

    def _lose(self, why: str) -> None:
        self._eager_ops.end(self.log.folder)
        self.log.write("ends", timeline=self._number, end_ns=time.time_ns())
        self._tell(why)
        native.note_loss()

    def _tell(self, why: str) -> None:
        if why not in self._told:
            self._told.add(why)
            self.log.write("refusals", step=self._step, why=why)
        self.log.flush()
