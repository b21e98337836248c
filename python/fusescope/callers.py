"""What the stack of a program that is being recorded says about it."""

from __future__ import annotations

import linecache
import traceback
from typing import Any

import torch

from fusescope.places import PLUMBING, unwrapped


def programs_frames() -> list[Any]:
    """The innermost first."""
    return [
        frame for frame, _ in traceback.walk_stack(None) if not frame.f_code.co_filename.startswith(PLUMBING)
    ]


def programs_stack() -> list[tuple[str, int, str]]:
    """As Places.location takes it."""
    return [(at.f_code.co_filename, at.f_lineno, at.f_code.co_name) for at in reversed(programs_frames())]


def calling_stack() -> list[tuple[str, int, str]]:
    """Likewise, with those of PyTorch's frames that say who is calling, such as an optimizer's or DDP's."""
    pytorch, *others = PLUMBING
    left_out = (
        f"{pytorch}_dynamo/",
        f"{pytorch}nn/modules/module.py",
        f"{pytorch}_utils_internal.py",
        *others,
    )
    frames = [(at.f_code.co_filename, line, at.f_code.co_name) for at, line in traceback.walk_stack(None)]
    return [each for each in reversed(frames) if not each[0].startswith(left_out)]


def first_argument(frame: Any) -> Any:
    """Before Python 3.13, reading a frame's locals makes a copy, which would keep its tensors alive."""
    uses_copy = frame.f_trace or {"locals", "vars", "exec", "eval"}.intersection(frame.f_code.co_names)
    if not frame.f_code.co_argcount or uses_copy:
        return None
    names = frame.f_locals
    first = names.get(frame.f_code.co_varnames[0])
    for name in frame.f_code.co_varnames if type(names) is dict else ():
        names.pop(name, None)
    return first


def calling_holder(module: Any) -> Any:
    """The model that holds the module and calls it from a method other than its __call__, if any."""
    for frame in programs_frames():
        caller = first_argument(frame)
        is_other = issubclass(type(caller), torch.nn.Module) and unwrapped(caller) is not unwrapped(module)
        if is_other and any(each is module for each in caller.modules()):
            return caller
    return None


def marks_its_steps() -> bool:
    files = {frame.f_code.co_filename for frame in programs_frames()}
    lines = (line.partition("#")[0] for file in files for line in linecache.getlines(file))
    return any("fusescope.step()" in line for line in lines)
