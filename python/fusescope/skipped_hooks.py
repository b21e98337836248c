"""Finds a module's hook that compiled code does not run.

Where a module has no hooks as it is traced, Dynamo leaves out the guard that says so. A hook that is added
later is then never run, nor is one on another module that shares the compiled code, as layers do. So each
guard that was left out is checked here instead: in a graph's first calls, and again after each new hook.
"""

import collections
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from fusescope.graphs import Plan
from fusescope.installed import Installed, InstalledGraphs
from fusescope.watch import Watch

FEATURE = "Hooks that are not run"
KINDS = {
    "_forward_hooks": "register_forward_hook",
    "_forward_pre_hooks": "register_forward_pre_hook",
    "_backward_hooks": "register_full_backward_hook",
    "_backward_pre_hooks": "register_full_backward_pre_hook",
}
# A program that adds hooks in every step is not slowed for ever.
MOST_LOOKS = 2000


class SkippedHooks:
    def __init__(self, watch: Watch, installed: InstalledGraphs) -> None:
        self.watch, self.installed = watch, installed
        self.unguarded: dict[Plan, set[tuple[str, str]]] = collections.defaultdict(set)
        self.added_at: dict[int, tuple[str, int, str]] = {}  #: By the hook's number.
        self.met: dict[Installed, set[tuple[int, ...]]] = collections.defaultdict(set)
        self.told: set[Any] = set()
        self.looks_left = MOST_LOOKS
        watch.wrap(FEATURE, self.skip_guard, "torch._dynamo.guards:GuardBuilder.EMPTY_NN_MODULE_HOOKS_DICT")
        for method in KINDS.values():
            watch.replace(FEATURE, self.hearing, f"torch.nn:Module.{method}")
        installed.on_install.append(lambda graph: graph.listen(self.look))

    def skip_guard(self, original: Callable[..., Any], builder: Any, guard: Any) -> Any:
        module, _, kind = guard.name.rpartition(".")
        plan = self.watch.current_plan()
        if plan and kind in KINDS and torch._dynamo.config.skip_nnmodule_hook_guards:
            self.unguarded[plan].add((module, kind))
        return original(builder, guard)

    def hearing(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def register(*args: Any, **kwargs: Any) -> Any:
            handle = original(*args, **kwargs)
            if not torch.compiler.is_compiling():
                self.hear(handle.id, sys._getframe(1))
            return handle

        for code in (register.__code__, self.hear.__code__):
            torch._dynamo.eval_frame.skip_code(code)
        return functools.wraps(original)(register)

    def hear(self, number: int, caller: Any) -> None:
        if not self.watch.is_paused and self.looks_left > 0:
            self.added_at[number] = caller.f_code.co_filename, caller.f_lineno, caller.f_code.co_name
            self.met.clear()
            torch.compiler.disable(self.look_again)()

    def look_again(self) -> None:
        for graph in self.installed.all():
            if self.look not in graph.listeners:
                graph.listen(self.look)

    def look(self, graph: Installed, run: Callable[..., Any], inputs: tuple[Any, ...]) -> Any:
        """Until the graph is called for modules that it has met, as a model's layers are a step later."""
        with self.watch.recording(FEATURE):
            frame: Any = sys._getframe()
            while graph.name not in frame.f_code.co_names:
                frame = frame.f_back
            modules = tuple(id(each) for each in frame.f_locals.values() if isinstance(each, torch.nn.Module))
            self.looks_left -= 1
            if modules in self.met[graph] or self.watch.is_paused or self.looks_left <= 0:
                graph.listen(self.look, False)
            else:
                self.met[graph].add(modules)
                self.check(graph, frame)
        return run(*inputs)

    def check(self, graph: Installed, frame: Any) -> None:
        scope = {**torch._dynamo.guards._get_closure_vars(), "L": frame.f_locals, "G": graph.scope}
        for expression, kind in sorted(self.unguarded[graph.plan]):
            try:
                module = eval(expression, scope)
            except Exception:  # The frame may have let go of a variable by now.
                continue
            for number, hook in getattr(module, kind, {}).items():
                self.tell(module, kind, number, hook)

    def tell(self, module: Any, kind: str, number: int, hook: Any) -> None:
        code = getattr(hook, "__code__", None) or getattr(getattr(hook, "func", None), "__code__", None)
        place = self.added_at.get(number) or (code and (code.co_filename, code.co_firstlineno, code.co_name))
        if place not in self.told:
            self.told.add(place)
            self.watch.log.add(
                "defects",
                kind="skipped-hook",
                call_id=self.watch.call,
                location_id=self.watch.places.location([place] if place else []),
                subject=type(module).__name__,
                detail=f"It was added with {KINDS[kind]}.",
            )
            self.watch.log.flush()
