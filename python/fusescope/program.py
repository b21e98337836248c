"""Starts the right recorders in a program's process, once it imports PyTorch."""

from __future__ import annotations

import atexit
import ctypes
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fusescope.faults import harmless
from fusescope.imports import AfterImport

OLDEST_WATCHED = (2, 7)
recorders: dict[str, Any] = {}


def version_in(torch_folder: Path) -> tuple[int, ...]:
    found = re.search(r"__version__ = .(\d+)\.(\d+)", (torch_folder / "version.py").read_text())
    return tuple(map(int, found.groups())) if found else OLDEST_WATCHED


def start(name: str, settings: Any) -> None:
    """Starts the recorder "steps" or "printed", or gives it new settings."""
    if name in recorders:
        return recorders[name].switch(settings)
    if name == "steps":
        from fusescope.recorder import Recorder

        recorder: Any = Recorder(settings)
        if version_in(Path(sys.modules["torch"].__file__ or "").parent) >= OLDEST_WATCHED:
            when_imported("torch._dynamo.eval_frame", recorder.listen_to_dynamo)
    else:
        from fusescope.printed import PrintedRecorder

        recorder = PrintedRecorder(settings)
    recorders[name] = recorder
    os.register_at_fork(before=recorder.before_fork, after_in_child=harmless()(recorder.in_forked_child))
    atexit.register(harmless()(recorder.switch), None)


def when_imported(name: str, act: Callable[[], None]) -> None:
    if name in sys.modules:
        act()
    else:
        AfterImport(name, act)


def settings_from_environment() -> Any:
    from fusescope.calls import Settings

    first, last, most_steps, most_optimizer_steps = map(int, os.environ["FUSESCOPE_RECORD_CALLS"].split())
    reproducers = os.environ["FUSESCOPE_RECORD_REPRODUCERS"]
    return Settings(
        Path(os.environ["FUSESCOPE_RECORD"]),
        os.environ["FUSESCOPE_RECORD_DEVICE"],
        range(first, last + 1),
        bool(os.environ["FUSESCOPE_RECORD_VERIFY"]),
        Path(reproducers) if reproducers else None,
        most_steps,
        bool(os.environ["FUSESCOPE_RECORD_KEEP_CACHES"]),
        most_optimizer_steps,
    )


def has_recording_library() -> bool:
    """For this process's LibTorch. app/preload/preload.cpp knows."""
    ask = getattr(ctypes.CDLL(None), "fusescopeHasRecorder", None)
    return bool(ask and ask() & 1)


def prepare(torch_folder: Path) -> None:
    """Older versions read these as they load."""
    if version_in(torch_folder) < OLDEST_WATCHED:
        os.environ.setdefault("PYTORCH_NVFUSER_DUMP", "cuda_kernel")
        os.environ.setdefault("TORCH_TRACE", str(Path(os.environ["FUSESCOPE_RECORD"]) / "torch_trace"))


def begin() -> None:
    from fusescope import job_watch, overrides

    overrides.apply()
    job_watch.watch_for_job(Path(os.environ["FUSESCOPE_RECORD"]))
    start("steps", settings_from_environment())
    if not has_recording_library():
        start("printed", settings_from_environment())


def watch_for_torch() -> None:
    AfterImport("torch", begin, prepare)
