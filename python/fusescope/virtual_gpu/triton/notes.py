"""Tells the driver what a Triton kernel works on, as virtual_gpu/values/noted_op.cpp does for an op."""

from __future__ import annotations

import contextlib
import ctypes
import math
from collections.abc import Iterable, Iterator
from typing import Any

from fusescope.virtual_gpu import driver

#: Only an element's size matters to a kernel's memory traffic.
DTYPES = {1: "Byte", 2: "Half", 4: "Float", 8: "Double", 16: "ComplexDouble"}
#: A pooling window or a pair of halves reads a few elements for each that it makes.
MOST_READ_FOR_EACH = 4


def types_of(arguments: Iterable[Any], most: float) -> str:
    tensors = (getattr(each, "base", each) for each in arguments)
    return ", ".join(
        f"{DTYPES[size]}({min(each.numel(), each.untyped_storage().nbytes() // size, most)})"
        for each in tensors
        if hasattr(each, "untyped_storage") and (size := each.element_size())
    )


@contextlib.contextmanager
def noted(
    read: Iterable[Any], written: Iterable[Any], extents: list[int], multiplies: bool
) -> Iterator[None]:
    """`extents` are the lengths of an Inductor kernel's loops. It may touch little of a table or a cache."""
    most = math.prod(extents) if extents else math.inf
    text = f"triton::launch|input_types=({types_of(read, MOST_READ_FOR_EACH * most)})"
    text += f"|output_types=({types_of(written, most)})"
    kept = ctypes.create_string_buffer((text + "|multiplies=True" * multiplies).encode())
    driver.enter_op()
    try:
        yield
    finally:
        driver.leave_op(itself, kept)


@driver.Describe
def itself(address: int) -> int:
    return address
