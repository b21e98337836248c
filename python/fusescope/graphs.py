"""Records FX graphs, and follows each node from one to the next.

A node is known by a tag in its `meta`. PyTorch copies that wherever it copies a node, and, once the tag is
among _COPY_META_FIELDS, onto every op that it traces from the node. So a node with another's tag is that same
node if it does the same and the first is gone, and otherwise was made from it. Two kinds of new node get no
tag. A backward op shares its sequence number with its forward op. What a pass puts in place of some nodes
feeds the users that they fed.
"""

import collections
import dataclasses
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from torch.utils._pytree import tree_leaves

from fusescope.log import Log
from fusescope.places import Places
from fusescope.spelling import attributes_of, kind_of, op_name, type_of, value_of

TAG = "fusescope_node"
HOLDERS = re.compile(r"\._(modules|parameters|buffers)\b")


@dataclasses.dataclass(eq=False)
class Known:
    """An FX node through all of its plan's passes."""

    id: int
    value: int
    kind: str
    plan: "Plan"
    module: int
    part_of: tuple[
        int, str
    ]  #: The node of Dynamo's that it came from, and the ATen op that it was decomposed from.
    holder: Any = None  #: The FX node that it was last seen as.
    label: str = ""  #: Of a placeholder that is drawn as plumbing, since it is a weight, a size or saved.
    output: tuple[int, int] = (0, 0)
    version: tuple[Any, int] | None = None  #: Its row, with what that was made from.


@dataclasses.dataclass(eq=False)
class Plan:
    id: int
    entry: int  #: Its graphs' Param node, which also stands for a whole run of it on the timeline.
    exit: int
    module: int = 0
    is_backward: bool = False
    groups: int = 0
    compile_ns: int = 0  #: Of a backward plan.
    ending: tuple[tuple[str, str], ...] = ()  #: The Return node's attributes.
    backward: "Plan | None" = None
    parts: list["Plan"] = dataclasses.field(default_factory=list)  #: Where its graph was cut, as DDP does.
    inputs: list[Known] = dataclasses.field(default_factory=list)
    feeders: dict[Known, list[Known]] = dataclasses.field(default_factory=dict)  #: In its last graph.
    results: list[Known | None] = dataclasses.field(default_factory=list)  #: Of its last graph.
    last: tuple[list[int], int] = ([], 0)


def source_of(placeholder: Any) -> str:
    source = getattr(getattr(placeholder, "_dynamo_source", None), "name", placeholder.name)
    return source() if callable(source) else source


def path_of(placeholder: Any) -> str:
    """Dynamo's "L['self']._modules['first']._parameters['weight']" gives "self.first.weight"."""
    path = HOLDERS.sub("", source_of(placeholder)).replace("['", ".").replace("']", "")
    return path.removeprefix("L.").removeprefix("G.")


def label_of(node: Any, plan: Plan) -> str:
    if node.op == "get_attr":
        return str(node.target)
    if HOLDERS.search(source_of(node)):
        return path_of(node).removeprefix("self.")
    if not hasattr(value_of(node), "dtype"):
        return str(value_of(node))
    return f"saved {node.name}" if plan.is_backward and not node.name.startswith("tangent") else ""


class Graphs:
    def __init__(self, log: Log, places: Places) -> None:
        self.log, self.places = log, places
        self.known: dict[int, Known] = {}
        self.after_record: Callable[[Any, Plan, str, str], None] = lambda *_: None
        self._dtypes: set[str] = set()
        self._names: collections.Counter[str] = collections.Counter()

    def add_plan(self, module: int = 0, **columns: Any) -> Plan:
        entry, exit = self.log.add("nodes"), self.log.add("nodes")
        return Plan(self.log.add("plans", **columns), entry, exit, module, columns["kind"] == "backward")

    def add_value(self, name: str) -> int:
        self._names[name] += 1
        return self.log.add("value_names", name=f"{name}.{self._names[name] - 1}".removesuffix(".0"))

    def type_id(self, text: str) -> int:
        self._dtypes.add(text.partition("(")[0])
        return self.log.intern("types", text=text)

    def has_dtype(self, spelled: str) -> bool:
        return spelled in self._dtypes

    def version(
        self, node: int, kind: str, inputs: Iterable[int] = (), outputs: Iterable[Any] = (), **more: Any
    ) -> int:
        columns = {"node_id": node, "kind": kind, "inputs": tuple(inputs), "outputs": tuple(outputs), **more}
        return self.log.intern("node_versions", **columns)

    def of(self, node: Any) -> Known:
        return self.known[node.meta[TAG]]

    def known_in(self, graph: Any) -> list[Known]:
        return [self.of(node) for node in graph.nodes if node.meta.get(TAG) in self.known]

    def record(self, graph: Any, plan: Plan, name: str, stage: str = "step", **columns: Any) -> None:
        """A pass with no name is left out unless it changed something."""
        *nodes, output = graph.nodes
        if stage == "autograd" and not plan.is_backward:
            self._carry_inputs(nodes, plan)
        self._identify(nodes, plan)
        if stage == "dynamo":
            plan.inputs = [self.of(node) for node in nodes if node.op == "placeholder"]
            for known in map(self.of, nodes):  # In a part of a graph, each is a copy of the whole's node.
                known.part_of = known.id, known.part_of[1]
        versions, arguments = [], []
        for node in nodes:
            known = self.of(node)
            # FX replaces these objects whenever it changes a node, so that most nodes need no second look.
            made_from = (node, node.target, node._args, node._kwargs, value_of(node))
            if known.version is None or any(
                a is not b for a, b in zip(known.version[0], made_from, strict=True)
            ):
                known.version = made_from, self._describe(node, known)
            if known.version[1]:
                versions.append(known.version[1])
            else:
                arguments.append(known.output)
        self.add_pass(
            plan,
            arguments,
            versions,
            [self.of(each).value for each in output.all_input_nodes],
            name,
            stage,
            **columns,
        )
        plan.feeders = {self.of(node): [self.of(each) for each in node.all_input_nodes] for node in nodes}
        plan.results = [self.of(each) if hasattr(each, "meta") else None for each in tree_leaves(output.args)]
        self.after_record(graph, plan, name, stage)

    def add_pass(
        self,
        plan: Plan,
        arguments: list[Any],
        body: list[int],
        results: list[int],
        name: str,
        stage: str,
        **columns: Any,
    ) -> None:
        versions = [
            self.version(plan.entry, "prim::Param", outputs=arguments),
            *body,
            self.version(plan.exit, "prim::Return", results, attributes=plan.ending),
        ]
        if versions != plan.last[0]:
            plan.last = versions, self.log.add("graphs", versions=versions)
        elif not name:
            return
        columns.update(name=name or "between passes", stage=stage, call_id=self.log.call)
        self.log.add("passes", plan_id=plan.id, graph_id=plan.last[1], **columns)

    def _describe(self, node: Any, known: Known) -> int:
        """Its version, or 0 for an argument of the graph."""
        known.output = known.value, self.type_id(type_of(value_of(node)))
        if node.op not in ("placeholder", "get_attr"):
            inputs = (self.of(each).value for each in node.all_input_nodes)
            return self.version(known.id, known.kind, inputs, [known.output], attributes=attributes_of(node))
        attributes = (("name", json.dumps(known.label, ensure_ascii=False)),)
        return (
            self.version(known.id, known.kind, (), [known.output], attributes=attributes)
            if known.label
            else 0
        )

    def _carry_inputs(self, nodes: list[Any], plan: Plan) -> None:
        """AOTAutograd renames the inputs, but keeps their order unless some alias each other."""
        inputs = [node for node in nodes if node.op == "placeholder" and not node.name.startswith("tangent")]
        if len(inputs) == len(plan.inputs):
            for node, known in zip(inputs, plan.inputs, strict=True):
                node.meta[TAG] = known.id

    def _identify(self, nodes: list[Any], plan: Plan) -> None:
        present, strangers = set(), []
        for node in nodes:
            known = self.known.get(node.meta.get(TAG, 0))
            if known and known.holder is node and known.kind == kind_of(node):
                present.add(known)
            else:
                strangers.append((node, known))
        new = []
        for node, known in strangers:
            if known and known not in present and known.plan is plan and known.kind == kind_of(node):
                known.holder = node
                present.add(known)
            else:
                new.append((node, known))
        if not new:
            return
        replaced = self._replaced([node for node, _ in new], plan, present)
        forward = {node.meta.get("seq_nr"): known for node, known in reversed(new) if known}
        for node, known in new:
            known = known or (forward.get(node.meta["seq_nr"]) if "seq_nr" in node.meta else None)
            self._add(node, plan, [known] if known else replaced.get(node, []))

    def _replaced(self, new: list[Any], plan: Plan, present: set[Known]) -> dict[Any, list[Known]]:
        """For each new node, the nodes that are gone and that fed what it now feeds."""
        if not present:
            return {}
        replaced: dict[Any, list[Known]] = {}
        for node in reversed(new):
            gone: dict[Known, None] = {}
            for user in node.users:
                gone.update(dict.fromkeys(replaced.get(user, [])))
                if user in replaced:
                    continue
                if user.op == "output":  # It is not recorded, and each of its results keeps its place.
                    results = zip(tree_leaves(user.args), plan.results, strict=False)
                    pending = [was for now, was in results if now is node and was]
                else:
                    pending = plan.feeders.get(self.of(user), [])
                while pending := [each for each in pending if each not in present and each not in gone]:
                    gone.update(dict.fromkeys(pending))
                    pending = [feeder for each in pending for feeder in plan.feeders.get(each, [])]
            replaced[node] = sorted(gone, key=lambda each: each.id)[:16]
        for node in new:  # One that feeds nothing changes in place what was made along with it.
            inputs = (replaced.get(each) for each in node.all_input_nodes)
            replaced[node] = replaced[node] or next(filter(None, inputs), [])
        return replaced

    def _add(self, node: Any, plan: Plan, origins: list[Known]) -> None:
        is_argument = node.op in ("placeholder", "get_attr")
        module = self.places.innermost_module(node.meta.get("nn_module_stack") or {})
        module = origins[0].module if origins and origins[0].module else module or plan.module
        location = 0 if origins or is_argument else self.places.traced_at(node.stack_trace or "")
        row = self.log.add(
            "nodes", origins=[each.id for each in origins], location_id=location, module_id=module
        )
        label = label_of(node, plan) if is_argument else ""
        op = node.meta.get("original_aten") or node.target
        wholes = {each.part_of for each in origins}
        part_of = origins[0].part_of[0] if origins else row, op_name(op) if hasattr(op, "_schema") else ""
        part_of = (
            origins[0].part_of if len(wholes) == 1 and origins[0].part_of[0] != origins[0].id else part_of
        )
        self.known[row] = Known(
            row, self.add_value(node.name), kind_of(node), plan, module, part_of, node, label
        )
        node.meta[TAG] = row
