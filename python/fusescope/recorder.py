"""Watches torch.compile in a program that is not ours, which must run as it would without us."""

import importlib
import sys
import threading
import time
from typing import Any

import torch

from fusescope import caches, marks
from fusescope.calls import Calls, Settings
from fusescope.graphs import Plan
from fusescope.log import Call

# Every function that torch.compile returns calls this on its way in and on its way out, while Dynamo is not looking.
# Unlike a wrapper of our own, it also works for those that exist already, and adds no frame to a traceback.
BOUNDARY = "set_skip_guard_eval_unsafe"


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.settings: Settings | None = settings  #: None while it is paused.
        self.calls: Calls | None = None
        self.watch: Any = None
        self._left_in: bytes | None = None
        self._open: dict[int, tuple[Any, Call, Any]] = {}
        self._starting = threading.Lock()
        module = importlib.import_module("torch._dynamo.eval_frame")
        self._original = getattr(module, BOUNDARY)
        setattr(module, BOUNDARY, self._cross)

    def switch(self, settings: Settings | None) -> None:
        """Ends the run. With settings, the next call starts another."""
        if self.calls:
            self.calls.timeline.stop()
            self._left_in = self.calls.log.contents() if self._left_in is None else self._left_in
            self._pause(True)
        self.settings = settings

    def before_fork(self) -> None:
        if self.calls:
            self.calls.log.flush()

    def in_forked_child(self) -> None:
        self._open, self._starting = {}, threading.Lock()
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
            watchers = Watchers(calls.log, "sm_90")
            self.watch, self.preview = watchers.watch, watchers.preview
            self.watch.places.add_program()
            self._graph_caches = caches.set_graph_caches(None)
            marks.after_plan = self._after_plan
            self.calls = calls
        self.preview.is_on = settings.device == "preview"

    def _cross(self, setting: Any) -> Any:
        if self.settings:
            frame = sys._getframe(1)
            try:
                opened = self._open.get(threading.get_ident())
                if opened is None and "callback" in frame.f_code.co_freevars:
                    self._begin(frame)
                elif opened and opened[0] is frame and self.calls:
                    del self._open[threading.get_ident()]
                    error = sys.exc_info()[1]
                    self.calls.end(opened[1], None if error is opened[2] else error)
            except Exception as error:
                self._give_up(error)
        return self._original(setting)

    def _begin(self, frame: Any) -> None:
        if not self.calls or self._left_in is not None:
            with self._starting:
                if self.settings and (not self.calls or self._left_in is not None):
                    self._start(self.settings)
        if self.settings and self.calls:
            names = frame.f_locals
            function = getattr(names["fn"], "__wrapped__", names["fn"])
            owner = getattr(function, "__self__", function)
            name = (
                type(owner).__name__
                if isinstance(owner, torch.nn.Module)
                else getattr(function, "__name__", "call")
            )
            if isinstance(owner, torch.nn.Module) and not self.watch.places.module(owner):
                self.watch.places.add_model(owner)
            call = self.calls.begin(name, names["args"], names["kwargs"])
            self._open[threading.get_ident()] = frame, call, sys.exc_info()[1]

    def _after_plan(self, plan: Plan) -> None:
        """A backward plan runs after its call has returned, and prolongs it."""
        if self.calls and (call := self.calls.log.current):
            call.groups += plan.groups
            if plan.is_backward and call.end:
                call.end = time.time_ns()
                call.save()

    def _give_up(self, error: Exception) -> None:
        self.settings = None
        if not self.calls:
            print(
                f"fusescope: Recording could not start, and the program goes on. {error!r}", file=sys.stderr
            )
            return
        self.calls.log.warn(f"Recording stopped early: {error!r}")
        self.calls.log.flush()
        self.calls.log.fail(error)
        self._pause(True)
