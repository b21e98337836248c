"""Keeps a rank's flight recorder and its place on disk, so that a job that hangs and is killed leaves them.

For importers/recorded_job.cpp it writes PID.rank, the latest dump as PID.flight, and one more after each
timeline, since the recorder keeps only its last entries. A dump takes a while, so none is made while
collectives go on.
"""

from __future__ import annotations

import atexit
import json
import multiprocessing.util
import os
import select
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import torch

from fusescope import virtual_gpu
from fusescope.faults import ignoring
from fusescope.native import native
from fusescope.timeline import timeline

TICK_SECONDS = 1
#: With no collective for so many ticks a rank is stalled. It takes longer if its main thread is busy.
STALLED_TICKS, BUSY_TICKS = 2, 10
MOST_KEPT_DUMPS = 20


def watch_for_job(folder: Path) -> None:
    c10d: Any = sys.modules.get("torch.distributed.distributed_c10d")
    update = getattr(c10d, "_update_default_pg", None)
    watches: dict[int, JobWatch] = {}

    def update_and_watch(group: Any) -> None:
        with ignoring(Exception):
            if watch := watches.get(os.getpid()):
                watch.note_groups()
            elif group is not None and group.size() > 1 and "FUSESCOPE_ALONE" not in os.environ:
                watches[os.getpid()] = JobWatch(folder, c10d, group)
        update(group)  # type: ignore[misc]

    if update:
        c10d._update_default_pg = update_and_watch


class JobWatch:
    def __init__(self, folder: Path, c10d: Any, world: Any) -> None:
        self._process, self._c10d, self._lock = os.getpid(), c10d, threading.RLock()
        self._stem, self._kept, self._is_over = folder / str(self._process), 0, False
        self._state: dict[str, Any] = {
            "name": Path(sys.argv[0]).name,
            "rank": world.rank(),
            "world_size": world.size(),
            "groups": {str(world.group_name): list(range(world.size()))},
        }
        self._save_place()
        (self._asked, ask), (answered, self._answer) = os.pipe(), os.pipe()
        native.hold_up_signals(ask, answered)
        if not virtual_gpu.is_loaded():  # A preview must not depend on this CPU's times.
            native.watch_for_slowdowns()
        timeline().on_change.append(self._after_timeline)
        atexit.register(self._at_exit)
        # A child of multiprocessing runs only these, and does so while its exception is still being handled.
        multiprocessing.util.Finalize(None, self._at_exit, exitpriority=0)
        self._thread = threading.Thread(target=self._watch, name="fusescope", daemon=True)
        self._stop = ask
        self._thread.start()

    def note_groups(self) -> None:
        """Gloo's dumps do not say which ranks a group has."""
        world = self._c10d._world
        for group, name in list(world.pg_names.items()):
            if ranks := world.pg_group_ranks.get(group):
                self._state["groups"][str(name)] = list(ranks)

    def _dump(self, with_entries: bool) -> bytes:
        """NCCL has a recorder of its own."""
        uses_nccl = any("nccl" in str(each[0]) for each in list(self._c10d._world.pg_map.values()))
        self._state["nccl"] = uses_nccl or self._state.get("nccl", False)
        dump = getattr(
            torch._C._distributed_c10d, "_dump_nccl_trace" if self._state["nccl"] else "_dump_fr_trace", None
        )
        return bytes(dump(with_entries, with_entries, False)) if dump else b""

    def _write(self, suffix: str, contents: bytes) -> None:
        if contents:
            unfinished = self._stem.with_suffix(".unfinished")
            unfinished.write_bytes(contents)
            unfinished.replace(self._stem.with_suffix(suffix))

    def _save_place(
        self, ending: str = "", stack: Any = (), is_stalled: bool = False, has_failed: bool = False
    ) -> None:
        """`stack` has frames with their lines, the outermost first."""
        self.note_groups()
        frames = [(frame.f_code.co_filename, line or 0, frame.f_code.co_name) for frame, line in stack]
        self._state.update(
            ending=ending, stack=frames, is_stalled=is_stalled, failed_in_collective=has_failed
        )
        self._write(".rank", json.dumps(self._state).encode())

    @staticmethod
    def _main_stack() -> list[Any]:
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        return list(traceback.walk_stack(frame))[::-1] if frame else []

    def _watch(self) -> None:
        last_status, last_place, idle, has_dumped = b"", None, 0, False
        with ignoring(Exception):
            while not select.select([self._asked], [], [], TICK_SECONDS)[0]:
                with self._lock:
                    status, stack = self._dump(with_entries=False), self._main_stack()
                    place = [(id(frame), line) for frame, line in stack]
                    idle = idle + 1 if status == last_status else 0
                    if idle == 0 and has_dumped:
                        self._save_place()
                        has_dumped = False
                    elif has_dumped or idle >= (STALLED_TICKS if place == last_place else BUSY_TICKS):
                        if not has_dumped:
                            self._write(".flight", self._dump(with_entries=True))
                        self._save_place("stalled", stack, is_stalled=True)
                        has_dumped = True
                    last_status, last_place = status, place
                    del stack  # Its frames would keep the program's tensors alive.
            if number := os.read(self._asked, 1)[0]:
                self._finish("aborted" if number == signal.SIGABRT else "terminated", self._main_stack())
                os.write(self._answer, b"\0")

    def _finish(self, ending: str, stack: Any, has_failed: bool = False) -> None:
        with self._lock:
            if not self._is_over:
                self._is_over = True
                self._write(".flight", self._dump(with_entries=True))
                # The launcher ends a stalled rank, which is then no news.
                is_stalled = self._state["is_stalled"] and ending != "exited"
                is_ended = ending == "terminated" or isinstance(
                    getattr(sys, "last_value", None), KeyboardInterrupt
                )
                self._save_place(
                    "stalled" if is_stalled and is_ended else ending, stack, is_stalled, has_failed
                )

    def _after_timeline(self, is_on: bool) -> None:
        if not is_on and os.getpid() == self._process and self._kept < MOST_KEPT_DUMPS:
            with self._lock, ignoring(Exception):
                self._write(f".flight{self._kept}", self._dump(with_entries=True))
                self._kept += 1
                if not self._is_over:
                    self._save_place()

    def _at_exit(self) -> None:
        if os.getpid() != self._process:
            return
        with ignoring(Exception):
            # A thread that is inside PyTorch as Python shuts down would abort the process.
            os.write(self._stop, b"\0")
            self._thread.join(TICK_SECONDS)
            error = sys.exc_info()[1] or getattr(sys, "last_value", None)
            if isinstance(error, SystemExit):  # torch.multiprocessing.spawn turns an exception into this.
                error = error.__context__
            has_failed = type(error).__name__.startswith("Dist") or "gloo" in str(error).lower()
            self._finish(
                "raised" if error else "exited", traceback.walk_tb(error and error.__traceback__), has_failed
            )
