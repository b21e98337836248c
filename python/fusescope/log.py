"""The folder that importers/recorded_log.cpp makes a run of. sessions/log/log_writer.h describes it."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import json
import mmap
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

CALLS_IN_A_PAGE = 32768
MOST_KINDS_OF_INPUT = 10_000
PROFILED, OPTIMIZED = 1, 2


class Record(ctypes.Structure):
    """As in sessions/log/call_record.h."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("start", "end")),
        *((name, ctypes.c_int32) for name in ("inputs", "groups", "flags", "checking_us")),
    )


Page = Record * CALLS_IN_A_PAGE


class Call:
    """A call's place in calls.bin, which is mapped into memory, so that writing is cheap and
    survives a kill.
    """

    def __init__(self, number: int, page: Any) -> None:
        self.number, self.page = number, page

    @property
    def record(self) -> Any:
        return self.page[(self.number - 1) % CALLS_IN_A_PAGE]


class Log:
    def __init__(self, folder: Path, name: str = "log.jsonl") -> None:
        self.has_failed = False
        self._counts: collections.Counter[str] = collections.Counter()
        self._known: dict[Hashable, int] = {}
        self.lock = threading.RLock()  # On a GPU, autograd compiles backward graphs on a thread of its own.
        self.before_call: Callable[[], None] = lambda: None
        self._open(folder / name)

    def _open(self, path: Path) -> None:
        self.folder, self._file = path.parent, path.open("a", encoding="utf-8", errors="replace")
        self._close = weakref.finalize(self, self._file.close)
        self._close.atexit = False  # The recorder still writes as the program exits.
        self._page: Any = None
        self.latest: Call | None = None
        self.latest_by_thread: dict[int, Call] = {}

    def move_to(self, folder: Path, left_in: bytes | None = None) -> None:
        """Starts another run, which has the plans so far and none of the calls."""
        self.lock = threading.RLock()  # In a forked child, the thread that held it is gone.
        (folder / "log.jsonl").write_bytes(self.contents() if left_in is None else left_in)
        close_last = self._close
        self._open(folder / "log.jsonl")
        with contextlib.suppress(OSError):
            close_last()
        self._known = {key: row for key, row in self._known.items() if key[0] != "guard_outcomes"}  # type: ignore[index]
        self.write("restart")

    def contents(self) -> bytes:
        self.flush()
        return (self.folder / "log.jsonl").read_bytes()

    def fail(self, error: Exception) -> None:
        if not self.has_failed:
            self.has_failed = True
            print(f"fusescope: Recording has stopped, and the program goes on. {error!r}", file=sys.stderr)

    def write(self, table: str, /, **columns: Any) -> None:
        try:
            if not self.has_failed:
                with self.lock:
                    self._file.write(json.dumps({"table": table, **columns}, ensure_ascii=False) + "\n")
        except (OSError, ValueError) as error:
            self.fail(error)

    def add(self, table: str, /, **columns: Any) -> int:
        with self.lock:
            self._counts[table] += 1
            self.write(table, **columns)
            return self._counts[table]

    def intern(self, table: str, /, **columns: Any) -> int:
        """The row with these columns, which is added if it is new. Lists must be given as tuples."""
        key = (table, *columns.items())
        if key not in self._known:
            self._known[key] = self.add(table, **columns)
        return self._known[key]

    def note(self, **facts: Any) -> None:
        self.write("environment", facts={key: str(value) for key, value in facts.items()})

    def warn(self, text: str) -> None:
        self.intern("warnings", text=text)

    def flush(self) -> None:
        try:
            if not self.has_failed:
                self._file.flush()
        except (OSError, ValueError) as error:
            self.fail(error)

    def begin_call(self, inputs: int) -> Call:
        with self.lock:
            self.before_call()
            done = self.latest.number if self.latest else 0
            if done % CALLS_IN_A_PAGE == 0:
                self._page = self._map_page(done * ctypes.sizeof(Record))
            self._page[done % CALLS_IN_A_PAGE] = Record(time.time_ns(), 0, inputs)
            call = Call(done + 1, self._page)
            self.latest = self.latest_by_thread[threading.get_ident()] = call
        return call

    def _map_page(self, offset: int) -> Any:
        with (self.folder / "calls.bin").open("a+b") as file:
            # With the room taken now, a full disk is an error here and no SIGBUS later.
            os.posix_fallocate(file.fileno(), offset, ctypes.sizeof(Page))
            return Page.from_buffer(mmap.mmap(file.fileno(), ctypes.sizeof(Page), offset=offset))

    @property
    def current(self) -> Call | None:
        """What a thread does between calls, such as a backward pass, belongs to the call before."""
        return self.latest_by_thread.get(threading.get_ident(), self.latest)

    @property
    def call(self) -> int:
        return self.current.number if self.current else 0
