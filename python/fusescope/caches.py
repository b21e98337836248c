"""Keeps what Fusescope compiles out of the user's caches."""

import os
import tempfile
from pathlib import Path
from typing import Any


def own_folder(name: str) -> Path:
    """For what is slow to make and is not timed, so that the next capture need not make it again."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusescope" / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    except OSError:
        return Path(tempfile.mkdtemp(dir=os.environ.get("TORCHINDUCTOR_CACHE_DIR")))


def keep_headers_apart() -> None:
    """Inductor puts precompiled headers in the user's cache whatever TORCHINDUCTOR_CACHE_DIR says."""
    from torch._inductor import codecache

    folder = own_folder("headers")
    vars(codecache).update(_HEADER_DIR=str(folder), _HEADER_LOCK_DIR=str(folder / "locks"))


def set_graph_caches(settings: list[Any] | None) -> list[Any]:
    """None turns them off, since a hit would skip the passes and the scheduler. Returns how they were."""
    from torch._functorch import config as autograd
    from torch._inductor import config as inductor

    switches = [
        (inductor, "fx_graph_cache"),
        (inductor, "fx_graph_remote_cache"),
        (autograd, "enable_autograd_cache"),
        (autograd, "enable_remote_autograd_cache"),
    ]
    before = [getattr(*each) for each in switches]
    for (owner, name), setting in zip(switches, settings or [False] * len(switches), strict=True):
        setattr(owner, name, setting)
    return before
