"""The state that the hooks on Dynamo, on Inductor's passes and on its scheduler share."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import torch

from fusescope.graphs import Graphs, Plan
from fusescope.hooks import Hooks
from fusescope.log import OPTIMIZED, Log
from fusescope.native import native
from fusescope.places import Places
from fusescope.timeline import timeline


class Watch(Hooks):
    def __init__(self, log: Log, places: Places) -> None:
        super().__init__(log)
        self.places = places
        self.graphs = Graphs(log, self.places)
        self.plans: dict[str, Plan] = {}  #: By Dynamo's compile id.
        self.compiling_ns = 0  #: Spent in phases so far.
        self.thread = 0  #: The one that is in a phase, if any is.
        self._depth = 0
        #: Told when the log has another graph worth showing, with the stage that made it.
        self.on_graph: Callable[[str], None] = lambda stage: None

    @property
    def call(self) -> int:
        return self.log.call

    def current_plan(self) -> Plan | None:
        """A backward graph is compiled under its forward graph's id, even much later."""
        return self.plans.get(str(torch._guards.CompileContext.current_compile_id()))

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """The ops that a compiler runs on fake tensors are not the model's, so the profiler does not hear of
        them.
        """
        if call := self.log.current:
            call.record.flags |= OPTIMIZED
        native.note_compilation()
        self._depth += 1
        self.thread = threading.get_native_id()
        is_silenced = self._depth == 1 and timeline().thread != 0 and not native.cut_at()
        if is_silenced:
            torch.autograd._enable_record_function(False)
        start, recorded = time.time_ns(), self.recording_ns
        try:
            yield
        finally:
            self._depth -= 1
            self.thread = self.thread if self._depth else 0
            self.compiling_ns += 0 if self._depth else time.time_ns() - start
            if is_silenced:
                torch.autograd._enable_record_function(True)
            times = {
                "start_ns": start,
                "end_ns": time.time_ns(),
                "recording_ns": self.recording_ns - recorded,
            }
            self.log.write(
                "phases",
                name=name,
                depth=self._depth,
                call_id=self.call,
                thread=threading.get_native_id(),
                **times,
            )
            self.log.flush()
