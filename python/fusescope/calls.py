"""Records the calls that a program makes itself: the time of each, and the timeline of a few."""

from __future__ import annotations

import dataclasses
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from fusescope import virtual_gpu
from fusescope.log import MOST_KINDS_OF_INPUT, OPTIMIZED, Call, Log
from fusescope.shortcut import key_of
from fusescope.timeline import timeline

# After the start and after each compilation so many calls get a timeline, up to a limit for the whole run.
TIMELINES_IN_A_ROW = 6
MOST_TIMELINES = 48
# A preview has no times to disturb. With this many, a model whose layers are compiled one by one gets as
# far as its second backward pass.
TIMELINES_IN_PREVIEW = 256
SHORT_DTYPES = {"float": "f", "bfloat": "bf", "uint": "u", "int": "i"}


@dataclasses.dataclass(frozen=True)
class Settings:
    folder: Path  #: Each run gets a folder in it.
    device: str = "auto"
    asked: range = range(0)  #: The calls whose timelines are wanted too.
    verify: bool = False
    reproducers: Path | None = None

    def new_run(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=self.folder))


def spec_of(value: Any) -> str:
    """As --inputs would have it, where it can."""
    if isinstance(value, torch.Tensor) and not value.is_nested:
        dtype = str(value.dtype)[len("torch.") :]
        stem = dtype.rstrip("0123456789")
        return f"{SHORT_DTYPES.get(stem, stem)}{dtype[len(stem) :]}[{','.join(map(str, value.shape))}]"
    return repr(value) if value is None or isinstance(value, bool) else type(value).__name__


class Calls:
    def __init__(self, settings: Settings, frontend: str) -> None:
        self.frontend, self.log = frontend, Log(settings.new_run())
        self.timeline = timeline()
        self.timeline.guard_ranges()
        self.inputs: dict[Any, int] = {}  #: Their rows, by key_of.
        self._begin_run(settings)

    def move(self, settings: Settings, left_in: bytes | None = None) -> None:
        self.log.move_to(settings.new_run(), left_in)
        self._begin_run(settings)

    def _begin_run(self, settings: Settings) -> None:
        self.settings, self._timelines_left, self._traced_until = settings, MOST_TIMELINES, TIMELINES_IN_A_ROW
        if virtual_gpu.is_preview():
            self._timelines_left = self._traced_until = TIMELINES_IN_PREVIEW
        self.quiet_until = 0  #: Up to this call none gets a timeline, unless one compiles.
        rank = os.environ.get("RANK")
        name = Path(sys.argv[0]).name if sys.argv and sys.argv[0] not in ("", "-c") else "python"
        name = Path(sys.argv[0]).parent.name if name == "__main__.py" else name
        device = "preview" if settings.device == "preview" or virtual_gpu.is_preview() else "cpu"
        self.log.write(
            "runs", name=name, frontend=self.frontend, origin="record", device=device, process=os.getpid()
        )
        self.log.note(torch=torch.__version__, python=sys.executable, **({"rank": rank} if rank else {}))
        self.log.flush()

    def begin(self, function: Any, args: Any, kwargs: Any) -> Call:
        key = key_of(function, args, kwargs)
        inputs = self.inputs.get(key) or self._describe(key, args, kwargs)
        latest = self.log.latest
        if latest and not latest.record.flags and latest.number < self.quiet_until:
            return self.log.begin_call(inputs)
        return self._begin_with_care(latest, inputs)

    def _gets_timeline(self, number: int) -> bool:
        return number in self.settings.asked or (number <= self._traced_until and self._timelines_left > 0)

    def _begin_with_care(self, latest: Call | None, inputs: int) -> Call:
        if latest and latest.record.flags & OPTIMIZED:
            self._traced_until = max(self._traced_until, latest.number + TIMELINES_IN_A_ROW)
            self.timeline.is_last = not self._gets_timeline(latest.number + 1)
        self.timeline.stop()
        self.quiet_until = 0
        call, asked = self.log.begin_call(inputs), self.settings.asked
        if self._gets_timeline(call.number):
            self._timelines_left -= call.number not in asked
            with_gpu = self.settings.device != "cpu" and (
                virtual_gpu.is_preview() or torch.cuda.is_initialized()
            )
            self.timeline.start(self.log.folder / f"call-{call.number}.json", with_gpu)
            self.timeline.is_last = not self._gets_timeline(call.number + 1)
            if self.log.latest is call:  # Calls must stay in order of their starts.
                call.record.start = time.time_ns()
        elif not self.timeline.thread and not (asked and asked.start < call.number < asked.stop):
            self.quiet_until = asked.start - 1 if asked and call.number < asked.start else sys.maxsize
        return call

    def end(self, call: Call, error: BaseException | None) -> None:
        call.record.end = time.time_ns()
        # Checkpointing ends a recomputation by raising, once it has all that the backward pass needs.
        if error is not None and type(error).__name__ != "_StopRecomputationError":
            self.log.write(
                "call_errors", call_id=call.number, error=f"{type(error).__name__}: {error}".splitlines()[0]
            )
            self.log.flush()
        if self.timeline.thread:
            self.timeline.linger()

    def _describe(self, key: Any, args: Any, kwargs: Any) -> int:
        if len(self.inputs) >= MOST_KINDS_OF_INPUT:
            return self.log.intern("inputs", text=f"{key[0]}(...)")
        with torch._C.DisableTorchFunction():
            words = [*map(spec_of, args), *(f"{name}={spec_of(each)}" for name, each in kwargs.items())]
        row = self.inputs[key] = self.log.add("inputs", text=f"{key[0]}({', '.join(words)})")
        self.log.flush()
        return row
