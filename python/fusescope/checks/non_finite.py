"""Finds the op that makes the first NaN or infinity which reaches a graph's results."""

import bisect
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fusescope.checks.graph_calls import without_autocast
from fusescope.checks.modes import tensors_in
from fusescope.checks.steps import Step, Steps

FINE, MASKED, INFINITE, NAN = range(4)


def conditions(values: Any) -> list[int]:
    """Of each tensor in them, with one wait for each device. Some elements of -inf are a mask, as for
    attention.
    """
    tensors = tensors_in(values)
    ends: dict[Any, dict[int, Any]] = {}
    for at, each in enumerate(tensors):
        if each.is_floating_point() and each.numel() and each.layout == torch.strided and not each.is_meta:
            wide = each.detach() if each.element_size() > 1 else each.detach().float()
            ends.setdefault(each.device, {})[at] = torch.stack(wide.aminmax()).double()
    found = [FINE] * len(tensors)
    for pairs in ends.values():
        for at, (low, high) in zip(pairs, torch.stack(list(pairs.values())).tolist(), strict=True):
            found[at] = (
                NAN
                if math.isnan(high)
                else INFINITE
                if math.isinf(high)
                else MASKED
                if math.isinf(low)
                else FINE
            )
    return found


def worst(values: Any) -> int:
    return max(conditions(values), default=FINE)


@dataclasses.dataclass
class Origin:
    step: Step
    is_nan: bool
    fed_by: Step | None = None  #: The op that made the infinity which it turned into NaN.
    becomes_nan_in: Step | None = None

    @property
    def is_meant(self) -> bool:
        """The value is a constant, or is memory that nothing has written yet."""
        constants = [each for each in tree_leaves(self.step.arguments) if isinstance(each, float)]
        is_constant = any(math.isnan(each) if self.is_nan else math.isinf(each) for each in constants)
        is_given = self.step.op == "get_attr" or (self.step.op == "placeholder" and not self.is_nan)
        return is_constant or is_given or "empty" in str(self.step.target)


def origin_in(steps: Steps, inputs: Sequence[Any]) -> Origin | None:
    """Goes back from the results, since a NaN that a `where` discards does no harm."""
    found: dict[Any, int] = {}
    known = steps.by_node()

    def see(step: Step, value: Any) -> None:
        found[step.node] = worst(value)

    def source(node: Any, least: int) -> Step:
        while earlier := [each for each in known[node].inputs if found[each] >= least]:
            node = max(earlier, key=found.__getitem__)
        return known[node]

    steps.run(inputs, see)
    # What nothing reads has changed an input in place.
    read = {node for step in steps.body for node in step.inputs}
    ends = [*steps.returned(), *(step.node for step in steps.body if step.node not in read)]
    origins = []
    for end in sorted(
        (each for each in ends if found[each] >= INFINITE), key=found.__getitem__, reverse=True
    ):
        step = source(end, NAN if found[end] == NAN else MASKED)
        feeders = [source(each, MASKED) for each in step.inputs if found[each] != FINE]
        origins.append(Origin(step, found[end] == NAN, next(iter(feeders), None)))
    return next((each for each in origins if not each.is_meant), next(iter(origins), None))


def origin_in_gradients(steps: Steps, inputs: Sequence[Any], tangents: Any) -> Origin | None:
    """`tangents` gives the gradient of each output. Autograd numbers its functions in the order that they are
    made, which tells the op of each.
    """
    ends: list[int] = []
    result = steps.run(inputs, lambda step, _: ends.append(torch.autograd._get_sequence_nr()))
    ordered, origins = [*steps.placeholders, *steps.body], []

    def see(number: int, made: Any, given: Any) -> None:
        if (condition := worst(made)) > max(worst(given), MASKED):
            origins.append(Origin(ordered[bisect.bisect_right(ends, number)], condition == NAN))

    losses = [each for each in tensors_in(result) if each.requires_grad]
    pending, seen = [each.grad_fn for each in losses], set()
    while pending:
        if (function := pending.pop()) and function not in seen and not hasattr(function, "variable"):
            seen.add(function)
            function.register_hook(functools.partial(see, function._sequence_nr()))
            pending += [each for each, _ in function.next_functions]
    with without_autocast():
        torch.autograd.backward(losses, list(map(tangents, losses)))
    # An infinite slope becomes NaN only further back, at an op that is innocent.
    if origins and not origins[0].is_nan:
        origins[0].becomes_nan_in = next((each.step for each in origins if each.is_nan), None)
    return next(iter(origins), None)
