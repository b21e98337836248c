"""The driver's functions, which virtual_gpu/api.h describes."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import c_bool, c_char_p, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any


class KernelLaunch(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("grid", c_uint * 3), ("threads", c_uint), ("shared_bytes", c_uint))


Listener = ctypes.CFUNCTYPE(None)
Describe = ctypes.CFUNCTYPE(c_void_p, c_void_p)
Interpret = ctypes.CFUNCTYPE(c_void_p, c_void_p)


def function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((f"fusescope_gpu_{name}", ctypes.CDLL(None)))


contents = function("contents", c_size_t, c_size_t)
launch = function("launch", c_bool, c_void_p, ctypes.POINTER(KernelLaunch))
name_ops = function("name_ops", None, c_bool)
enter_op = function("enter_op", None)
leave_op = function("leave_op", None, Describe, c_void_p)
computes_all = function("computes_all", c_bool)
compute_all = function("compute_all", None, c_bool)
on_unknown_read = function("on_unknown_read", None, Listener)
load_values = function("load_values", c_void_p)


@functools.cache
def triton_queue() -> tuple[Any, Any]:
    """These are in the library of values, which the driver loads only once LibTorch is there."""
    tensors, library = (c_void_p, c_size_t), ctypes.CDLL(None, handle=load_values())
    enqueue = ctypes.CFUNCTYPE(None, c_void_p, *tensors, *tensors, Interpret, c_void_p)
    return (
        enqueue(("fusescope_gpu_enqueue_triton", library)),
        ctypes.CFUNCTYPE(c_void_p)(("fusescope_gpu_take_finished_triton", library)),
    )


_told: set[str] = set()


def tell(text: str) -> None:
    """Adds a warning to this process's runs, which may not have begun yet."""
    if text not in _told and (folder := os.environ.get("FUSESCOPE_GPU_NOTICES")):
        _told.add(text)
        with Path(folder, f"{os.getpid()}.notices").open("a", encoding="utf-8", errors="replace") as file:
            print(text.replace("\n", " "), file=file)
