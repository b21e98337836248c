"""Says which of the blocks that app/hooks/memory.cpp hears of are the models' own, and saves them all."""

from __future__ import annotations

import functools
import gc
import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fusescope import virtual_gpu
from fusescope.faults import harmless, ignoring
from fusescope.native import KNOWS_RANGES, native
from fusescope.places import Places
from fusescope.timeline import timeline

PARAMETER, OPTIMIZER, OTHER, GRADIENT = range(4)  # As MemoryKind in core/run/memory.h.
SMALLEST_GPU_BLOCK = 512
#: A search for the largest batch, or cuDNN's for the best algorithm, can run out of memory very often.
MOST_REFUSALS_SAVED = 16


def storages_of(value: Any) -> Iterator[tuple[int, int, int]]:
    """The device, address and bytes of each. A DTensor or a quantized weight keeps its data in others."""
    if not issubclass(type(value), torch.Tensor):
        return
    if hasattr(type(value), "__tensor_flatten__"):
        for name in value.__tensor_flatten__()[0]:
            yield from storages_of(getattr(value, name))
    elif value.layout == torch.strided and (value.is_cuda or value.is_cpu):
        storage = value.untyped_storage()
        size = storage.nbytes()
        if size and storage.device.type != "meta":
            yield value.get_device(), storage.data_ptr(), size + -size % SMALLEST_GPU_BLOCK * value.is_cuda


class Memory:
    def __init__(self) -> None:
        self.is_on = False
        self.places: Places | None = None  #: None until the run has a log.
        self.before_refusal: Callable[[], None] = lambda: None
        self._owners: dict[int, Any] = {}  #: Weak references to modules and optimizers.
        self._has_searched = self._observes = False
        self._refusals = self._labels_saved = 0
        timeline().on_change.append(self._follow_timeline)

    def start(self, with_stacks: bool) -> None:
        if not KNOWS_RANGES:
            return
        self.stop()
        self.is_on, self._has_searched, self._refusals, self._labels_saved = True, False, 0, 0
        # In preview the host's memory holds the values that the GPU would.
        native.start_tracking(not virtual_gpu.is_preview(), with_stacks)
        if not self._observes and hasattr(torch._C, "_cuda_attach_out_of_memory_observer"):
            self._observes = True
            torch.cuda._lazy_call(self._observe)

    def stop(self) -> None:
        self.is_on, self.places = False, None
        native.stop_tracking()

    def _observe(self) -> None:
        with ignoring(RuntimeError):  # Only the default allocator takes an observer.
            torch._C._cuda_attach_out_of_memory_observer(self._on_refusal)

    def _on_refusal(self, device: int, asked: int, limit: int, free: int) -> None:
        with harmless():
            if not self.is_on:
                return
            self.before_refusal()
            self._refusals += 1
            self._has_searched &= self._refusals > 1
            is_early = self._refusals <= MOST_REFUSALS_SAVED
            if is_early:
                self.count(adds_models=True)
            totals = torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device)
            native.note_refusal(device, asked, *totals, free, limit)
            if is_early:
                self.save()

    def _follow_timeline(self, is_on: bool) -> None:
        if self.is_on and is_on:
            self.count()
        native.keep_all_blocks(is_on)

    def meet(self, *owners: Any) -> None:
        self._owners.update({id(owner): weakref.ref(owner) for owner in owners})

    def _living_owners(self) -> list[Any]:
        if not self._has_searched:
            self._has_searched = True
            everything, wanted = gc.get_objects(), (torch.nn.Module, torch.optim.Optimizer)
            # isinstance() would ask each object for its class, which wakes lazy ones.
            classes = {each for each in set(map(type, everything)) if issubclass(each, wanted)}
            self.meet(*(each for each in everything if type(each) in classes))
        self._owners = {key: each for key, each in self._owners.items() if each() is not None}
        return [each() for each in self._owners.values()]

    def count(self, adds_models: bool = False) -> None:
        """`adds_models`: the run may have ended before it called one."""
        if not self.is_on or not (places := self.places):
            return
        owners = self._living_owners()
        modules = [each for each in owners if isinstance(each, torch.nn.Module) and hasattr(each, "_modules")]
        if adds_models and not any(map(places.module, modules)):
            children = {id(child) for each in modules for child in each._modules.values()}
            for root in (each for each in modules if id(each) not in children):
                with ignoring(Exception):  # It may be half made.
                    places.add_outermost(root)
        buffers, weights, states = [], {}, []
        for module in modules:
            row = places.module(module)
            buffers += [(each, OTHER, row) for each in dict(module._buffers.items()).values()]
            own = (each for _, each in module._parameters.items() if each is not None)
            weights.update(
                {id(each): (each, PARAMETER, row) for each in own if row or id(each) not in weights}
            )
        for optimizer in (each for each in owners if isinstance(each, torch.optim.Optimizer)):
            for group in vars(optimizer).get("param_groups", ()):
                for weight in group["params"]:
                    row = weights.setdefault(id(weight), (weight, PARAMETER, 0))[2]
                    state = vars(optimizer).get("state", {}).get(weight, {})
                    states += [(each, OPTIMIZER, row) for each in state.values()]
        claims: list[tuple[int, ...]] = []
        with torch._C.DisableTorchFunction():
            gradients = [(each.grad, GRADIENT, row) for each, _, row in weights.values() if each.is_leaf]
            for tensor, kind, row in (*buffers, *states, *gradients, *weights.values()):
                with ignoring(RuntimeError, AttributeError):  # Some subclasses have no storage to show.
                    claims += [(*storage, kind, row) for storage in storages_of(tensor)]
        native.claim_tensors(claims)

    def save(self) -> None:
        if not self.is_on or not (places := self.places):
            return
        frames, labels = native.save_blocks(os.fsencode(places.log.folder / "memory.bin"))
        if len(labels) > self._labels_saved:
            self._labels_saved, found = len(labels), places.of_frames(frames)
            places.log.write("block_labels", labels=[(op, found[frame][0]) for op, frame in labels])
        places.log.flush()


@functools.lru_cache(None)
def memory() -> Memory:
    return Memory()
