"""Watches torch.compile in a program that is not ours, which must run as it would without us."""

import contextlib
import importlib
import sys
import threading
import time
import weakref
from typing import Any

import torch

from fusescope import caches, marks, shortcut, virtual_gpu
from fusescope.calls import Calls, Settings
from fusescope.graphs import Plan
from fusescope.log import Call

# Every function that torch.compile returns calls this on its way in and on its way out, while Dynamo is not
# looking. Unlike a wrapper of our own, it also works for those that exist already, and adds no frame to a
# traceback.
BOUNDARY = "set_skip_guard_eval_unsafe"

#: The wrapper's frame, the call, the exception being handled as it began, and whether Python began it.
OpenCall = tuple[Any, Call, Any, bool]


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.settings: Settings | None = settings  #: None while it is paused.
        self.calls: Calls | None = None
        self.watch: Any = None
        self.check: Any = None
        self._left_in: bytes | None = None
        self._open: dict[int, OpenCall] = {}
        self._names: dict[int, str] = {}
        self._graph_caches: Any = None
        self._starting = threading.Lock()
        module = importlib.import_module("torch._dynamo.eval_frame")
        self._original = getattr(module, BOUNDARY)
        state = shortcut.state
        state.original, state.cross, state.after_plan = self._original, self._cross, self._after_plan
        state.names, state.open_calls = self._names, self._open
        setattr(module, BOUNDARY, shortcut.cross)

    def switch(self, settings: Settings | None) -> None:
        """Ends the run. With settings, the next call starts another."""
        shortcut.close()
        if self.calls:
            self.calls.timeline.stop()
            if self.check:
                self.check.end_run()
            self._left_in = self.calls.log.contents() if self._left_in is None else self._left_in
            self._pause(True)
        self.settings = settings

    def before_fork(self) -> None:
        if self.calls:
            self.calls.log.flush()

    def in_forked_child(self) -> None:
        self._open.clear()
        self._starting = threading.Lock()
        if self.calls:
            self.calls.timeline.abandon()
            self.switch(self.settings)

    def _pause(self, is_paused: bool) -> None:
        if self.watch.is_paused != is_paused:
            self.watch.is_paused = is_paused
            self._graph_caches = caches.set_graph_caches(self._graph_caches if is_paused else None)

    def _start(self, settings: Settings) -> None:
        if torch.utils.data.get_worker_info() is not None:
            self.settings = None
            return
        if self.calls:
            self.calls.move(settings, self._left_in)
            self._left_in = None
            self._pause(False)
        else:
            from fusescope.watchers import Watchers

            calls = Calls(settings, "compile")
            watchers = self.watchers = Watchers(calls.log)
            self.watch, self.relabel = watchers.watch, watchers.relabel
            self.watch.places.add_program()
            self._graph_caches = caches.set_graph_caches(None)
            marks.after_plan = shortcut.after_plan
            self.calls = calls
        if settings.verify:
            from fusescope.checks.running import RunningCheck

            self.check = self.check or RunningCheck(self.watchers.keep_forms())
        if self.check:
            self.check.begin_run(settings.verify, settings.reproducers)
        if self.relabel:
            self.relabel.is_on = True
            self.calls.log.note(**virtual_gpu.facts())
        elif settings.device == "preview":
            self.calls.log.write("runs", device="cpu")
            self.calls.log.warn("This Fusescope has no virtual GPU, so these are the CPU's plans.")

    def _cross(self, setting: Any) -> Any:
        """Most calls take the shortcut past this and _after_plan, which must do as they do."""
        if self.settings:
            frame, thread, handled = sys._getframe(1), threading.get_ident(), sys.exc_info()[1]
            try:
                if thread in self._open:
                    self._leave(thread, frame, handled)
                elif calls := self._prepare(frame.f_code):
                    names = frame.f_locals
                    name = self._names.get(id(names["fn"])) or self._meet(names["fn"])
                    call = calls.begin(name, names["args"], names["kwargs"])
                    self._open[thread] = frame, call, handled, True
            except Exception as error:
                self._give_up(error)
        return self._original(setting)

    def _leave(self, thread: int, frame: Any, handled: BaseException | None) -> None:
        calls, (opened_in, call, handled_before, _) = self.calls, self._open[thread]
        if opened_in is frame and calls:
            del self._open[thread]
            calls.end(call, None if handled is handled_before else handled)
            with calls.log.lock:
                if self.settings and calls.quiet_until and not self.settings.verify:
                    shortcut.open_until(calls.quiet_until, calls.log, calls.inputs, frame.f_code)

    def _prepare(self, code: Any) -> Calls | None:
        """Starts a run, if this is the code of a compiled function's wrapper."""
        if "callback" not in code.co_freevars:
            return None
        with self._starting:
            if self.settings and (not self.calls or self._left_in is not None):
                self._start(self.settings)
        return self.calls if self.settings else None

    def _meet(self, compiled: Any) -> str:
        function = getattr(compiled, "__wrapped__", compiled)
        owner = getattr(function, "__self__", function)
        is_module = isinstance(owner, torch.nn.Module)
        if is_module and not self.watch.places.module(owner):
            self.watch.places.add_model(owner)
        name = type(owner).__name__ if is_module else getattr(function, "__name__", "call")
        with contextlib.suppress(TypeError):  # What cannot be referred to weakly is met anew each time.
            weakref.finalize(compiled, self._names.pop, id(compiled), None)
            self._names[id(compiled)] = name
        return name

    def _after_plan(self, plan: Plan) -> None:
        """A backward plan runs after its call has returned, and prolongs it."""
        if call := self.watch.log.current:
            record = call.record
            record.groups += plan.groups
            if plan.is_backward and record.end:
                record.end = time.time_ns()

    def _give_up(self, error: Exception) -> None:
        self.settings = None
        shortcut.close()
        if not self.calls:
            print(
                f"fusescope: Recording could not start, and the program goes on. {error!r}", file=sys.stderr
            )
            return
        self.calls.log.warn(f"Recording stopped early: {error!r}")
        self.calls.log.flush()
        self.calls.log.fail(error)
        self._pause(True)
