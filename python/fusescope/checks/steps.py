"""An FX graph as it was at one moment, which can still be run after passes have rewritten it."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.node import map_arg

from fusescope.graphs import TAG
from fusescope.spelling import value_of


@dataclasses.dataclass(eq=False)
class Step:
    node: Any  #: What other steps' arguments know it by.
    id: int  #: Its row in the session.
    op: str
    target: Any  #: An attribute or a submodule is looked up already.
    arguments: tuple[Any, Any]
    inputs: list[Any]

    @property
    def is_op(self) -> bool:
        """It gives tensors, or changes one."""
        value = value_of(self.node)
        is_silent = value is None and any(isinstance(value_of(each), torch.Tensor) for each in self.inputs)
        is_call = self.op == "call_function" or self.op == "call_method"
        return is_call and (isinstance(value, torch.Tensor) or is_silent)

    def evaluate(self, values: dict[Any, Any]) -> Any:
        if self.op == "get_attr":
            return self.target
        args, kwargs = map_arg(self.arguments, values.__getitem__)
        if self.op == "call_method":
            return getattr(args[0], self.target)(*args[1:], **kwargs)
        return self.target(*args, **kwargs)


@dataclasses.dataclass(eq=False)
class Steps:
    placeholders: list[Step]
    body: list[Step]
    results: Any

    @staticmethod
    def of(graph: Any) -> "Steps":
        """FX replaces a node's arguments whenever it changes them, so they need no copy."""
        *nodes, output = graph.nodes
        steps = Steps([], [], output.args[0])
        for node in nodes:
            is_held = node.op in ("get_attr", "call_module")
            target = operator.attrgetter(node.target)(graph.owning_module) if is_held else node.target
            step = Step(node, node.meta[TAG], node.op, target, (node.args, node.kwargs), node.all_input_nodes)
            (steps.placeholders if node.op == "placeholder" else steps.body).append(step)
        return steps

    def returned(self) -> list[Any]:
        nodes: list[Any] = []
        map_arg(self.results, nodes.append)
        return nodes

    def by_node(self) -> dict[Any, Step]:
        return {step.node: step for step in (*self.placeholders, *self.body)}

    def run(self, inputs: Sequence[Any], see: Callable[[Step, Any], None] = lambda *_: None) -> Any:
        last_use = {node: step for step in self.body for node in step.inputs} | dict.fromkeys(self.returned())
        values = {step.node: each for step, each in zip(self.placeholders, inputs, strict=True)}
        for step in self.placeholders:
            see(step, values[step.node])
        for step in self.body:
            values[step.node] = step.evaluate(values)
            see(step, values[step.node])
            for node in step.inputs:
                if last_use[node] is step:
                    del values[node]
        return map_arg(self.results, values.__getitem__)

    def up_to(self, last: Step) -> "Steps":
        """It returns each tensor that the rest would need."""
        end = self.body.index(last) + 1
        body, rest = self.body[:end], self.body[end:]
        needed = {last.node, *self.returned(), *(node for step in rest for node in step.inputs)}
        results = tuple(
            step.node
            for step in body
            if step.node in needed and step.is_op and isinstance(value_of(step.node), torch.Tensor)
        )
        # These leave the contexts that were entered, such as autocast.
        made = {step.node for step in body}
        closing = [
            each
            for each in rest
            if not each.is_op and each.op == "call_function" and value_of(each.node) is None
        ]
        return Steps(
            self.placeholders, body + [each for each in closing if made.issuperset(each.inputs)], results
        )

    def only(self, nodes: set[Any]) -> "Steps":
        """Those steps, which take what they need from any other as an input."""
        body, known = [step for step in self.body if step.node in nodes], self.by_node()
        outside = dict.fromkeys(node for step in body for node in step.inputs if node not in nodes)
        return Steps([known[node] for node in outside], body, tuple(step.node for step in body[-1:]))

    def module(self) -> Any:
        """A new one, for a compiler to do with as it likes."""
        graph, held = torch.fx.Graph(), dict[str, Any]()
        nodes = {step.node: graph.placeholder(step.node.name) for step in self.placeholders}
        for step in self.body:
            target = step.target
            if step.op in ("get_attr", "call_module"):
                held[target := f"held_{len(held)}"] = step.target
            args, kwargs = map_arg(step.arguments, nodes.__getitem__)
            nodes[step.node] = graph.create_node(step.op, target, tuple(args), dict(kwargs), step.node.name)
        graph.output(map_arg(self.results, nodes.__getitem__))
        return torch.fx.GraphModule(held, graph)
