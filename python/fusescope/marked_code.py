"""Inductor's generated code with each launch marked, which runs in place of its own during a timeline.

The marks are never in the text that Inductor loads, caches or hands to the program.
"""

import ast
import bisect
import contextlib
import types
from collections.abc import Iterator
from typing import Any

from fusescope import marks

PREFIX = "fusescope_marks."


def enter_line(node: int) -> str:
    return f"{PREFIX}enter({node})"


LEAVE_LINE = f"{PREFIX}leave()"


def functions_in(code: types.CodeType) -> Iterator[types.CodeType]:
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield each
            yield from functions_in(each)


class MarkedCode:
    def __init__(self, source: str) -> None:
        self._source, lines = source, source.split("\n")
        self._marks = [number for number, line in enumerate(lines, 1) if line.lstrip().startswith(PREFIX)]
        self.plain = "\n".join(line for line in lines if not line.lstrip().startswith(PREFIX))
        self._swaps: list[tuple[Any, types.CodeType]] = []  #: Each function, with its marked code.

    def plain_line(self, number: int) -> int:
        return number - bisect.bisect_right(self._marks, number)

    def load(self, scope: dict[str, Any]) -> None:
        """Beside the plain code, whose globals these are. Tracebacks get the lines of the plain file."""
        if not self._marks or "__file__" not in scope:
            return
        tree = ast.parse(self._source)
        nodes: Iterator[Any] = ast.walk(tree)
        for node in nodes:
            if hasattr(node, "lineno"):
                node.lineno, node.end_lineno = self.plain_line(node.lineno), self.plain_line(node.end_lineno)
        codes = functions_in(compile(tree, scope["__file__"], "exec", dont_inherit=True))
        marked = {(each.co_name, each.co_firstlineno): each for each in codes if PREFIX[:-1] in each.co_names}
        scope[PREFIX[:-1]] = marks
        members = [*scope.values(), *vars(scope.get("Runner", object)).values()]
        own = [each for each in members if isinstance(each, types.FunctionType) and each.__globals__ is scope]
        keys = ((each, (each.__code__.co_name, each.__code__.co_firstlineno)) for each in own)
        self._swaps = [(each, marked[key]) for each, key in keys if key in marked]

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        """Only for one run, since plans with the same text share their functions."""
        before = [(function, function.__code__) for function, _ in self._swaps]
        try:
            for function, code in self._swaps:
                function.__code__ = code
            yield
        finally:
            for function, code in before:
                function.__code__ = code
