"""Gives a recorded program the settings that were asked for, with no edit to it."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

import torch

DYNAMIC = {"auto": None, "true": True, "false": False}


def override_compile(mode: str, dynamic: str) -> None:
    original = torch.compile

    @functools.wraps(original)
    def compile_otherwise(*args: Any, **kwargs: Any) -> Any:
        if dynamic:
            kwargs["dynamic"] = DYNAMIC[dynamic]
        if mode and kwargs.get("backend", "inductor") == "inductor":
            # torch.compile takes a mode or options, and a mode is a name for some options.
            if options := kwargs.get("options"):
                from torch._inductor import list_mode_options

                kwargs["options"] = {**options, **list_mode_options(mode)}
            else:
                kwargs["mode"] = mode
        return original(*args, **kwargs)

    torch.compile = compile_otherwise


def apply() -> None:
    try:
        exec(os.environ["FUSESCOPE_RECORD_SETUP"], {"torch": torch})  # See core/run/overrides.h.
    except (ImportError, AttributeError) as error:
        print(f"fusescope: --set: PyTorch {torch.__version__} has no such setting: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    mode, dynamic = os.environ["FUSESCOPE_RECORD_MODE"], os.environ["FUSESCOPE_RECORD_DYNAMIC"]
    if (mode or dynamic) and hasattr(torch, "compile"):
        override_compile(mode, dynamic)
