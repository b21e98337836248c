"""Names the lines at which a program reads what preview does not know: a skipped value, or a time."""

from __future__ import annotations

import functools
import os
import sys
import traceback
from typing import Any

from fusescope import virtual_gpu
from fusescope.virtual_gpu import driver

MOST_LINES = 20
OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
#: DDP compares its parameters and buckets with those of ranks that are not there, and is content.
OWN_CHECKS = {"_verify_param_shape_across_processes", "_pre_forward"}
_lines: set[str] = set()


def is_installed(path: str) -> bool:
    return "-packages/" in path or path.startswith((os.path.dirname(os.__file__), "<"))


def tell_with_line(sentence: str) -> None:
    if len(_lines) >= MOST_LINES:
        return
    torch_folder = os.path.dirname(sys.modules["torch"].__file__ or "")
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(sys._getframe(1))
        if not frame.f_code.co_filename.startswith((OWN_FOLDER, torch_folder))
    ]
    if not places:
        return
    users = next((each for each in places if not is_installed(each[0])), places[0])
    where = ", in ".join(
        f"{os.path.basename(path)}:{line}" for path, line in dict.fromkeys([users, places[0]])
    )
    _lines.add(where)
    driver.tell(sentence.format(where))


@driver.Listener
def hear() -> None:
    if sys._getframe(1).f_code.co_name not in OWN_CHECKS:
        tell_with_line(
            "The program read a tensor's value at {}, which preview did not compute. It got a placeholder, "
            "so what it did next may differ on a GPU."
        )


def listen() -> None:
    driver.on_unknown_read(hear)
    event = sys.modules["torch"].cuda.Event
    elapsed_time = event.elapsed_time

    @functools.wraps(elapsed_time)
    def elapsed_on_cpu(start: Any, end: Any) -> Any:
        tell_with_line("CUDA events were timed at {}. The program got this CPU's time, and not a GPU's.")
        return elapsed_time(start, end)

    if virtual_gpu.is_preview():
        event.elapsed_time = elapsed_on_cpu
