"""All that a call leaves behind, by name, and how two such sets differ."""

import collections
import dataclasses
import functools
import logging
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from fusescope.checks.differences import Judgement, blankness, judge, least_scale_of

DEEPEST = 40
NOT_DATA = (type, types.ModuleType, types.FunctionType, types.MethodType, logging.Logger)


def parts_of(name: str, value: Any, through_objects: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (Mapping, list, tuple, collections.deque)):
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield f"{name}[{key!r}]", each
    elif dataclasses.is_dataclass(value) or through_objects:
        slots = (each for kind in type(value).__mro__ for each in vars(kind).get("__slots__", ()))
        fields: Any = {each: getattr(value, each, None) for each in slots} | getattr(value, "__dict__", {})
        for key, each in fields.items():
            if isinstance(value, torch.nn.Module) and key in ("_parameters", "_buffers", "_modules"):
                yield from ((f"{name}.{inner}", part) for inner, part in each.items())
            if not key.startswith("__"):
                yield f"{name}.{key}", each


def reachable(
    roots: Mapping[str, Any], through_objects: bool = True, skipped: tuple[type, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """Each value with a name for it, in order. PyTorch's own pytrees cannot look into most objects."""
    pending, seen = [(name, each, 0) for name, each in reversed(list(roots.items()))], set()
    while pending:
        name, value, depth = pending.pop()
        if isinstance(value, NOT_DATA + skipped):
            continue
        yield name, value
        if not is_leaf(value) and depth < DEEPEST and (isinstance(value, tuple) or id(value) not in seen):
            seen.add(id(value))
            pending += [(*each, depth + 1) for each in parts_of(name, value, through_objects)][::-1]


def is_numbers(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        return value.dtype.kind in "biufc"
    return isinstance(value, (torch.Tensor, int, float, complex))


def is_leaf(value: Any) -> bool:
    return value is None or isinstance(value, (str, bytes)) or is_numbers(value)


def copied(value: Any) -> Any:
    """Numbers become a plain tensor on the host, which nothing else can change."""
    if not is_numbers(value):
        return value
    if not isinstance(value, torch.Tensor):
        return torch.tensor(value.copy() if hasattr(value, "copy") else value, device="cpu")
    value = value.detach()
    value = value.to_padded_tensor(0) if value.is_nested else value
    value = value.dequantize() if value.is_quantized else value.to_dense()
    return value.to("cpu", copy=True)


def outputs_in(result: Any) -> dict[str, Any]:
    found = reachable({"output": result}, skipped=(torch.nn.Module,))
    return {name: copied(each) for name, each in found if is_leaf(each)}


def losses_in(result: Any) -> list[Any]:
    """Objects are searched last, since a model's cache is one."""
    for through_objects in (False, True):
        found = reachable({"": result}, through_objects, (torch.nn.Module,))
        if losses := [each for _, each in found if isinstance(each, torch.Tensor) and each.requires_grad]:
            break
    return losses


def uneven_like(loss: Any) -> Any:
    """A plain sum has no gradient through a softmax or a norm, so each element gets a weight of its own. They
    are eighths, which every dtype holds exactly.
    """
    if loss.layout != torch.strided or loss.is_nested:
        return torch.ones_like(loss)
    places = torch.arange(loss.numel(), device=loss.device)
    return ((places * 7 + places // 11) % 11 + 1).div(8).view(loss.shape).to(loss.dtype)


@dataclasses.dataclass
class Results:
    outputs: dict[str, Any]
    gradients: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: Inputs, buffers and other tensors that outlive the call, as it left them.
    state: dict[str, Any] = dataclasses.field(default_factory=dict)
    written: frozenset[str] = frozenset()

    def all(self) -> dict[str, Any]:
        return self.outputs | self.state | self.gradients

    def made(self) -> list[torch.Tensor]:
        """The tensors that the call gave or wrote to, unless they are empty."""
        values = [*self.outputs.values(), *self.gradients.values(), *map(self.state.get, self.written)]
        return [each for each in values if isinstance(each, torch.Tensor) and each.numel()]

    def blankness(self) -> str:
        """Why they could show no difference, such as "all zeros". Empty if they could."""
        kinds = list(map(blankness, self.made())) or ["empty"]
        return kinds[0] if all(kinds) else ""


@dataclasses.dataclass
class Difference:
    name: str
    is_gradient: bool
    judgement: Judgement


def form_of(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return repr(value)[:80]
    return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"


def judge_leaf(actual: Any, reference: Any, other: str, *circumstances: Any) -> Judgement:
    are_tensors = isinstance(actual, torch.Tensor) and isinstance(reference, torch.Tensor)
    if form_of(actual) != form_of(reference) or (not are_tensors and actual != reference):
        return Judgement(f"It is {form_of(actual)}, and the {other} one {form_of(reference)}.")
    if not are_tensors or actual is reference:
        return Judgement()
    judgement = judge(actual, reference, *circumstances)
    # A whole tensor of zeros or NaN points at a buffer that was never written, and not at arithmetic.
    for side, values in (("model's", actual), (other, reference)) if judgement.words else ():
        if values.numel() > 1 and (blank := blankness(values)):
            judgement.words += f" The {side} values are {blank}."
    return judgement


def differences(
    actual: Results,
    reference: Results,
    precision: Any = torch.float64,
    exact: Callable[[], Results | None] = lambda: None,
    other: str = "eager",
) -> Iterator[Difference]:
    """Those with no words are of values that rounding drowns."""

    def exact_leaf(name: str) -> Any:
        truth = exact()
        return truth.all().get(name) if truth else None

    ours, least = actual.all(), least_scale_of(reference.gradients.values())
    for name, wanted in reference.all().items():
        is_gradient = name in reference.gradients
        if name in ours:
            circumstances = precision, functools.partial(exact_leaf, name), least * is_gradient, is_gradient
            judgement = judge_leaf(ours[name], wanted, other, *circumstances)
        else:  # Libraries keep some things only while they are not being compiled.
            is_needed = name not in reference.state and isinstance(wanted, torch.Tensor)
            judgement = Judgement("It is missing." if is_needed else "")
        if judgement.words or judgement.is_drowned:
            yield Difference(name, is_gradient, judgement)
    for name in actual.outputs:
        if name not in reference.outputs and isinstance(ours[name], torch.Tensor):
            yield Difference(name, False, Judgement(f"The {other} result has no such part."))
