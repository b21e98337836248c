"""What a compiled graph saves for backward, what it computes again there, and Inductor's buffers."""

import math
from typing import Any

import torch

from fusescope.graphs import TAG, Graphs, Plan
from fusescope.spelling import value_of
from fusescope.traffic import bytes_of
from fusescope.units import Unit, Units


def storage_of(node: Any) -> int:
    value = value_of(node)
    return value.untyped_storage()._cdata if isinstance(value, torch.Tensor) and not value.is_sparse else 0


def size_as_traced(node: Any) -> int:
    """0 where it depends on data. Turning a symbolic size into an int would add a guard."""
    size = value_of(node).untyped_storage().nbytes()
    hint = size if isinstance(size, int) else size.node.hint
    return int(hint) if hint is not None and math.isfinite(hint) else 0


def record_partition(graphs: Graphs, plan: Plan, forward: Any, backward: Any) -> None:
    made = {node.name: node for node in forward.graph.nodes}
    weights = (
        node for node in made.values() if node.op == "placeholder" and node.meta.get(TAG) in graphs.known
    )
    seen = {0, *(storage_of(node) for node in weights if graphs.of(node).label)}
    for node in backward.graph.nodes:
        is_saved = node.op == "placeholder"
        is_forwards = node.name in made or (not is_saved and node.meta.get("partitioner_tag") == "is_forward")
        if node.op == "output" or not is_forwards or storage_of(node) in seen:
            continue
        seen.add(storage_of(node))
        graphs.log.add(
            "plan_tensors",
            plan_id=plan.id,
            role="saved" if is_saved else "recomputed",
            name=node.name,
            bytes=size_as_traced(node),
            node_id=node.meta.get(TAG, 0),
        )


def record_buffers(units: Units, launches: list[Unit], lines: list[Any]) -> None:
    """From the lines of the generated code, once Inductor has planned its memory."""
    writers = units.writers(launches)
    rows: dict[str, int] = {}
    for line in lines:
        is_reuse = type(line).__name__ == "ReuseLine"
        if not is_reuse and type(line).__name__ != "AllocateLine":
            continue
        buffer = line.reused_as if is_reuse else line.node
        name = buffer.get_name()
        if name not in units.maker:
            continue
        # A concatenation's buffer has no kernel of its own, and is allocated for that of its first part.
        writer = next((writers[each] for each in units.resolved(name) if each in writers), None)
        origin = units.main_op(units.maker[name])
        rows[name] = units.graphs.log.add(
            "plan_tensors",
            plan_id=units.plan.id,
            role="buffer",
            name=name,
            bytes=bytes_of(name),
            node_id=origin.meta.get(TAG, 0) if origin is not None else 0,
            writer_id=writer.node if writer else 0,
            reuses_id=rows.get(line.node.get_name(), 0) if is_reuse else 0,
        )
