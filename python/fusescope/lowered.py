"""Tells which ATen ops one of Inductor's loops computes.

A loop's `origins` say too much. They hold all that stood behind any argument of the op which was being
lowered when the loop was made, even what other loops have computed and stored. So this goes back from that op
through the FX graph, and stops at the buffers that the loop reads.
"""

import dataclasses
from typing import Any

from torch._inductor import ir

from fusescope.spelling import value_of


@dataclasses.dataclass
class Values:
    """What Inductor made of a graph, as it is heard of."""

    of_nodes: dict[Any, Any] = dataclasses.field(default_factory=dict)  #: By FX node.
    copies: list[tuple[Any, Any]] = dataclasses.field(
        default_factory=list
    )  #: Each with what it is a copy of.


def content_of(value: Any) -> tuple[Any, bool]:
    """The buffer or the loop that is behind a lowered value, and whether the value is a view of it."""
    is_view = False
    while isinstance(value, ir.MutableBox | ir.BaseView):
        is_view, value = is_view or isinstance(value, ir.BaseView), value.data
    return value, is_view


class Lowered:
    def __init__(self, lowering: Any, values: Values) -> None:
        self.order = {node: at for at, node in enumerate(lowering.module.graph.nodes)}
        self._unmutated = lowering.scheduler.mutation_real_name
        self._contents = {node: content_of(value) for node, value in values.of_nodes.items()}
        self._buffers = {
            node: content.name
            for node, (content, is_view) in self._contents.items()
            if isinstance(content, ir.Buffer) and not is_view
        }
        self._copied = {id(content_of(copy)[0]): content_of(source)[0] for copy, source in values.copies}

    def origins(self, part: Any) -> list[Any]:
        found = [node for node in part.node.origins if node in self.order and node.op == "call_function"]
        return sorted(found, key=self.order.__getitem__)

    def computed_by(self, part: Any, is_preparing: bool) -> list[Any]:
        """`is_preparing`: the last of its origins is another's op, and this makes an argument of it."""
        if not (origins := self.origins(part)):
            return []
        last, listed = origins[-1], set(origins)
        reads = {self._unmutated.get(each.name, each.name) for each in part.read_writes.reads}
        behind = {each: self._behind(each, listed, reads) for each in last.all_input_nodes}
        if self._buffers.get(last) not in part.get_buffer_names():
            # The op takes several loops, and this one may need only some of its arguments.
            behind = {each: found for each, found in behind.items() if found[1] <= reads}
        if is_preparing and behind:
            best = max(behind, key=lambda each: (*self._likeness(each, part.node), len(behind[each][1])))
            behind = {best: behind[best]}
        computed = {op for ops, _ in behind.values() for op in ops}
        return [each for each in origins if each in computed or (each is last and not is_preparing)]

    def _likeness(self, node: Any, buffer: Any) -> tuple[bool, bool]:
        """Whether the buffer is known to hold the node's value, and whether it at least looks so."""
        content, value = self._contents.get(node, (None,))[0], value_of(node)
        is_same = content is buffer or content is self._copied.get(id(buffer), buffer)
        return is_same, getattr(value, "dtype", None) == buffer.get_dtype()

    def _behind(self, node: Any, listed: set[Any], reads: set[str]) -> tuple[set[Any], set[str]]:
        """The ops that a loop must compute to have this value, and the buffers that those start from."""
        ops, buffers, pending = set(), set(), [node]
        while pending:
            node = pending.pop()
            name = self._buffers.get(node)
            if name and (name in reads or node not in listed):
                buffers.add(name)
            elif node not in ops:
                ops.add(node)
                # A size that is read from a tensor needs none of its values.
                pending += node.all_input_nodes if not is_number(node) else []
        return ops, buffers


def is_number(node: Any) -> bool:
    return type(value_of(node)).__name__.startswith("Sym")
