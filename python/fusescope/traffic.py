"""Counts the bytes that a kernel of Inductor's reads and writes.

Inductor's own count is for a scheduler node, which may be several kernels, and for a fused one it takes every
buffer whole: all of an embedding's table for a lookup of one row.
"""

import collections
import math
from collections.abc import Iterable
from typing import Any

import sympy
from torch._inductor.virtualized import V


def size_of(expression: Any) -> int:
    """With symbolic sizes as they were when the graph was compiled, and 0 where they depend on data."""
    sizes = V.graph.sizevars
    values = getattr(sizes, "backed_var_to_val", None) or getattr(sizes, "var_to_val", {})
    try:
        return int(sympy.sympify(expression).xreplace(values))
    except TypeError:
        return 0


def bytes_of(name: str, most_elements: float = math.inf) -> int:
    try:
        buffer = V.graph.get_buffer(name)
        return int(min(size_of(buffer.get_numel()), most_elements)) * buffer.get_dtype().itemsize
    except (NotImplementedError, TypeError, AttributeError):
        return 0


def bytes_moved(accesses: Iterable[tuple[Any, Any]]) -> int:
    """For pairs of a loop and one of its reads or writes. No element counts twice."""
    direct: dict[str, dict[Any, int]] = collections.defaultdict(dict)
    by_loop: dict[str, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
    for part, access in accesses:
        if hasattr(access, "is_indirect") and hasattr(access, "size") and not access.is_indirect():
            direct[access.name][access.index, access.size] = size_of(access.get_numel())
        elif part.is_template():
            direct[access.name][None] = size_of(access.get_numel())
        else:
            # Data choose the elements, one for each turn of the loop. Fused loops look up the same ones.
            by_loop[access.name][part] += size_of(math.prod(map(math.prod, part.get_ranges())))
    return sum(
        bytes_of(name, sum(direct[name].values()) + max(by_loop[name].values(), default=0))
        for name in {*direct, *by_loop}
    )


def traffic_of(parts: list[Any]) -> tuple[int, int]:
    """The bytes read and written. What only passes from one of its loops to another stays in registers."""
    loops = {part.get_name() for part in parts}
    own = {buffer.get_name(): buffer for part in parts for buffer in part.get_outputs()}
    kept = {
        name
        for name, buffer in own.items()
        if buffer.get_mutations() or any(user.node.get_name() not in loops for user in buffer.users)
    }
    # A loop that overwrites a buffer depends on it as a whole, only to run after those that read it.
    overwritten = {name for buffer in own.values() for name in buffer.get_mutations()}
    unmutated = V.graph.scheduler.mutation_real_name
    reads = [
        (part, each)
        for part in parts
        for each in part.read_writes.reads
        if each.name not in own
        and type(each).__name__ != "WeakDep"
        and not (type(each).__name__ == "StarDep" and {each.name, unmutated.get(each.name)} & overwritten)
    ]
    writes = [(part, each) for part in parts for each in part.read_writes.writes if each.name in kept]
    return bytes_moved(reads), bytes_moved(writes)
