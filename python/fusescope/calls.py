"""A run of a program's recording, and the words for its calls."""

from __future__ import annotations

import dataclasses
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

from fusescope import virtual_gpu
from fusescope.log import MOST_KINDS_OF_INPUT, Log

SHORT_DTYPES = {"float": "f", "bfloat": "bf", "uint": "u", "int": "i"}


@dataclasses.dataclass(frozen=True)
class Settings:
    folder: Path  #: Each run gets a folder in it.
    device: str = "auto"
    asked: range = range(0)  #: The calls whose timelines are wanted too.
    verify: bool = False
    reproducers: Path | None = None
    most_steps: int = 0
    keep_caches: bool = False
    most_optimizer_steps: int = 0

    def new_run(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=self.folder))

    def is_for_this_process(self) -> bool:
        """A program may outlive its recording, whose folder is then gone."""
        return torch.utils.data.get_worker_info() is None and self.folder.is_dir()


def spec_of(value: Any) -> str:
    """As --inputs would have it, where it can."""
    if isinstance(value, torch.Tensor) and not value.is_nested:
        dtype = str(value.dtype)[len("torch.") :]
        stem = dtype.rstrip("0123456789")
        return f"{SHORT_DTYPES.get(stem, stem)}{dtype[len(stem) :]}[{','.join(map(str, value.shape))}]"
    return repr(value) if value is None or isinstance(value, bool) else type(value).__name__


def describe_run(log: Log, settings: Settings, frontend: str) -> None:
    rank = os.environ.get("RANK", "")
    name = Path(sys.argv[0]).name if sys.argv and sys.argv[0] not in ("", "-c") else "python"
    name = Path(sys.argv[0]).parent.name if name == "__main__.py" else name
    device = "preview" if settings.device == "preview" or virtual_gpu.is_preview() else "cpu"
    log.write("runs", name=name, frontend=frontend, origin="record", device=device, process=os.getpid())
    log.write(
        "runs",
        torch=str(torch.__version__),
        python=sys.executable,
        rank=int(rank) if rank.isdecimal() else -1,
    )
    log.flush()


def add_inputs(log: Log, known: dict[Any, int], key: Any, args: Any, kwargs: Any) -> int:
    """The row for a key that `known` lacks, which starts with the function's name."""
    if len(known) >= MOST_KINDS_OF_INPUT:
        return log.intern("inputs", text=f"{key[0]}(...)")
    with torch._C.DisableTorchFunction():
        words = [*map(spec_of, args), *(f"{name}={spec_of(each)}" for name, each in kwargs.items())]
    row = known[key] = log.add("inputs", text=f"{key[0]}({', '.join(words)})")
    log.flush()
    return row


def add_error(log: Log, call: int, error: BaseException) -> None:
    # Checkpointing ends a recomputation by raising, once it has all that the backward pass needs.
    if type(error).__name__ != "_StopRecomputationError":
        log.write("call_errors", call_id=call, error=f"{type(error).__name__}: {error}".splitlines()[0])
        log.flush()
