"""The folder that importers/recorded_log.cpp makes a run of. sessions/log/log_writer.h describes it."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import json
import os
import sys
import threading
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from fusescope.faults import pass_on_if_the_programs

MOST_KINDS_OF_INPUT = 10_000
PROFILED, OPTIMIZED = 1, 2


class Record(ctypes.Structure):
    """As in sessions/log/call_record.h."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("start", "end")),
        *((name, ctypes.c_int32) for name in ("inputs", "groups", "flags", "checking_us")),
    )


class Call:
    """A call's place in calls.bin, which is mapped into memory, so that writing is cheap and
    survives a kill.
    """

    def __init__(self, number: int, address: int, page: Any) -> None:
        self.number, self.record, self._page = number, Record.from_address(address), page


class Log:
    def __init__(self, folder: Path, name: str = "log.jsonl") -> None:
        self.has_failed = False
        self._counts: collections.Counter[str] = collections.Counter()
        self._known: dict[Hashable, int] = {}
        self.lock = threading.RLock()  # On a GPU, autograd compiles backward graphs on a thread of its own.
        self._open(folder / name)

    def _open(self, path: Path) -> None:
        self.folder, self._file = path.parent, path.open("a", encoding="utf-8", errors="replace")
        self._close = weakref.finalize(self, self._file.close)
        self._close.atexit = False  # The recorder still writes as the program exits.
        vars(self).pop("calls", None)

    @functools.cached_property
    def calls(self) -> Any:
        """A process that only builds kernels has none, and need not load PyTorch for them."""
        from fusescope.native import native

        self._native = native
        return native.new_call_log(os.fsencode(self.folder / "calls.bin"))

    def move_to(self, folder: Path, left_in: bytes | None = None) -> None:
        """Starts another run, which has the plans so far and none of the calls."""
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

    def fail(self, error: Exception | str) -> None:
        if not self.has_failed:
            self.has_failed = True
            print(f"fusescope: Recording has stopped, and the program goes on. {error!r}", file=sys.stderr)

    def write(self, table: str, /, **columns: Any) -> None:
        self._append(table, columns, 0)

    def add(self, table: str, /, **columns: Any) -> int:
        return self._append(table, columns, 1)

    def _append(self, table: str, columns: dict[str, Any], rows: int) -> int:
        line = json.dumps({"table": table, **columns}, ensure_ascii=False) + "\n"
        with self.lock:
            # Rows are known by their order, so there is no call between these two, at which a signal could
            # part them.
            self._counts[table] = count = self._counts.get(table, 0) + rows
            try:
                if not self.has_failed:
                    self._file.write(line)
            except (OSError, ValueError) as error:
                pass_on_if_the_programs(error)
                self.fail(error)
            return count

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
            pass_on_if_the_programs(error)
            self.fail(error)

    def begin_call(self, inputs: int) -> Call:
        calls = self.calls
        return Call(*self._native.begin_call(calls, inputs))

    @property
    def current(self) -> Call | None:
        """What a thread does between calls, such as a backward pass, belongs to the call before."""
        found = self._native.current_call(self.calls) if "calls" in vars(self) else (0,)
        return Call(*found) if found[0] else None

    @property
    def call(self) -> int:
        return self.current.number if self.current else 0
