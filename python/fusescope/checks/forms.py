"""Keeps what is needed to run each of Dynamo's graphs again, in every form that it took."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

from fusescope import virtual_gpu
from fusescope.checks.graph_calls import Compiler, GraphCall, let_cuda_graphs_be_skipped
from fusescope.checks.reference import Reference, Verdict
from fusescope.checks.steps import Steps
from fusescope.graphs import Plan
from fusescope.installed import Installed, InstalledGraphs
from fusescope.schedule import Schedule
from fusescope.spelling import value_of
from fusescope.watch import Watch


@dataclasses.dataclass
class Form:
    name: str  #: Of the pass that gave it.
    stage: str
    steps: Steps
    graph: int


class Forms:
    def __init__(self, watch: Watch, schedule: Schedule, installed: InstalledGraphs) -> None:
        self.watch, self.schedule, self.installed = watch, schedule, installed
        self.of: dict[Plan, list[Form]] = {}
        watch.graphs.after_record = self.keep
        let_cuda_graphs_be_skipped(watch)

    def keep(self, graph: Any, plan: Plan, name: str, stage: str) -> None:
        forms = self.of.setdefault(plan, [])
        if not forms or forms[-1].graph != plan.last[1] or stage != "step":
            forms.append(Form(name or "between passes", stage, Steps.of(graph), plan.last[1]))

    def dynamos(self, plan: Plan) -> Steps:
        return self.of[plan][0].steps

    def inductors(self, plan: Plan) -> list[Plan]:
        """Those of Inductor's graphs that were made from it so far."""
        forward = [each for each in (plan, *plan.parts) if each in self.schedule.modules]
        return forward + [each.backward for each in forward if each.backward]

    @contextlib.contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For compiling that is ours, and not the model's."""
        watch = self.watch
        was, watch.is_paused, watch.is_checking = (watch.is_paused, watch.is_checking), True, True
        try:
            with (
                torch._inductor.config.patch(fx_graph_cache=False, fx_graph_remote_cache=False),
                torch._functorch.config.patch(
                    enable_autograd_cache=False, enable_remote_autograd_cache=False
                ),
            ):
                yield
        finally:
            watch.is_paused, watch.is_checking = was

    def check(self, graph: Installed, call: GraphCall, reference: Reference) -> Verdict:
        if reference.has_drawn and self.inductors(graph.plan):
            with self.unrecorded():
                return call.judge(call.compiled_by(compiler_of(graph)), reference)
        # A backward graph that was compiled for one use gives its inputs away, and the program may want two.
        # With symbolic sizes it is compiled along with the forward graph, under any backend.
        has_symbols = any(isinstance(value_of(each.node), torch.SymInt) for each in call.steps.placeholders)
        has_backward = any(each.is_backward for each in self.inductors(graph.plan))
        call.retains_graph = not has_symbols and not has_backward
        return call.judge(graph.function, reference)

    def kernels_in_words(self, checked: set[Plan], rebuilt: set[Plan], with_gradients: bool) -> list[str]:
        """Each can follow "against eager PyTorch, with"."""

        def count(plans: set[Plan]) -> int:
            made = {
                each
                for plan in plans
                for each in self.inductors(plan)
                if with_gradients or not each.is_backward
            }
            return sum(each.groups for each in made)

        kernels, parts = self.schedule.kernels.values(), []
        if virtual_gpu.is_preview() and any(each.language == "triton" for each in kernels):
            done, others = count(checked), " (the others are in graphs that were not checked)"
            parts.append(
                f"{done} of {len(kernels)} Triton kernels run on the CPU" + others * (done < len(kernels))
            )
        if count(rebuilt):
            parts.append(f"{count(rebuilt)} kernels built again to take eager PyTorch's random numbers")
        return parts


def compiler_of(graph: Installed) -> Compiler:
    """Without DDP's cutting, which works only while Dynamo is tracing."""
    backend = getattr(graph.compiler, "__self__", None)
    return getattr(backend, "backend_compile_fn", graph.compiler)
