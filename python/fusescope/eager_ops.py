"""Gives the ops that app/hooks/op_tracer.cpp has heard their lines and modules, for
importers/eager_graph.cpp.
"""

from __future__ import annotations

import json
import threading
from pathlib import Path
from typing import Any

import torch

from fusescope.native import KNOWS_RANGES, native
from fusescope.places import Places


class EagerOps:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._step = self._thread = 0

    def begin(self, step: int) -> None:
        if KNOWS_RANGES and not self._thread:
            self._step, self._thread = step, threading.get_ident()
            native.start_tracing()
        elif not KNOWS_RANGES:
            self._places.log.warn(
                f"Eager ops have no graph, modules or lines on PyTorch {torch.__version__}. That takes 2.7 "
                "to 2.16."
            )

    def discard(self) -> Any:
        if self._thread != threading.get_ident():
            return None
        self._thread = 0
        return native.stop_tracing()

    def end(self, folder: Path) -> None:
        if not (heard := self.discard()):
            return
        frames, ops, values = heard
        places, weights = self._places.of_frames(frames), {}
        with torch._C.DisableTorchFunction():
            for owner in {id(owner): owner for *_, owner in frames}.values():
                held = {**getattr(owner, "_parameters", {}), **getattr(owner, "_buffers", {})}
                weights.update({each._cdata: name for name, each in held.items() if each is not None})
        rows = {
            "ops": [(name, *places[frame], *rest) for name, frame, *rest in ops],
            "values": [(kind, weights.get(address, "")) for address, kind in values],
        }
        self._places.log.flush()
        written = folder / "ops.part"
        written.write_text(json.dumps(rows), encoding="utf-8")
        written.rename(folder / f"ops-{self._step}.json")
