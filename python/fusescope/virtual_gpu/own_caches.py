"""Keeps what was chosen without timing from a real GPU, wherever the program points its caches."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from fusescope import caches

KEPT_APART = "/fusescope-preview"


def with_variable(function: Any, name: str, folder: str) -> Any:
    @functools.wraps(function)
    def diverted(*args: Any, **kwargs: Any) -> Any:
        os.environ[name] = folder
        return function(*args, **kwargs)

    return diverted


def divert_inductor() -> None:
    module: Any = sys.modules["torch._inductor.runtime.cache_dir_utils"]
    if folder := os.environ.get("FUSESCOPE_GPU_NOTICES"):
        if os.environ.get("FUSESCOPE_RECORD_KEEP_CACHES"):
            # It is as warm as the user's own. A child process has this one in its variable already.
            folder = f"{module.cache_dir().partition(KEPT_APART)[0]}{KEPT_APART}"
        module.cache_dir = with_variable(module.cache_dir, "TORCHINDUCTOR_CACHE_DIR", f"{folder}/inductor")


def divert_headers() -> None:
    caches.keep_headers_apart()


def divert_triton() -> None:
    """Its builds hold no choice, so they are kept for the next preview."""
    manager = sys.modules["triton.runtime.cache"].FileCacheManager
    manager.__init__ = with_variable(manager.__init__, "TRITON_CACHE_DIR", str(caches.own_folder("triton")))
