"""Keeps a range from outliving its profiler. app/record/open_ranges.h says why and how."""

from __future__ import annotations

import contextlib
import ctypes
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from fusescope.command import native_library
from fusescope.program import libtorch_path

ADD_CALLBACK = "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE"
REMOVE_CALLBACK = "_ZN2at14removeCallbackEm"
END_RANGE = "_ZN2at14RecordFunction3endEv"
SCOPES = 10


class Callback(ctypes.Structure):
    """at::RecordFunctionCallback, which is the same from PyTorch 1.12 to 2.16."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("start", "end")),
        ("probability", ctypes.c_double),
        ("scopes", ctypes.c_bool * SCOPES),
        *((name, ctypes.c_bool) for name in ("needs_inputs", "needs_outputs", "needs_ids")),
    )


class OpenRanges:
    def __init__(self) -> None:
        self._native = native = native_library()
        libtorch = ctypes.PyDLL(libtorch_path())
        self._add, self._remove, self._end = (
            libtorch[name] for name in (ADD_CALLBACK, REMOVE_CALLBACK, END_RANGE)
        )
        begun, ended = native.fusescopeOnRangeBegun, native.fusescopeOnRangeEnded
        self._add.restype = begun.restype = ended.restype = ctypes.c_void_p
        self._callback = Callback(begun(), ended(), 1.0, (True,) * SCOPES)
        self._handles: dict[int, int] = {}  #: By thread.

    def hear(self, is_starting: bool) -> None:
        """Before any profiler is prepared, started or stopped."""
        thread = threading.get_ident()
        if is_starting and thread not in self._handles:
            self._native.fusescopeBeforeAnyProfilerStarts(self._end)
            self._handles[thread] = self._add(self._callback)
        if not is_starting and thread in self._handles:
            self._remove(ctypes.c_uint64(self._handles.pop(thread)))

    @contextlib.contextmanager
    def none_open(self, trace: Path) -> Iterator[None]:
        """Around the stop of our own profiler, whose trace will have that path."""
        try:
            asked = time.time_ns()
            has_waited = self._native.fusescopeBeforeOursStops(self._end)
            yield
        finally:
            self._native.fusescopeAfterOursStopped()
        if has_waited:  # Only now, since a full disk must not keep the profiler from stopping.
            trace.with_suffix(".cut").write_text(str(asked))
