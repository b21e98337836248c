"""Listens to the timers that PyTorch keeps around each part of compiling."""

import threading
from collections.abc import Callable
from typing import Any

from fusescope.watch import Watch

LOGGER = "torch._dynamo.utils:ChromiumEventLogger"


class Running(threading.local):
    def __init__(self) -> None:
        self.open: dict[
            tuple[str, int], tuple[str, int]
        ] = {}  #: Compile ids, and the recording's time so far.
        self.ended: list[tuple[str, dict[str, Any]]] = []


class Timers:
    """They are written when the outermost ends, since only then is it known whether a frame has a plan."""

    def __init__(self, watch: Watch) -> None:
        self.watch, self.running = watch, Running()
        watch.wrap("The stages of compiling", self.start, f"{LOGGER}.log_event_start")
        watch.wrap("The stages of compiling", self.end, f"{LOGGER}.log_event_end")

    def start(
        self,
        original: Callable[..., Any],
        logger: Any,
        name: str,
        now: int,
        about: Any,
        *more: Any,
        **options: Any,
    ) -> None:
        original(logger, name, now, about, *more, **options)
        compile_id, watch = str(about.get("compile_id")), self.watch
        # The threads that build kernels have no compile id, and the wait for them has a timer of its own.
        is_waited_for = compile_id != "None" or watch.thread == threading.get_native_id()
        if is_waited_for and not watch.is_recording:
            self.running.open[name, now] = compile_id, watch.recording_ns

    def end(
        self,
        original: Callable[..., Any],
        logger: Any,
        name: str,
        now: int,
        about: Any,
        start: int,
        *more: Any,
        **options: Any,
    ) -> None:
        original(logger, name, now, about, start, *more, **options)
        watch, running = self.watch, self.running
        if (name, start) not in running.open:
            return
        compile_id, recorded = running.open.pop((name, start))
        times = {"start_ns": start, "end_ns": now, "recording_ns": watch.recording_ns - recorded}
        running.ended.append((compile_id, {"name": name, **times}))
        if running.open:
            return
        with watch.recording("The stages of compiling"):
            ended, running.ended = running.ended, []
            where = {"call_id": watch.call, "thread": threading.get_native_id()}
            for compile_id, timer in ended:
                plan = watch.plans.get(compile_id)
                watch.log.write("timers", plan_id=plan.id if plan else 0, **where, **timer)
            watch.log.flush()
