"""Puts Gloo in NCCL's place, which carries true values, or without values PyTorch's fake backend."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
from collections.abc import Iterator
from typing import Any

from fusescope.virtual_gpu import driver


def replace_nccl() -> None:
    c10d: Any = sys.modules["torch.distributed.distributed_c10d"]
    make_group = c10d._new_process_group_helper
    is_alone = "FUSESCOPE_ALONE" in os.environ

    @functools.wraps(make_group)
    def make_other_group(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(make_group).bind(*args, **kwargs)
        asked = str(call.arguments["backend"])
        if is_alone or "nccl" in asked or asked == c10d.Backend.UNDEFINED:
            backend = "gloo" if driver.computes_all() else "fake"
            if backend == "fake":
                importlib.import_module("torch.testing._internal.distributed.fake_pg")
            call.arguments.update(backend=c10d.Backend(backend), backend_options=None, device_id=None)
        return make_group(*call.args, **call.kwargs)

    def meet_no_one(
        _: str, rank: int = -1, world_size: int = -1, **__: Any
    ) -> Iterator[tuple[Any, int, int]]:
        yield (
            sys.modules["torch.distributed"].HashStore(),
            rank if rank >= 0 else int(os.environ["RANK"]),
            world_size if world_size > 0 else int(os.environ["WORLD_SIZE"]),
        )

    c10d._new_process_group_helper = make_other_group
    if is_alone:
        c10d.rendezvous = meet_no_one
