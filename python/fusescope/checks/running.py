"""`record --verify`: checks Dynamo's graphs in someone's program, on the program's own inputs.

None of the program's Python is run twice, since it may print, count or talk to other ranks. The reference is
Dynamo's graph, op by op. Whatever a check runs is on stand-ins for the inputs, before the program's own call.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from fusescope.checks import non_finite
from fusescope.checks.blame import blame, log_mismatch
from fusescope.checks.fakes import Fakes
from fusescope.checks.forms import Forms
from fusescope.checks.graph_calls import GraphCall, apart_from_the_program
from fusescope.checks.inductor import cloned
from fusescope.checks.modes import tensors_in
from fusescope.checks.non_finite import INFINITE, NAN, Origin
from fusescope.checks.reproducer import save_reproducer
from fusescope.checks.steps import Steps
from fusescope.checks.trails import NOT_THE_MODELS
from fusescope.faults import pass_on_if_the_programs
from fusescope.gpu_profiling import is_capturing
from fusescope.graphs import Plan, path_of
from fusescope.installed import Installed
from fusescope.places import FRAME
from fusescope.spelling import kind_of, value_of
from fusescope.timeline import timeline

PLAIN_INPUTS = torch.Tensor, int, float, type(None)
# Each is checked to the end. After so many, a program whose results are all wrong goes on at its own speed.
MOST_MISMATCHES = 8


def why_not_again(steps: Steps, inputs: tuple[Any, ...]) -> str:
    """Why running the graph once more could change the program."""
    targets = " ".join(str(step.target) for step in steps.body if step.op == "call_function")
    if "c10d" in targets or any(type(each).__module__.startswith("torch.distributed") for each in inputs):
        return "it may talk to other ranks"
    if "_print" in targets or not all(isinstance(each, PLAIN_INPUTS) for each in inputs):
        return "it has effects besides its tensors"
    return ""


class RunningCheck:
    def __init__(self, forms: Forms) -> None:
        self.forms, self.watch, self.log = forms, forms.watch, forms.watch.log
        self.fakes = Fakes(self.watch)
        self.fakes.runs_python = False
        self.is_on = False
        forms.installed.on_install.append(lambda graph: graph.listen(self.run, self.is_on))

    def begin_run(self, is_on: bool, reproducers: Path | None) -> None:
        self.is_on, self.reproducers = is_on, reproducers
        self.written: dict[Installed, set[int] | None] = {}  #: None for a graph that cannot be run again.
        self.proven: set[Plan] = set()
        self.rebuilt: set[Plan] = set()
        self.wrong: set[Installed] = set()
        self.meant: set[tuple[Installed, int, int]] = set()  #: Results that are NaN or infinite on purpose.
        self.worst_told = non_finite.FINE
        if is_on:
            self.log.write("runs", asks_to_verify=True)
        for graph in self.forms.installed.all():
            graph.listen(self.run, is_on and graph.plan in self.forms.of)

    def end_run(self) -> None:
        if self.is_on:
            self.begin_run(False, None)

    @contextlib.contextmanager
    def aside(self, graph: Installed) -> Iterator[None]:
        """Its time and its events are not the program's, and nor are its faults."""
        call, start, compiling = self.log.current, time.time_ns(), self.watch.compiling_ns
        try:
            # importers/profiler_checks.cpp leaves this range out of the timeline.
            with torch._C._profiler._RecordFunctionFast("fusescope check"), torch._C.DisableTorchFunction():
                yield
        except Exception as error:
            pass_on_if_the_programs(error)
            self.written[graph] = None
            self.log.warn(
                f"Plan {graph.plan.id} could not be checked: {type(error).__name__}: {error}".splitlines()[0]
            )
        if call and not call.record.end:
            spent = time.time_ns() - start - (self.watch.compiling_ns - compiling)
            call.record.checking_us = min(call.record.checking_us + spent // 1000, 2**31 - 1)

    def run(self, graph: Installed, run: Callable[..., Any], inputs: tuple[Any, ...]) -> Any:
        # A check's kernels would go into the program's own CUDA graph or profile.
        if self.watch.is_paused or is_capturing() or timeline().is_theirs:
            return run(*inputs)
        if graph not in self.written:
            with self.aside(graph):
                self.check_first_call(graph, inputs)
        before = None
        if (written := self.written[graph]) is not None and self.worst_told != NAN:
            with self.aside(graph):
                before = [cloned([each])[0] if at in written else each for at, each in enumerate(inputs)]
        results = run(*inputs)
        if before is not None and written is not None:
            with self.aside(graph):
                self.watch_results(graph, before, [results, [inputs[at] for at in sorted(written)]])
                self.watch_gradients(graph, before, results)
        return results

    def check_first_call(self, graph: Installed, inputs: tuple[Any, ...]) -> None:
        self.written[graph] = None
        if why := why_not_again(self.forms.dynamos(graph.plan), inputs):
            return self.log.warn(f"Plan {graph.plan.id} was not checked, since {why}.")
        call = GraphCall(self.forms.dynamos(graph.plan), inputs)
        self.compare(graph, call)
        self.written[graph] = call.written
        total = len(self.written)
        if self.proven:
            ways = self.forms.kernels_in_words(self.proven, self.rebuilt, True)
            plans = f"{len(self.proven)} of {total} plans" if total > 1 else "1 plan"
            self.log.write("checks", against="eager", compared=f"The first call of {plans}", ways=ways)
        self.log.flush()

    def compare(self, graph: Installed, call: GraphCall) -> None:
        with apart_from_the_program():
            self.fakes.call = self.watch.call
            reference = call.reference([self.fakes])
            verdict = self.forms.check(graph, call, reference)
            if reference.has_drawn:
                self.rebuilt.add(graph.plan)
            if verdict.is_proven:
                self.proven.add(graph.plan)
            for doubt in verdict.doubts:
                self.log.warn(f"In plan {graph.plan.id}: {doubt}")
            if (found := verdict.difference) and len(self.wrong) < MOST_MISMATCHES:
                self.wrong.add(graph)
                culprit = blame(self.forms, graph, call, reference, found)
                log_mismatch(self.log, self.watch.call, found, culprit)
                self.worst_told = NAN if culprit.first_nan else self.worst_told
                self.save(graph, call)

    def watch_results(self, graph: Installed, before: list[Any], results: Any) -> None:
        found = {
            (graph, at, each)
            for at, each in enumerate(non_finite.conditions(results))
            if each > max(self.worst_told, INFINITE - 1)
        }
        if not found - self.meant:
            return
        call = GraphCall(self.forms.dynamos(graph.plan), before, False)
        with apart_from_the_program(), torch.no_grad():
            try:
                origin = non_finite.origin_in(call.steps, call.stand_ins()[0])
            finally:
                call.state.take_back()
        if origin and not origin.is_meant:
            return self.tell(graph, call, origin, self.watch.call, False)
        self.meant |= found
        if not origin and graph not in self.wrong:  # Eager PyTorch has none.
            self.compare(graph, call)
            if graph not in self.wrong:
                self.log.warn(
                    f"In call {self.watch.call} a result of plan {graph.plan.id} was not finite, and that "
                    "did not happen again with other random numbers."
                )
            self.log.flush()

    def watch_gradients(self, graph: Installed, before: list[Any], results: Any) -> None:
        """Gradients in float16 overflow on purpose, which is how a GradScaler finds its scale."""
        losses = [each for each in tensors_in(results) if each.grad_fn]
        steps = self.forms.dynamos(graph.plan)
        if not losses or has_float16(steps):
            return
        tangents: dict[int, Any] = {}
        number = self.watch.call

        def arrived(at: int, gradient: Any) -> None:
            tangents[at] = gradient

        def left(made: Any, _: Any) -> None:
            if self.is_on and self.worst_told != NAN and self.written.get(graph) is not None:
                with self.aside(graph):
                    self.look_at_gradients(graph, before, made, tangents, number)
            tangents.clear()

        function = losses[0].grad_fn
        if type(function).__name__ == "CompiledFunctionBackward":
            for at, each in enumerate(losses):
                each.register_hook(functools.partial(arrived, at))
            function.register_hook(left)

    def look_at_gradients(
        self, graph: Installed, before: list[Any], made: Any, tangents: dict[int, Any], number: int
    ) -> None:
        found = non_finite.worst(made)
        if found <= max(self.worst_told, INFINITE - 1) or non_finite.worst(tangents) >= found:
            return
        call, places = GraphCall(self.forms.dynamos(graph.plan), before), iter(range(1_000_000))

        def tangent(loss: Any) -> Any:
            given = tangents.get(next(places))
            return torch.zeros_like(loss) if given is None else given

        with apart_from_the_program(), torch.enable_grad():
            try:
                origin = non_finite.origin_in_gradients(call.steps, call.stand_ins()[0], tangent)
            finally:
                call.state.take_back()
            if origin:
                return self.tell(graph, call, origin, number, True)
            if graph not in self.wrong:
                self.compare(graph, call)
        self.written[graph] = None

    def tell(self, graph: Installed, call: GraphCall, origin: Origin, number: int, in_gradient: bool) -> None:
        step, kind, detail = origin.step, "nan" if origin.is_nan else "infinity", ""
        if step.op == "placeholder":
            kind, detail = "nan-input", f"It is in {path_of(step.node)}."
        elif feeder := origin.fed_by:
            detail = f"It is given an infinity from {described(feeder.node)}."
        elif later := origin.becomes_nan_in:
            detail = f"It becomes NaN in the derivative of {described(later.node)}."
        if in_gradient:
            kind = "nan-gradient" if origin.is_nan else "infinite-gradient"
        user = next((each for each in call.steps.body if step.node in each.inputs), step)
        self.log.add(
            "defects",
            kind=kind,
            call_id=number,
            node_id=(user if kind == "nan-input" else step).id,
            detail=detail,
        )
        self.worst_told = NAN if origin.is_nan or origin.becomes_nan_in else INFINITE
        self.save(graph, call)
        self.log.flush()

    def save(self, graph: Installed, call: GraphCall) -> None:
        if self.reproducers:
            try:
                save_reproducer(self.reproducers, graph, call, self.watch.call)
            except OSError as error:
                self.log.warn(f"A reproducer could not be saved in {self.reproducers}: {error.strerror}.")


@functools.cache
def has_float16(steps: Steps) -> bool:
    return any(getattr(value_of(step.node), "dtype", None) == torch.float16 for step in steps.body)


def described(node: Any) -> str:
    if node.op == "placeholder":
        return path_of(node)
    frames = [
        each for each in FRAME.findall(node.stack_trace or "") if not each[0].startswith(NOT_THE_MODELS)
    ]
    return kind_of(node) + "".join(f" at {Path(path).name}:{line}" for path, line, _ in frames[-1:])
