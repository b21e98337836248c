"""The compiled function of each of Dynamo's graphs, which the rewritten frame finds among its globals.

Putting another function there sees the graph's calls with their inputs. That costs nothing while nobody asks.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fusescope.graphs import Plan
from fusescope.watch import Watch

#: Takes the graph, what would run it otherwise, and its inputs. It runs while Dynamo is not looking.
Listener = Callable[["Installed", Callable[..., Any], tuple[Any, ...]], Any]


@dataclasses.dataclass(eq=False)
class Installed:
    plan: Plan
    scope: dict[str, Any]
    name: str
    function: Callable[..., Any]
    compiler: Any
    listeners: list[Listener] = dataclasses.field(default_factory=list)

    def listen(self, listener: Listener, is_on: bool = True) -> None:
        self.listeners = [each for each in self.listeners if each != listener] + [listener] * is_on
        run = self.function
        for each in self.listeners:
            run = functools.partial(self._tell, each, run)
        if self.name in self.scope:  # Dynamo removes it along with the plan.
            self.scope[self.name] = torch.compiler.disable(run) if self.listeners else run

    def _tell(self, listener: Listener, run: Callable[..., Any], *inputs: Any) -> Any:
        return listener(self, run, inputs)


class InstalledGraphs:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self._all: list[Installed] = []
        self.on_install: list[Callable[[Installed], None]] = []
        watch.wrap(
            "Calls of Dynamo's graphs",
            self.install,
            "torch._dynamo.output_graph:OutputGraph.install_global_unsafe",
        )

    def install(self, original: Callable[..., Any], output: Any, name: str, value: Any) -> Any:
        result = original(output, name, value)
        if name.startswith("__compiled_fn") and (plan := self.watch.current_plan()):
            with self.watch.recording("Calls of Dynamo's graphs"):
                graph = Installed(plan, output.global_scope, name, value, output.compiler_fn)
                self._all = [*self.all(), graph]
                for tell in self.on_install:
                    tell(graph)
        return result

    def all(self) -> list[Installed]:
        return [each for each in self._all if each.name in each.scope]

    @contextlib.contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        for graph in (graphs := self.all()):
            graph.listen(listener)
        try:
            yield
        finally:
            for graph in graphs:
                graph.listen(listener, False)
