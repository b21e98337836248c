"""Loads, stores and atomics. The whole address space is one tensor, and a pointer an index into it."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
from typing import Any

import torch

from fusescope.virtual_gpu import driver
from fusescope.virtual_gpu.triton.arithmetic import BITS, OPERATORS, select

FIRST_ADDRESS = 4096
#: Lanes that are masked off read zeros from the first half of this, and write to the second.
SPARE = (ctypes.c_int64 * 2)()
ATOMICS = {
    **{
        name: OPERATORS[f"arith.{op}"]
        for name, op in {
            "add": "addi",
            "fadd": "addf",
            "and": "andi",
            "or": "ori",
            "xor": "xori",
            "max": "maxsi",
            "min": "minsi",
            "umax": "maxui",
            "umin": "minui",
        }.items()
    },
    "exch": lambda _, new: new,
}


@functools.cache
def everything(dtype: Any) -> Any:
    return torch.frombuffer((ctypes.c_char * 2**47).from_address(FIRST_ADDRESS), dtype=dtype)


def index_of(address: int, dtype: Any) -> int:
    return (driver.contents(address) - FIRST_ADDRESS) // dtype.itemsize


def to_address(index: Any, dtype: Any) -> Any:
    return index * dtype.itemsize + FIRST_ADDRESS


def to_index(address: Any, dtype: Any) -> Any:
    """A kernel may load the device addresses of other tensors from a table."""
    largest = int(address.max())
    return (address - largest) // dtype.itemsize + index_of(largest, dtype)


def masked(index: Any, mask: Any, dtype: Any, half: int) -> Any:
    if mask is None or mask.all():
        return index
    return select(mask, index, torch.tensor(index_of(ctypes.addressof(SPARE) + 8 * half, dtype)))


def load(dtype: Any, index: Any, mask: Any, other: Any = None) -> Any:
    places = masked(index, mask, dtype, 0)
    values = everything(BITS[dtype.itemsize]).take(places)
    if other is not None and places is not index:
        values = select(mask, values, other.view(values.dtype))
    return values.view(dtype)


def store(dtype: Any, index: Any, values: Any, mask: Any) -> None:
    bits = BITS[dtype.itemsize]
    everything(bits).put_(*torch.broadcast_tensors(masked(index, mask, dtype, 1), values.view(bits)))


def update(dtype: Any, kind: str, index: Any, values: Any, mask: Any, needs_old: bool) -> Any:
    """`index` has an element for each lane, since lanes with the same address each count."""
    places, values = torch.broadcast_tensors(masked(index, mask, dtype, 1), values)
    memory = everything(dtype)
    if kind in ("add", "fadd") and not needs_old:
        return memory.put_(places, values, accumulate=True)
    old, values = torch.zeros(places.numel(), dtype=dtype), values.reshape(-1)
    ordered, lanes = places.reshape(-1).sort(stable=True)
    # Lanes take turns at each address. Those that are masked off need none.
    turns = torch.arange(len(ordered)) - torch.searchsorted(ordered, ordered)
    turns[ordered == index_of(ctypes.addressof(SPARE) + 8, dtype)] = -1
    for turn in range(int(turns.max()) + 1):
        now, where = lanes[turns == turn], ordered[turns == turn]
        old[now] = memory.take(where)
        memory.put_(where, ATOMICS[kind](old[now], values[now]))
    return old.reshape(places.shape)


@dataclasses.dataclass
class Descriptor:
    """A tensor as the copy engine of Hopper and later GPUs is told of it."""

    base: Any
    sizes: list[Any]
    strides: list[Any]

    def block(self, offsets: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Any, Any]:
        """Its pointers, and which of them are inside the tensor."""
        each_program = (..., *[None] * len(shape))
        index, inside = self.base[each_program], torch.tensor(True)
        for axis, (offset, size, stride) in enumerate(zip(offsets, self.sizes, self.strides, strict=True)):
            steps = torch.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - 1 - axis))
            places = offset[each_program] + steps
            index = index + places * stride[each_program]
            inside = inside & (places >= 0) & (places < size[each_program])
        return index, inside
