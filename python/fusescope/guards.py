"""Dynamo's guards: those of a new plan, and the one that a call failed."""

import ast
import linecache
import re
import reprlib
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from fusescope.places import FRAME

MOST_GUARDS = 200
LEAF = re.compile(r"[+|]- ([A-Z_]+): (.*)")
# Thousands of guards only check that the model's modules, weights and hooks are still the same objects.
ROUTINE = re.compile(
    r"\._(modules|parameters|buffers)|_hooks|__dict__|G\[|^___|hasattr\(|\.__(class|code|defaults)"
)
OWN_NUMBER = re.compile(r"\.(layer|block)_(idx|index|id|number) == ")
COMMENTED_LINE = re.compile(r"# (\S+):(\d+) in (\S+)")
LOCAL = re.compile(r"\bL\['(\w+)'\]")
STATIC_SIZE = re.compile(r"tensor '(.*)' size mismatch at index (\d+)")
EXPECTED_CLASS = re.compile(r"type=<class '.*?(\w+)'>")


def assumptions(manager: Any) -> Iterator[tuple[str, str]]:
    """The kind and the expression of each guard on the function's own arguments, and on layers' numbers."""
    found = [(kind, text.split("  #")[0]) for kind, text in LEAF.findall(str(manager))]
    numbers = [(kind, text) for kind, text in found if OWN_NUMBER.search(text) and ROUTINE.search(text)]
    found = [(kind, text) for kind, text in found if "L[" in text and not ROUTINE.search(text)]
    return iter(found[:MOST_GUARDS] + numbers[:2])


def stack_in(reason: str) -> list[tuple[str, str, str]]:
    """Where the code needed what the guard checks. A comment has only the end of a file's path."""
    if stack := FRAME.findall(reason.partition("User stack trace:")[2]):
        return stack
    for end, line, function in COMMENTED_LINE.findall(reason)[-1:]:
        return [(path, line, function) for path in list(linecache.cache) if path.endswith(end)][:1]
    return []


def where_specialized(shapes: Any, source: str) -> list[tuple[str, str, str]]:
    """The first line that needed a symbolic size or number to be the constant that it ended as."""
    for symbol, sources in shapes.var_to_sources.items():
        names = [each.name() if callable(each.name) else each.name for each in sources]
        if source in names and (value := shapes.replacements.get(symbol, symbol)).is_Integer:
            # Another symbol may have been made exact first, and this one then found equal to it.
            exact = [each.sloc for each in shapes.guards if each.expr.is_Equality and each.expr.rhs == value]
            return stack_in(str([*exact, shapes.replacements_slocs[symbol]][0].maybe_user_loc))
    return []


class Modules:
    """The modules that a frame was given, without keeping them alive."""

    def __init__(self, f_locals: Any) -> None:
        self._given = {
            name: (weakref.ref(value), id(type(value)), type(value).__name__)
            for name, value in f_locals.items()
            if issubclass(type(value), torch.nn.Module)
        }

    def class_name(self, name: str) -> str:
        return self._given[name][2] if name in self._given else ""

    def is_sibling(self, name: str, value: Any) -> bool:
        """Whether this is another module of the class that the variable held."""
        module, kind, _ = self._given.get(name, (lambda: value, 0, ""))
        return module() is not value and kind == id(type(value))


def _names_the_frame(tree: ast.AST) -> bool:
    return any(isinstance(each, ast.Name) and each.id in ("L", "G") for each in ast.walk(tree))


class Failure:
    """What a failed guard's text does not say: `n == 2` tells neither what n was, nor whose it is."""

    def __init__(self, manager: Any, f_locals: Any, earlier: Modules | None) -> None:
        self.actual = self.cause = ""
        self.source = ""  #: As Dynamo spells it: "L['x'].size()[0]".
        if getattr(manager, "global_scope", None) is None:  # An object that the plan was made for is gone.
            return
        self._scope = {**manager.closure_vars, "L": f_locals, "G": manager.global_scope["G"]}
        parts = manager.check_verbose(f_locals).verbose_code_parts
        text = next((each for each in parts if len(parts) == 1 or self._fails(each)), "")
        local = "".join(LOCAL.findall(text.split("  #")[0])[:1])
        if earlier and earlier.is_sibling(local, f_locals.get(local)):
            self.cause = "instance"
        if size := STATIC_SIZE.search(text):
            self.source = f"{size[1]}.size()[{size[2]}]"
            return
        try:
            value = self._read(text)
        except Exception:
            return  # The failure is in words already, as that of a tensor's guard is.
        kind = type(value)
        if "___check_type_id" in text:
            was = earlier.class_name(local) if earlier and self.source == f"L['{local}']" else ""
            is_namesake = kind.__name__ in (was, *EXPECTED_CLASS.findall(text))
            self.actual, self.cause = kind.__name__, "new-class" if is_namesake else self.cause
        elif issubclass(kind, (bool, int, float, str, torch.dtype, torch.device, type(None))):
            self.actual = reprlib.repr(value)
        else:
            self.actual = f"another {kind.__name__}"

    def _fails(self, part: str) -> bool:
        try:
            return not eval(part, self._scope)
        except Exception:
            return False

    def _read(self, text: str) -> Any:
        test = ast.parse(text.partition(", type=")[0], mode="eval").body
        test = test.operand if isinstance(test, ast.UnaryOp) else test
        parts = (
            [test.left, *test.comparators] if isinstance(test, ast.Compare) else getattr(test, "args", [test])
        )
        self.source = ast.unparse(next(filter(_names_the_frame, parts)))
        return eval(self.source, self._scope)
