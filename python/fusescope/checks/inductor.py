"""Finds where Inductor changes a graph's results: in which pass, or else in which kernel.

The real compiled graph is run once, to see the inputs of each of Inductor's graphs, forward and backward.
Each form that a graph took is then run op by op on those. If the last form agrees with the first, the
kernels' buffers are set beside its values.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch._inductor.output_code import CompiledFxGraph
from torch._prims_common import clone_preserve_strides

from fusescope import marks
from fusescope.checks.differences import as_doubles, judge, largest, scales_of
from fusescope.checks.forms import Form, Forms
from fusescope.checks.graph_calls import GraphCall, without_autocast
from fusescope.checks.non_finite import NAN, Origin, origin_in, worst
from fusescope.checks.results import copied
from fusescope.checks.steps import Step, Steps
from fusescope.graphs import Plan
from fusescope.installed import Installed
from fusescope.schedule import Kernel
from fusescope.spelling import value_of


@dataclasses.dataclass
class Culprit:
    stage: str
    node: int = 0
    group: int = 0
    wrong_pass: str = ""
    first_nan: tuple[int, int] | None = None  #: Its node and its group.


@dataclasses.dataclass
class Ran:
    """One run of one of Inductor's graphs."""

    plan: Plan
    compiled: Any
    inputs: list[Any]


def cloned(values: Sequence[Any]) -> list[Any]:
    return [
        clone_preserve_strides(each.detach()) if isinstance(each, torch.Tensor) else each for each in values
    ]


def values_in(steps: Steps, inputs: Sequence[Any]) -> dict[Any, Any]:
    """By node, as each was when it was made."""
    values: dict[Any, Any] = {}
    steps.run(cloned(inputs), lambda step, value: values.update({step.node: cloned([value])[0]}))
    return values


def error_in(actual: Any, wanted: Any, precision: Any) -> float:
    """From 0 to 1, as a share of the values. 0 also where the two are no tensors of one shape."""
    if not all(isinstance(each, torch.Tensor) for each in (actual, wanted)) or actual.shape != wanted.shape:
        return 0
    actual, wanted = copied(actual), copied(wanted)
    if not judge(actual, wanted, precision).words:
        return 0
    gap = largest(as_doubles(actual) - as_doubles(wanted))
    return min(gap / (scales_of(wanted)[1] or 1), 1) or 1


def first_large(errors: dict[Any, float]) -> Any:
    """Rounding adds up along a model, so the first to differ at all may be innocent."""
    least = max(errors.values(), default=0) / 10
    return next((key for key, error in errors.items() if error > least), None)


def chains_in(forms: list[Form]) -> list[list[Form]]:
    """The forms in each have the same inputs and results. Dynamo's own is before the first."""
    chains: list[list[Form]] = []
    for form in forms:
        if form.stage == "autograd" or form.name == "partition":
            chains.append([])
        if chains:
            chains[-1].append(form)
    return chains


class Inquiry:
    def __init__(self, forms: Forms, graph: Installed, call: GraphCall, precision: Any) -> None:
        self.forms, self.schedule, self.precision = forms, forms.schedule, precision
        self.runs: list[Ran] = []

        def run_graph(compiled: Any, inputs: list[Any], original: Any = CompiledFxGraph.__call__) -> Any:
            if plan := self.schedule.plans_by_graph.get(id(compiled)):
                self.runs.append(Ran(plan, compiled, cloned(inputs)))
            return original(compiled, inputs)

        with mock.patch.object(CompiledFxGraph, "__call__", run_graph):
            call.run(graph.function, [])

    def last_form(self, ran: Ran) -> Steps:
        return self.forms.of[ran.plan][-1].steps

    def inputs_for(self, steps: Steps, ran: Ran) -> list[Any]:
        """The joint graph has the forward graph's inputs and the backward graph's gradients, by name."""
        kin = [each for each in self.runs if each.plan is ran.plan.backward] + [ran]
        named = {
            step.node.name: value
            for each in kin
            for step, value in zip(self.last_form(each).placeholders, each.inputs, strict=True)
        }
        for step in steps.placeholders:
            if step.node.name not in named:
                fake = value_of(step.node)
                sizes = [size.node.hint if hasattr(size, "node") else size for size in fake.shape]
                named[step.node.name] = torch.ones(sizes, dtype=fake.dtype, device=fake.device)
        return [named[step.node.name] for step in steps.placeholders]

    def group_of(self, node: int, ran: Ran) -> int:
        return next((each.group for each in self.kernels(ran) if node in each.members.values()), 0)

    def kernels(self, ran: Ran) -> list[Kernel]:
        return [each for each in self.schedule.kernels.values() if each.plan is ran.plan]

    def culprit(self) -> Culprit | None:
        with torch.no_grad(), without_autocast():
            for ran in self.runs:
                if found := self.wrong_pass(ran) or self.wrong_kernel(ran):
                    found.first_nan = self.first_nan()
                    return found
        return None

    def wrong_pass(self, ran: Ran) -> Culprit | None:
        for chain in chains_in(self.forms.of[ran.plan]):
            inputs = self.inputs_for(chain[0].steps, ran)
            call = GraphCall(chain[0].steps, inputs, False)
            reference = call.reference()
            for before, after in zip(chain, chain[1:], strict=False):
                if call.judge(lambda *given, after=after: after.steps.run(given), reference).difference:  # type: ignore[misc]
                    node = self.rewritten(before.steps, after.steps, inputs).id
                    return Culprit("Inductor", node, self.group_of(node, ran), after.name)
        return None

    def rewritten(self, before: Steps, after: Steps, inputs: list[Any]) -> Step:
        """The first op whose value the pass changed, or what the pass put in to feed it."""
        old, new = {step.id: step for step in before.body}, after.by_node()
        was, now = values_in(before, inputs), values_in(after, inputs)
        errors = {
            step: error_in(now[step.node], was[old[step.id].node], self.precision)
            for step in after.body
            if step.id in old and "empty" not in str(step.target)
        }
        if step := first_large(errors):
            fresh = [new[each] for each in step.inputs if new[each].id not in old and new[each].is_op]
            return next(iter(fresh), step)
        changed = [each for each in after.body if each.id not in old or each.inputs != old[each.id].inputs]
        gone = [each for each in before.body if each.node not in new]
        return next((each for each in (*changed, *reversed(gone)) if each.is_op), before.body[-1])

    @contextlib.contextmanager
    def reading_buffers(self, values: dict[Any, Any]) -> Iterator[dict[tuple[int, Any], float]]:
        """Gives the error of each buffer that a kernel writes, by the kernel's node and the buffer's."""
        errors, running = {}, list[int]()

        def leave() -> None:
            buffers, node = sys._getframe(1).f_locals, running.pop()
            kernel = self.schedule.kernels.get(node)
            for name, result in kernel.results.items() if kernel else ():
                if "empty" not in str(getattr(result, "target", "")):
                    errors[node, result] = error_in(buffers.get(name), values.get(result), self.precision)

        with mock.patch.multiple(marks, are_on=True, enter=running.append, leave=leave):
            yield errors

    def wrong_kernel(self, ran: Ran) -> Culprit | None:
        steps = self.last_form(ran)
        call = GraphCall(steps, ran.inputs, False)
        if not (found := call.judge(lambda *given: ran.compiled(list(given))).difference):
            return None
        values = values_in(steps, ran.inputs)
        with self.reading_buffers(values) as errors:
            ran.compiled(cloned(ran.inputs))
        if first := first_large(errors):
            kernel, step = self.schedule.kernels[first[0]], steps.by_node()[first[1]]
        else:  # The buffer is an input, or a library wrote it.
            step = call.maker_of(found.name)
            kernels = [each for each in self.kernels(ran) if step.node in each.members]
            if not kernels:
                return Culprit("Inductor", step.id)
            kernel = kernels[0]
        with contextlib.suppress(Exception):
            inside = steps.only(set(kernel.members))
            given = [values[each.node] for each in inside.placeholders]
            step = GraphCall(inside, given, False).first_wrong_step(torch._inductor.compile) or step
        return Culprit("Inductor", step.id, kernel.group)

    def first_nan(self) -> tuple[int, int] | None:
        """The node that makes it, and that node's group."""
        for ran in self.runs:
            if worst(ran.inputs) != NAN and worst(ran.compiled(cloned(ran.inputs))) == NAN:
                origin: Origin | None = origin_in(self.last_form(ran), cloned(ran.inputs))
                step = origin.step if origin and origin.is_nan else self.first_nan_in_kernels(ran)
                return (step.id, self.group_of(step.id, ran)) if step else None
        return None

    def first_nan_in_kernels(self, ran: Ran) -> Step | None:
        """For a NaN that appears only once compiled. The first op to differ may be an earlier one."""

        def makes_nan(part: GraphCall) -> bool:
            return worst(part.compiled_by(torch._inductor.compile)(*cloned(ran.inputs))) == NAN

        with contextlib.suppress(Exception):
            return GraphCall(self.last_form(ran), ran.inputs, False).first_step_where(makes_nan)
        return None
