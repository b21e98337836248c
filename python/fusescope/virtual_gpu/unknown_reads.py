"""Names the lines at which a run without values reads one that was not computed."""

from __future__ import annotations

import os
import sys
import traceback

from fusescope.virtual_gpu import driver

MOST_LINES = 20
OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_lines: set[str] = set()


def is_installed(path: str) -> bool:
    return "-packages/" in path or path.startswith((os.path.dirname(os.__file__), "<"))


@driver.Listener
def hear() -> None:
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
    if len(_lines) < MOST_LINES:
        _lines.add(where)
        driver.tell(
            f"A value that was not computed was read at {where}. The program got a placeholder, so what it "
            "did next may differ on a GPU."
        )


def listen() -> None:
    driver.on_unknown_read(hear)
