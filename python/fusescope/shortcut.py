"""The native way past the recorder's hooks, for calls that need no care. See app/shortcut/shortcut.cpp."""

from __future__ import annotations

import ctypes
import sys
import threading
from pathlib import Path
from typing import Any

import torch

from fusescope.command import command
from fusescope.log import Call, Log


class State(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.py_object) for name in ("tensor_type", "has_overrides", "key_past_overrides")),
        *((name, ctypes.py_object) for name in ("original", "cross", "after_plan", "names", "open_calls")),
        *((name, ctypes.py_object) for name in ("inputs", "wrapper_code", "thread_key", "call")),
        ("record", ctypes.c_void_p),
        ("number", ctypes.c_int64),
        ("last_number", ctypes.c_int64),
        ("thread", ctypes.c_ulong),
    )


def _key_past_overrides(tensor: torch.Tensor) -> tuple[Any, torch.dtype]:
    with torch._C.DisableTorchFunction():
        return tensor.shape, tensor.dtype


_library = ctypes.PyDLL(str(Path(command()).resolve().parents[1] / "lib/fusescope/libfusescope-shortcut.so"))
_library.fusescopeShortcut.restype, _library.fusescopeFunctions.restype = ctypes.c_void_p, ctypes.py_object
state = State.from_address(_library.fusescopeShortcut())
state.tensor_type, state.has_overrides = torch.Tensor, torch._C._has_torch_function_unary
state.key_past_overrides = _key_past_overrides
cross, after_plan, key_of = _library.fusescopeFunctions()


def open_after(call: Call, log: Log, last_number: int, inputs: dict[Any, int], wrapper_code: Any) -> None:
    """Lets this thread's next calls take it, up to that number, until any call is begun in Python."""
    with log.lock:
        if call is log.latest and getattr(sys, "_is_gil_enabled", lambda: True)():
            log.before_call = close
            state.call, state.record, state.number = call, ctypes.addressof(call.record), call.number
            state.last_number = min(last_number, call.last_in_page)
            state.inputs, state.wrapper_code = inputs, wrapper_code
            state.thread_key = state.thread = threading.get_ident()


def close() -> None:
    state.thread = 0
