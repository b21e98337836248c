"""The native way past the recorder's hooks, for calls that need no care. See app/shortcut/shortcut.cpp."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import torch

from fusescope.command import native_library
from fusescope.log import CALLS_IN_A_PAGE, Log


class State(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.py_object) for name in ("tensor_type", "has_overrides", "key_past_overrides")),
        *((name, ctypes.py_object) for name in ("original", "cross", "after_plan", "names", "open_calls")),
        *((name, ctypes.py_object) for name in ("inputs", "wrapper_code", "log", "latest_by_thread")),
        ("page", ctypes.c_void_p),
        *((name, ctypes.c_long) for name in ("first_number", "latest_number", "last_number")),
        ("is_open", ctypes.c_bool),
        ("known_thread", ctypes.c_ulong),
    )


def _key_past_overrides(tensor: torch.Tensor) -> tuple[Any, torch.dtype]:
    with torch._C.DisableTorchFunction():
        return tensor.shape, tensor.dtype


_library = native_library()
_library.fusescopeShortcut.restype, _library.fusescopeFunctions.restype = ctypes.c_void_p, ctypes.py_object
state = State.from_address(_library.fusescopeShortcut())
state.tensor_type, state.has_overrides = torch.Tensor, torch._C._has_torch_function_unary
state.key_past_overrides = _key_past_overrides
cross, after_plan, key_of = _library.fusescopeFunctions()


def open_until(last_number: int, log: Log, inputs: dict[Any, int], wrapper_code: Any) -> None:
    """The log's lock must be held. The shortcut closes when a call is begun in Python."""
    latest = log.latest
    if latest and not state.is_open and getattr(sys, "_is_gil_enabled", lambda: True)():
        log.before_call = close
        state.log, state.latest_by_thread = log, log.latest_by_thread
        state.inputs, state.wrapper_code, state.known_thread = inputs, wrapper_code, 0
        first = latest.number - (latest.number - 1) % CALLS_IN_A_PAGE
        state.page, state.first_number = ctypes.addressof(latest.page), first
        state.latest_number, state.last_number = latest.number, min(last_number, first + CALLS_IN_A_PAGE - 1)
        state.is_open = True


def close() -> None:
    state.is_open = False
