"""Finds a module that torch.compile wrapped, and that runs while its wrapper is never called.

The wrapper hands every method but `forward` on to the module, where `self(x)` is then not compiled.
"""

from __future__ import annotations

import functools
import sys
import weakref
from typing import Any

from fusescope.callers import programs_stack
from fusescope.places import Places, is_wrapper


class UnusedWrappers:
    def __init__(self) -> None:
        #: The stack that wrapped each module whose wrapper has not been called yet, by the module's id.
        self._stacks: dict[int, list[tuple[str, int, str]]] = {}
        self._told: set[int] = set()
        self._called: set[int] = set()

    def listen(self) -> None:
        kind = sys.modules["torch._dynamo.eval_frame"].OptimizedModule
        initialize = kind._initialize

        @functools.wraps(initialize)
        def wrap(wrapper: Any) -> None:
            initialize(wrapper)
            if type(wrapper.dynamo_ctx).__name__ != "DisableContext":
                module = wrapper._orig_mod
                self._stacks[id(module)] = programs_stack()
                weakref.finalize(module, self._stacks.pop, id(module), None).atexit = False

        kind._initialize = wrap

    def note_eager_call(self, outermost: Any, places: Places) -> None:
        """A module inside its wrapper is left out, since it may only be waiting for its turn."""
        modules = list(outermost.modules()) if self._stacks else []
        wrapped = {id(each._orig_mod) for each in modules if is_wrapper(each)}
        for module in modules:
            if id(module) in self._stacks and id(module) not in wrapped:
                self._tell("unused-wrapper", module, self._stacks[id(module)], places)

    def note_bypass(self, model: Any, places: Places) -> None:
        """One of its methods calls its modules, and compile() in place has compiled only its own call."""
        if getattr(model, "_compiled_call_impl", None) and id(model) not in self._told | self._called:
            self._tell("unused-compile", model, programs_stack(), places)

    def _tell(self, kind: str, module: Any, stack: list[tuple[str, int, str]], places: Places) -> None:
        self._told.add(id(module))
        facts = {"kind": kind, "subject": type(module).__name__, "location_id": places.location(stack)}
        places.log.write("unused_wrappers", module=id(module), **facts)
        places.log.flush()

    def note_compiled_call(self, module: Any, places: Places) -> None:
        self._stacks.pop(id(module), None)
        self._called.add(id(module))
        if id(module) in self._told:
            places.log.write("used_wrappers", module=id(module))
