"""Keeps Kineto from printing about our timelines, without touching the program's standard error."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections.abc import Iterator

from fusescope.native import libtorch_path

ABOVE_ALL_LEVELS = 99


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """It reads KINETO_LOG_LEVEL only as it loads, which is before a region begins, and only from PyTorch 2.1
    on.
    """
    found = getattr(ctypes.PyDLL(libtorch_path()), "_ZN9libkineto6Logger14severityLevel_E", None)
    level = ctypes.cast(found, ctypes.POINTER(ctypes.c_int)).contents if found else ctypes.c_int()
    before = level.value
    try:
        level.value = ABOVE_ALL_LEVELS
        yield
    finally:
        if level.value == ABOVE_ALL_LEVELS:  # As it first starts, Kineto sets a level that must stay.
            level.value = before


def claim_for_this_thread() -> None:
    """Kineto complains on standard error if it first starts on another thread than the one that loaded it. It
    keeps the low half of that thread's id among its first few fields, and is found out by that.
    """
    find = getattr(ctypes.PyDLL(libtorch_path()), "_ZN9libkineto3apiEv", None)
    if find and threading.current_thread() is not threading.main_thread():
        find.restype = ctypes.c_void_p
        fields = (ctypes.c_uint32 * 8).from_address(find())
        for at, field in enumerate(fields):
            if field == (threading.main_thread().ident or 0) % 2**32:
                fields[at] = threading.get_ident() % 2**32
