"""`record` and preview put this folder first on PYTHONPATH, so that every Python that they start runs it."""

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.realpath(__file__))


def run(spec: Any) -> None:
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != HERE]
if sys.version_info[:2] > (3, 7):
    run(importlib.machinery.PathFinder.find_spec("fusescope", [os.path.dirname(HERE)]))
    if sys.modules["fusescope"].virtual_gpu.is_loaded():
        sys.modules["fusescope"].virtual_gpu.install()
    if "FUSESCOPE_RECORD" in os.environ:
        sys.modules["fusescope"].program.watch_for_torch()

# This file hides the user's own.
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden:
    run(hidden)
