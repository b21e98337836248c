"""The ops that reshape, multiply or combine a tile's elements.

A tile of rank n is a tensor of rank n + 1, whose first dimension runs over programs. A dimension along which
it does not vary has size 1, so index arithmetic stays as small as it is in the kernel's source.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fusescope.virtual_gpu.triton.arithmetic import Function, dtype_of
from fusescope.virtual_gpu.triton.ttir import Op

Combine = Callable[[list[Any]], list[Any]]


def whole(tile: Any, shape: tuple[int, ...]) -> Any:
    return tile.expand(tile.size(0), *shape)


def dot(op: Op) -> Function:
    first, second, result = op.types[0], op.types[1], op.types[-1]
    wide = torch.promote_types(
        dtype_of(result), torch.float32 if dtype_of(result).is_floating_point else torch.int32
    )
    return lambda a, b, c: (whole(a.to(wide), first.shape) @ whole(b.to(wide), second.shape) + c).to(c.dtype)


def histogram(op: Op) -> Function:
    source, bins = op.types[0].shape, torch.arange(op.types[-1].shape[0])

    def count(values: Any, mask: Any = None) -> Any:
        hits = whole(values, source).unsqueeze(2) == bins
        return (hits if mask is None else hits & mask.unsqueeze(2)).sum(1, dtype=torch.int32)

    return count


def gather(op: Op) -> Function:
    axis = 1 + int(op.attribute("axis"))
    source, result = op.types[0].shape, op.types[-1].shape

    def pick(tile: Any, indices: Any) -> Any:
        programs = max(tile.size(0), indices.size(0))
        places = indices.long().clamp(0, source[axis - 1] - 1)
        return tile.expand(programs, *source).gather(axis, places.expand(programs, *result))

    return pick


def rearranging(op: Op) -> Function | None:
    """Null for an op of another kind."""
    shapes = [each.shape for each in op.types]
    match op.name:
        case "tt.make_range":
            values = torch.arange(int(op.attribute("start")), int(op.attribute("end")), dtype=torch.int32)[
                None
            ]
            return lambda: values
        case "tt.splat":
            return lambda value: value.reshape(-1, *[1] * len(shapes[-1]))
        case "tt.unsplat":
            return lambda tile: tile.reshape(-1)
        case "tt.broadcast":
            return lambda tile: tile
        case "tt.expand_dims":
            axis = 1 + int(op.attribute("axis"))
            return lambda tile: tile.unsqueeze(axis)
        case "tt.reshape":
            return lambda tile: whole(tile, shapes[0]).reshape(-1, *shapes[-1])
        case "tt.trans":
            order = [1 + int(each) for each in op.attribute("order").split(",")]
            return lambda tile: tile.permute(0, *order)
        case "tt.join":
            return lambda a, b: torch.stack(torch.broadcast_tensors(a, b), -1)
        case "tt.split":
            return lambda tile: [tile[..., 0], tile[..., -1]]
        case "tt.cat":
            return lambda a, b: torch.cat(torch.broadcast_tensors(whole(a, shapes[0]), b), 1)
    maker = {"tt.dot": dot, "tt.histogram": histogram, "tt.gather": gather}.get(op.name)
    return maker(op) if maker else None


def is_sum(op: Op) -> bool:
    names = [each.name for each in op.blocks[0].ops[:-1]]
    return names in (["arith.addf"], ["arith.addi"]) and op.types[0].element != "i1"


def reduction(op: Op) -> Callable[[Combine, list[Any]], list[Any]]:
    """A tile's sizes are powers of two, so it can be folded in halves."""
    axis, shape, sums = 1 + int(op.attribute("axis")), op.types[0].shape, is_sum(op)

    def reduce(combine: Combine, tiles: list[Any]) -> list[Any]:
        tiles = list(torch.broadcast_tensors(*(whole(each, shape) for each in tiles)))
        if sums:
            return [tiles[0].sum(axis, dtype=tiles[0].dtype)]
        while tiles[0].size(axis) > 1:
            halves = [each.chunk(2, axis) for each in tiles]
            tiles = list(
                torch.broadcast_tensors(*combine([each[side] for side in (0, 1) for each in halves]))
            )
        return [each.squeeze(axis) for each in tiles]

    return reduce


def scan(op: Op) -> Callable[[Combine, list[Any]], list[Any]]:
    """Each round combines every element with the one that is twice as far before it as in the last."""
    axis, shape = 1 + int(op.attribute("axis")), op.types[0].shape
    size, flipped = shape[axis - 1], [axis] if op.attribute("reverse") == "true" else []

    def accumulate(combine: Combine, tiles: list[Any]) -> list[Any]:
        tiles = [
            each.flip(flipped) for each in torch.broadcast_tensors(*(whole(each, shape) for each in tiles))
        ]
        for distance in (2**power for power in range(size.bit_length() - 1)):
            pairs = [each.narrow(axis, start, size - distance) for start in (0, distance) for each in tiles]
            tiles = [
                torch.cat([old.narrow(axis, 0, distance), new.expand_as(pairs[0])], axis)
                for old, new in zip(tiles, combine(pairs), strict=True)
            ]
        return [each.flip(flipped) for each in tiles]

    return accumulate
