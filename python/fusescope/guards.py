"""Dynamo's guards: those of a new plan, and the one that a call failed."""

import ast
import re
import reprlib
from collections.abc import Iterator
from typing import Any

import torch

MOST_GUARDS = 200
LEAF = re.compile(r"[+|]- ([A-Z_]+): (.*)")
# Thousands of guards only check that the model's modules, weights and hooks are still the same objects.
ROUTINE = re.compile(
    r"\._(modules|parameters|buffers)|_hooks|__dict__|G\[|^___|hasattr\(|\.__(class|code|defaults)"
)


def expression_in(text: str) -> str:
    """Without Dynamo's comment, and with L['x'] as x."""
    return re.sub(r"\b[LG]\['(\w+)'\]", r"\1", text.split("  #")[0].splitlines()[0].strip())


def assumptions(manager: Any) -> Iterator[tuple[str, str]]:
    """The kind and the expression of each guard on the function's own arguments."""
    found = [(kind, text.split("  #")[0]) for kind, text in LEAF.findall(str(manager))]
    found = [(kind, text) for kind, text in found if "L[" in text and not ROUTINE.search(text)]
    return ((kind, expression_in(text)) for kind, text in found[:MOST_GUARDS])


def _names_the_frame(tree: ast.AST) -> bool:
    return any(isinstance(each, ast.Name) and each.id in ("L", "G") for each in ast.walk(tree))


def actual_value(manager: Any, f_locals: Any) -> str:
    """A failed guard such as `n == 2` does not say what n was. Empty if that cannot be told."""
    try:
        code = manager.check_verbose(f_locals).verbose_code_parts
        scope = {**manager.closure_vars, "L": f_locals, "G": manager.global_scope["G"]}
        tests = [ast.parse(each, mode="eval").body for each in code]
        test = next(each for each in tests if len(tests) == 1 or not eval(ast.unparse(each), scope))
        test = test.operand if isinstance(test, ast.UnaryOp) else test
        parts = (
            [test.left, *test.comparators] if isinstance(test, ast.Compare) else getattr(test, "args", [test])
        )
        value = eval(ast.unparse(next(filter(_names_the_frame, parts))), scope)
    except Exception:
        return ""  # The failure is in words already, as that of a tensor's guard is.
    if isinstance(value, (bool, int, float, str, torch.dtype, torch.device, type(None))):
        return reprlib.repr(value)
    return f"another {type(value).__name__}"
