"""The functions of app/hooks, which hear a program at less cost than Python could."""

from __future__ import annotations

import ctypes
import os
import re
import types
from pathlib import Path
from typing import Any

import torch

from fusescope.command import command

VERSION = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
# app/record/libtorch_layouts.h copies some of PyTorch's layouts, which were checked on these versions.
KNOWS_CALLBACKS = (1, 12) <= VERSION <= (2, 16)
KNOWS_RANGES = (2, 7) <= VERSION <= (2, 16)


def libtorch_path() -> str:
    return str(Path(torch.__file__).parent / "lib/libtorch_cpu.so")


def _key_past_overrides(tensor: torch.Tensor) -> Any:
    with torch._C.DisableTorchFunction():
        return type(tensor) if tensor.is_nested else (tensor.shape, tensor.dtype)


def _load() -> Any:
    found = (each / "lib/fusescope/libfusescope-hooks.so" for each in Path(command()).resolve().parents)
    functions = ctypes.PyDLL(str(next(filter(Path.exists, found)))).fusescopeFunctions
    functions.restype = ctypes.py_object
    return types.SimpleNamespace(**functions())


native = _load()
native.open_libtorch(os.fsencode(libtorch_path()))
native.set_keys(torch.Tensor, torch._C._has_torch_function_unary, _key_past_overrides)
