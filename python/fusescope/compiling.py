"""The part of a program's recording that begins with its first compiled call."""

from collections.abc import Callable
from typing import Any

import torch

from fusescope import marks
from fusescope.cache_lookups import CacheLookups
from fusescope.calls import Settings
from fusescope.checks.modes import tensors_in
from fusescope.compile_hooks import CompileHooks
from fusescope.graph_caches import GraphCaches
from fusescope.installed import Installed
from fusescope.log import Log
from fusescope.native import native
from fusescope.places import Places
from fusescope.timeline import timeline


class Compiling:
    def __init__(self, log: Log, places: Places) -> None:
        self.hooks = hooks = CompileHooks(log, places)
        self.watch = hooks.watch
        self.check: Any = None
        self.caches = GraphCaches(self.watch)
        CacheLookups(self.watch, self.caches)
        marks.after_plan = lambda plan: native.after_plan(plan.groups, plan.is_backward)
        hooks.installed.on_install.append(lambda graph: graph.listen(self.run_graph, marks.are_on))
        timeline().on_change.append(self.mark_graphs)
        marks.switch(timeline().is_running_here)
        self.watch.wrap(
            "The steps of compiled optimizers",
            self.trace_optimizer,
            "torch._dynamo.variables.optimizer:OptimizerVariable.__init__",
        )

    def begin_run(self, settings: Settings) -> None:
        self.watch.log.write("runs", frontend="compile")
        self.watch.is_paused, self.caches.are_kept = False, settings.keep_caches
        if settings.verify:
            from fusescope.checks.running import RunningCheck

            self.check = self.check or RunningCheck(self.hooks.keep_forms())
        if self.check:
            self.check.begin_run(settings.verify, settings.reproducers)
        if self.hooks.relabel:
            self.hooks.relabel.is_on = True
        self.watch.log.flush()

    def end_run(self) -> None:
        if self.check:
            self.check.end_run()
        self.watch.is_paused = True

    def mark_graphs(self, is_on: bool) -> None:
        for graph in self.hooks.installed.all():
            graph.listen(self.run_graph, is_on)

    def run_graph(self, graph: Installed, run: Callable[..., Any], inputs: tuple[Any, ...]) -> Any:
        """Under any backend, this range tells a graph's ops from the eager ones around it."""
        with torch._C._profiler._RecordFunctionFast(f"fusescope graph {graph.plan.entry}"):
            results = run(*inputs)
        with torch._C.DisableTorchFunction():
            native.note_graph(*([each._cdata for each in tensors_in(side)] for side in (inputs, results)))
        return results

    def trace_optimizer(self, original: Callable[..., Any], variable: Any, *args: Any, **kwargs: Any) -> None:
        original(variable, *args, **kwargs)
        native.note_optimizer(id(variable.value))
