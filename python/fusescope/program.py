"""Starts the right recorders in a program's process, once it imports PyTorch."""

from __future__ import annotations

import atexit
import os
import re
import sys
from pathlib import Path
from typing import Any

from fusescope.imports import AfterImport, harmless

OLDEST_WATCHED = (2, 7)
recorders: dict[str, Any] = {}


def version_in(torch_folder: Path) -> tuple[int, ...]:
    found = re.search(r"__version__ = .(\d+)\.(\d+)", (torch_folder / "version.py").read_text())
    return tuple(map(int, found.groups())) if found else OLDEST_WATCHED


def libtorch_path() -> str:
    return str(Path(sys.modules["torch"].__file__ or "").parent / "lib/libtorch_cpu.so")


def start(name: str, settings: Any) -> None:
    """Starts the recorder "compile" or "printed", or gives it new settings."""
    if name in recorders:
        return recorders[name].switch(settings)
    if name == "compile":
        from fusescope.recorder import Recorder

        recorder: Any = Recorder(settings)
    else:
        from fusescope.printed import PrintedRecorder

        recorder = PrintedRecorder(settings)
    recorders[name] = recorder
    os.register_at_fork(before=recorder.before_fork, after_in_child=harmless()(recorder.in_forked_child))
    atexit.register(harmless()(recorder.switch), None)


def settings_from_environment() -> Any:
    from fusescope.calls import Settings

    first, last = map(int, os.environ["FUSESCOPE_RECORD_CALLS"].split())
    reproducers = os.environ["FUSESCOPE_RECORD_REPRODUCERS"]
    return Settings(
        Path(os.environ["FUSESCOPE_RECORD"]),
        os.environ["FUSESCOPE_RECORD_DEVICE"],
        range(first, last + 1),
        bool(os.environ["FUSESCOPE_RECORD_VERIFY"]),
        Path(reproducers) if reproducers else None,
    )


def has_recording_library(torch_folder: Path) -> bool:
    """Each is named after the size of the LibTorch that it was built for."""
    name = f"libfusescope-record-{(torch_folder / 'lib/libtorch_cpu.so').stat().st_size}.so"
    return any((Path(each) / name).exists() for each in os.environ["FUSESCOPE_RECORD_LIBRARIES"].split(":"))


def prepare(torch_folder: Path) -> None:
    """Older versions read these as they load."""
    if version_in(torch_folder) < OLDEST_WATCHED:
        os.environ.setdefault("PYTORCH_NVFUSER_DUMP", "cuda_kernel")
        os.environ.setdefault("TORCH_TRACE", str(Path(os.environ["FUSESCOPE_RECORD"]) / "torch_trace"))


def begin() -> None:
    from fusescope.timeline import timeline

    timeline().guard_ranges()  # It must hear of the program's own profiler from the start.
    folder = Path(sys.modules["torch"].__file__ or "").parent
    if not has_recording_library(folder):
        start("printed", settings_from_environment())
    if version_in(folder) >= OLDEST_WATCHED:
        AfterImport("torch._dynamo.eval_frame", lambda: start("compile", settings_from_environment()))


def watch_for_torch() -> None:
    AfterImport("torch", begin, prepare)
