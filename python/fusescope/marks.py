"""Ranges on PyTorch's own timeline that say which node is running.

The importer turns them into nodes' events.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fusescope.graphs import TAG, Plan

are_on = False  #: What runs in every call tests this first, since that costs less than any call.
# While no timeline is recorded, these are the cheapest functions that take their arguments.
enter: Callable[[int], Any] = int
leave: Callable[[], Any] = int
after_plan: Callable[[Plan], Any] = id


class Open(threading.local):
    def __init__(self) -> None:
        self.scopes: list[Any] = []


_open = Open()


@functools.cache
def _range_maker(node: int) -> Callable[[], Any]:
    return functools.partial(torch._C._profiler._RecordFunctionFast, f"fusescope node {node}")


# These two run around every kernel, and their time counts as the call's.
def _enter(node: int) -> None:
    scope = _range_maker(node)()
    _open.scopes.append(scope)
    scope.__enter__()


def _leave() -> None:
    try:
        _open.scopes.pop().__exit__(None, None, None)
    except (IndexError, RuntimeError):
        pass  # The timeline may have begun in the middle of this thread's node.


@contextlib.contextmanager
def around(node: int) -> Iterator[None]:
    """Also ends the marks inside it, whose leave() an exception skips."""
    depth = len(_open.scopes)
    try:
        enter(node)
        yield
    finally:
        while len(_open.scopes) > depth:
            _leave()


def switch(is_on: bool) -> None:
    global are_on, enter, leave
    while _open.scopes:  # An exception skips the calls of leave().
        _leave()
    are_on = is_on
    enter, leave = (_enter, _leave) if is_on else (int, int)


def _begin_node(node: int) -> int:
    enter(node)
    return torch.autograd._get_sequence_nr()


def _end_node(node: int, first_sequence: int, result: Any) -> None:
    """Has the autograd functions that the node made marked as its own, too."""
    leave()
    pending = (
        [each.grad_fn for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
        if torch.is_grad_enabled() and are_on
        else []
    )
    while pending:
        function = pending.pop()
        is_new = function and function._sequence_nr() >= first_sequence and not hasattr(function, "variable")
        if is_new and TAG not in function.metadata:
            function.metadata[TAG] = node
            function.register_prehook(lambda _: enter(node))
            function.register_hook(lambda *_: leave())
            pending.extend(each for each, _ in function.next_functions)


def mark_module(module: Any, node: int) -> None:
    """For eager PyTorch, which has no graph."""
    sequences: list[int] = []
    module.register_forward_pre_hook(lambda *_: sequences.append(_begin_node(node)))
    module.register_forward_hook(lambda _, __, result: _end_node(node, sequences.pop(), result))
