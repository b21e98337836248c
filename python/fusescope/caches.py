"""Keeps what Fusescope compiles out of the user's caches."""

import os
import tempfile
from pathlib import Path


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


def turn_graph_caches_off() -> None:
    """In a process of our own. A hit would skip the passes and the scheduler."""
    from torch._functorch import config as autograd
    from torch._inductor import config as inductor

    inductor.fx_graph_cache = inductor.fx_graph_remote_cache = False
    autograd.enable_autograd_cache = autograd.enable_remote_autograd_cache = False
