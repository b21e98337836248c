"""Keeps the machine code that the GPU loads, for the launcher to read the libraries' instructions from."""

import ctypes
import os
from pathlib import Path
from typing import Any

from fusescope.native import libtorch_path

RESOURCE_DOMAIN, MODULE_LOADED = 3, 6


class LoadedModule(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint32), ("size", ctypes.c_size_t), ("cubin", ctypes.c_void_p))


class Resource(ctypes.Structure):
    _fields_ = (
        ("context", ctypes.c_void_p),
        ("handle", ctypes.c_void_p),
        ("module", ctypes.POINTER(LoadedModule)),
    )


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(Resource))
def keep(_: Any, domain: int, event: int, resource: Any) -> None:
    module = resource.contents.module.contents
    Path(os.environ["FUSESCOPE_MODULES"], f"{module.id}.cubin").write_bytes(
        ctypes.string_at(module.cubin, module.size)
    )


def keep_modules() -> None:
    """CUPTI serves one client, so this is not for a process that runs torch.profiler."""
    cupti, subscriber = ctypes.CDLL(None), ctypes.c_void_p()
    cupti = cupti if hasattr(cupti, "cuptiSubscribe") else ctypes.CDLL(libtorch_path())
    if hasattr(cupti, "cuptiSubscribe") and cupti.cuptiSubscribe(ctypes.byref(subscriber), keep, None) == 0:
        cupti.cuptiEnableCallback(1, subscriber, RESOURCE_DOMAIN, MODULE_LOADED)
