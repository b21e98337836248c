"""Starts and ends a process of Fusescope's own quickly. A user's program is left as it is."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from typing import NoReturn


@contextlib.contextmanager
def importing_pytorch() -> Iterator[None]:
    """Collecting garbage is a sixth of the time of importing PyTorch, whose objects all live to the end."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def exit_at_once() -> NoReturn:
    """Tearing PyTorch down is slow. Every file must have been written."""
    sys.stdout.flush()
    os._exit(0)
