"""Draws Inductor's schedule as a graph.

A unit is what runs as one: a loop before fusion, a kernel after it, or a library call. Between units the
graph has the buffers that they really read and write. Inside a unit it has the ATen ops that the unit was
lowered from. Inductor recomputes cheap ops wherever they are needed, so an op can be in several units. The
first holds the op itself, and the others hold copies.
"""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from fusescope.graphs import TAG, Graphs, Plan
from fusescope.lowered import Lowered
from fusescope.spelling import attributes_of, tensor_type

FARTHEST_VIEW = 8


@dataclasses.dataclass(eq=False)
class Unit:
    node: int
    parts: list[Any]  #: Scheduler nodes.
    members: dict[Any, int]  #: FX nodes, with the ids that they have here. A library call has one.
    kind: str = ""  #: Empty for a library call.
    callee: str = ""  #: Of a library call that Inductor had planned as a loop.


def is_output_of_call(part: Any) -> bool:
    return type(part.node).__name__ == "MultiOutput"


def does_nothing(part: Any) -> bool:
    """A concatenation whose inputs are computed straight into its buffer."""
    return type(part).__name__ == "NopKernelSchedulerNode"


def is_library_call(part: Any) -> bool:
    return part.is_extern() and not is_output_of_call(part)


class Units:
    def __init__(self, graphs: Graphs, plan: Plan, lowering: Any, parts: list[Any], lowered: Lowered) -> None:
        self.graphs, self.plan, self.lowering, self.parts = graphs, plan, lowering, parts
        self.lowered, self.order, self.origins = lowered, lowered.order, lowered.origins
        self.arguments = {node.name: graphs.of(node) for node in self.order if node.op == "placeholder"}
        self.maker = {buffer: part for part in parts for buffer in part.get_buffer_names()}
        self.outputs = {
            name: (graphs.add_value(name), graphs.type_id(self.type_of(name))) for name in self.maker
        }
        self.outputs.update((name, known.output) for name, known in self.arguments.items())
        self._ids: dict[tuple[Any, str], int] = {}
        self._taken: set[Any] = set()
        self.library_calls = {part: self._library_call(part) for part in parts if is_library_call(part)}
        self._place = {part: at for at, part in enumerate(parts)}
        self._called = {
            self.main_op(part): self._place[part]
            for part in parts
            if is_library_call(part) or part.is_template()
        }

    def type_of(self, name: str) -> str:
        try:
            buffer = self.lowering.get_buffer(name)
            return tensor_type(
                buffer.get_dtype(), buffer.get_size(), buffer.get_stride(), buffer.get_device()
            )
        except (NotImplementedError, AssertionError, AttributeError, RuntimeError):
            return "Tensor"  # It stands for several tensors, or for a change to another.

    def _id(self, member: Any, part: Any) -> int:
        key = member, part.get_name()
        if key not in self._ids:
            known = self.graphs.of(member)
            copy = member in self._taken and self.graphs.log.add(
                "nodes", origins=[known.id], module_id=known.module
            )
            self._ids[key] = copy or known.id
            self._taken.add(member)
        return self._ids[key]

    def main_op(self, part: Any) -> Any:
        main = part.node.origin_node
        main = (
            main
            if main in self.order and main.op == "call_function"
            else next(reversed(self.origins(part)), None)
        )
        while main is not None and self.graphs.of(main).kind == "prim::TupleIndex":
            main = main.args[0]
        return main

    def _library_call(self, part: Any) -> Unit:
        if (main := self.main_op(part)) is None:
            return Unit(self.graphs.log.add("nodes"), [part], {})
        return Unit(self._id(main, part), [part], {main: self._id(main, part)})

    def called_as(self, part: Any) -> Unit | None:
        """The library call that runs a part, which may have been planned as a loop or a template.

        Under max-autotune a product is a template until fusion is over. Where the library then wins,
        Inductor puts a new part in its place, under the same name.
        """
        if part not in self.library_calls and not is_output_of_call(part):
            names = [name for name in part.get_buffer_names() if name in self.maker]
            if not names:
                return None
            at = self._place[part] = self._place[self.maker[names[0]]]
            self.parts[at] = part
            self.maker.update(dict.fromkeys(names, part))
            self.library_calls[part] = self._library_call(part)
        return self.library_calls.get(part)

    def _prepares_for(self, member: Any, part: Any) -> bool:
        """Inductor also lists a library call among the origins of the loops that compute its arguments."""
        return member in self._called and self._place[part] < self._called[member]

    def group(self, parts: list[Any], kind: str) -> Unit:
        members: dict[Any, int] = {}
        for part in parts:
            is_preparing = any(self._prepares_for(last, part) for last in self.origins(part)[-1:])
            for member in self.lowered.computed_by(part, is_preparing):
                if member not in members and not self._prepares_for(member, part):
                    members[member] = self._id(member, part)
        members = dict(sorted(members.items(), key=lambda each: self.order[each[0]]))
        # A kernel with no op of its own copies an argument into another layout, for the op that uses it.
        users = [op for part in parts for op in self.origins(part)[-1:]] + [
            user for part in parts for each in part.node.origins if each in self.order for user in each.users
        ]
        owners = members or {user: self.graphs.of(user).id for user in users[:1] if TAG in user.meta}
        # The first gives the group its line, and a constant may be shared with any part of the model.
        owners = dict(sorted(owners.items(), key=lambda each: not each[0].all_input_nodes))
        module = next((self.graphs.of(owner).module for owner in owners), 0)
        return Unit(
            self.graphs.log.add("nodes", origins=list(owners.values()), module_id=module),
            parts,
            members,
            kind,
        )

    def ops(self, unit: Unit) -> list[str]:
        """As the model called them: the several members that one op was decomposed into count once."""
        return [op for _, op in dict.fromkeys(self.graphs.of(each).part_of for each in unit.members) if op]

    def unfused(self) -> list[Unit]:
        parts = [part for part in self.parts if not is_output_of_call(part) and not does_nothing(part)]
        return [self.library_calls.get(part) or self.group([part], "inductor::Loop") for part in parts]

    def resolved(self, name: str) -> Iterator[str]:
        if name in self.maker and does_nothing(self.maker[name]):
            for each in self.maker[name].read_writes.reads:
                yield from self.resolved(each.name)
        elif name in self.outputs:
            yield name

    def reads(self, unit: Unit) -> list[str]:
        wanted = [
            each.name
            for part in unit.parts
            for each in part.read_writes.reads
            if type(each).__name__ != "WeakDep"
        ]
        names = dict.fromkeys(name for each in wanted for name in self.resolved(each))
        return [name for name in names if self.maker.get(name) not in unit.parts]

    def writers(self, units: list[Unit]) -> dict[str, Unit]:
        unit_of = {part: unit for unit in units for part in unit.parts}
        writers = {}
        for name, part in self.maker.items():
            while is_output_of_call(part) and part.read_writes.reads:
                part = self.maker.get(next(iter(part.read_writes.reads)).name, part.node)
            if part in unit_of:
                writers[name] = unit_of[part]
        return writers

    def results(self) -> list[str]:
        return list(
            dict.fromkeys(name for each in self.lowering.get_output_names() for name in self.resolved(each))
        )

    def record(self, units: list[Unit], name: str, stage: str, **columns: Any) -> None:
        reads, results = {unit: self.reads(unit) for unit in units}, self.results()
        used = {*results, *(name for names in reads.values() for name in names)}
        writes: dict[Unit, list[str]] = {unit: [] for unit in units}
        for buffer, unit in self.writers(units).items():
            writes[unit].append(buffer)
        body = [known.version[1] for known in self.arguments.values() if known.version and known.version[1]]
        for unit in units:
            body += self._versions(
                unit, reads[unit], [name for name in writes[unit] if name in used] or writes[unit][:1]
            )
        arguments = [known.output for known in self.arguments.values() if not known.label]
        self.graphs.add_pass(
            self.plan, arguments, body, [self.outputs[name][0] for name in results], name, stage, **columns
        )

    def _versions(self, unit: Unit, reads: list[str], writes: list[str]) -> list[int]:
        graphs, version = self.graphs, self.graphs.version
        inputs, outputs = [self.outputs[name][0] for name in reads], [self.outputs[name] for name in writes]
        if not unit.kind:
            call = unit.parts[0].node
            callee = unit.callee or getattr(call, "python_kernel_name", None) or type(call).__name__
            kind = next(
                (graphs.of(member).kind for member in unit.members), f"inductor::{type(call).__name__}"
            )
            return [version(unit.node, kind, inputs, outputs, attributes=(("library", json.dumps(callee)),))]

        feeds = {
            member: [self._source(each, unit, reads) for each in member.all_input_nodes]
            for member in unit.members
        }
        unread = [value for value in inputs if not any(value in each for each in feeds.values())]
        inside = [
            version(
                graphs.log.add("nodes"),
                "prim::Param",
                (),
                [self.outputs[name] for name in reads],
                parent_id=unit.node,
            )
        ]
        for member, node in unit.members.items():
            known, values = graphs.of(member), [*filter(None, feeds[member]), *unread]
            inside.append(
                version(
                    node,
                    known.kind,
                    values,
                    [known.output],
                    attributes=attributes_of(member),
                    parent_id=unit.node,
                )
            )
            unread = []
        made = ([each for each in self.origins(self.maker[name]) if each in unit.members] for name in writes)
        last = [each[-1] if each else None for each in made]
        results = [graphs.of(member).value for member in last if member is not None]
        inside.append(version(graphs.log.add("nodes"), "prim::Return", results, parent_id=unit.node))
        return [version(unit.node, unit.kind, inputs, outputs, blocks=("Subgraph",)), *inside]

    def _source(self, node: Any, unit: Unit, reads: list[str]) -> int:
        """The value inside the unit that an FX node is known by: a member's, or that of a buffer which it
        reads.
        """
        for _ in range(FARTHEST_VIEW):
            if node in unit.members:
                return self.graphs.of(node).value
            for name in reads:
                maker = self.maker.get(name)
                if name == node.name or (
                    maker and node is (maker.node.origin_node or next(reversed(self.origins(maker)), None))
                ):
                    return self.outputs[name][0]
            if not node.all_input_nodes or TAG not in node.meta:
                break
            node = node.all_input_nodes[0]
        return 0
