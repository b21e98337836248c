"""What a call may change besides its result, so that it can be compared and then put back."""

import collections
import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch

from fusescope.checks.results import copied, reachable


def is_same(first: Any, second: Any) -> bool:
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    return torch.equal(*(each.contiguous().view(-1).view(torch.uint8) for each in (first, second)))


def contents_of(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def refill(container: Any, saved: Any) -> None:
    now, before = contents_of(container), contents_of(saved)
    if len(now) != len(before) or not all(map(operator.is_, now, before)):
        container.clear()
        (container.update if isinstance(container, (dict, set)) else container.extend)(saved)


class State:
    """The tensors and containers within reach of the roots and of the function's free variables."""

    def __init__(self, roots: Mapping[str, Any], function: Any = None) -> None:
        self._roots, self._undo = dict(roots), list[Callable[[], None]]()
        if inspect.isfunction(function := inspect.unwrap(getattr(function, "__func__", function))):
            self._keep_free_variables(function)
        self.tensors: dict[str, Any] = {}
        known = set()
        for name, value in reachable(self._roots):
            if id(value) in known:
                continue
            known.add(id(value))
            if isinstance(value, torch.Tensor) and not value.is_meta:
                self.tensors[name] = value
            for container in (value, getattr(value, "__dict__", None)):
                if isinstance(container, (dict, list, set, collections.deque)):
                    saved = dict(container) if isinstance(container, dict) else list(container)
                    self._undo.append(functools.partial(refill, container, saved))
        self._before = {name: copied(each) for name, each in self.tensors.items()}

    def _keep_free_variables(self, function: Any) -> None:
        for name in filter(function.__globals__.__contains__, function.__code__.co_names):
            self._roots[name] = value = function.__globals__[name]
            self._undo.append(functools.partial(function.__globals__.__setitem__, name, value))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The cell is empty.
                self._roots[name] = cell.cell_contents
                self._undo.append(functools.partial(setattr, cell, "cell_contents", cell.cell_contents))

    def take_back(self) -> tuple[dict[str, Any], frozenset[str]]:
        """Puts everything back. Returns the tensors as they were left, and the names of the changed ones."""
        left, known = dict(self._before), set(map(id, self.tensors.values()))
        try:
            for name, value in reachable(self._roots):
                is_new = name in left and value is not self.tensors[name] or id(value) not in known
                if isinstance(value, torch.Tensor) and not value.is_meta and is_new:
                    known.add(id(value))
                    left[name] = copied(value)
        finally:
            for undo in self._undo:
                undo()
            for name, tensor in self.tensors.items():
                if not is_same(now := copied(tensor), before := self._before[name]):
                    left[name] = now if left[name] is before else left[name]
                    # Autograd must not hear of it, since a backward pass may still need the tensor.
                    if now.shape == before.shape:
                        tensor.data.copy_(before)
                    else:
                        tensor.data = before.to(tensor.device, copy=True)
        return left, frozenset(name for name in left if left[name] is not self._before.get(name))
