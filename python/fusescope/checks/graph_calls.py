"""Sets a compiled graph beside the same graph op by op, on one call's inputs, and leaves no trace of that."""

import bisect
import contextlib
import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils._python_dispatch import _disable_current_modes

from fusescope import virtual_gpu
from fusescope.checks.modes import Drawing, SameDraws, tensors_in
from fusescope.checks.reference import Reference, Verdict, under
from fusescope.checks.results import Results, copied, outputs_in, reachable, uneven_like
from fusescope.checks.state import State
from fusescope.checks.steps import Step, Steps
from fusescope.graphs import path_of
from fusescope.hooks import Hooks

#: Takes a graph module and its inputs, as a backend of torch.compile does.
Compiler = Callable[[Any, list[Any]], Callable[..., Any]]
_aside = threading.local()


def let_cuda_graphs_be_skipped(hooks: Hooks) -> None:
    """It must come before anything is compiled, since each plan keeps the method that it found."""

    def skipping(original: Callable[..., Any]) -> Callable[..., Any]:
        def run(manager: Any, new_inputs: list[Any], function_id: Any) -> Any:
            if (skipped := getattr(_aside, "skipped", None)) is None:
                return original(manager, new_inputs, function_id)
            skipped.append(function_id)
            return manager.ids_to_funcs[function_id].model(new_inputs)

        return run

    hooks.replace(
        "Checks of CUDA graphs", skipping, "torch._inductor.cudagraph_trees:CUDAGraphTreeManager.run"
    )


@contextlib.contextmanager
def without_cuda_graphs() -> Iterator[list[Any]]:
    """Runs Inductor's code in place of the CUDA graphs that are recorded from it, which neither run its marks
    nor bear another call before their outputs are used. Gives the functions that were run so.
    """
    outer, _aside.skipped = getattr(_aside, "skipped", None), []
    try:
        with torch.autograd.set_multithreading_enabled(False):
            yield _aside.skipped
    finally:
        _aside.skipped = outer


@contextlib.contextmanager
def apart_from_the_program() -> Iterator[None]:
    """Its random numbers, its modes and its hooks on saved tensors, as checkpointing has, are left alone."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with (
        _disable_current_modes(),
        torch.random.fork_rng(gpus),
        torch.set_grad_enabled(torch.is_grad_enabled()),
        torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda each: each),
        without_cuda_graphs(),
    ):
        yield


class Computed(torch.autograd.Function):
    """Gives a tensor that is no leaf, and so may be changed in place, over the same memory."""

    @staticmethod
    def forward(_: Any, tensor: Any) -> Any:
        return tensor.data

    @staticmethod
    def backward(_: Any, gradient: Any) -> Any:
        return gradient


def without_autocast() -> Any:
    return under(
        [torch.autocast(each, enabled=False) for each in ("cpu", "cuda") if torch.is_autocast_enabled(each)]
    )


class GraphCall:
    def __init__(self, steps: Steps, inputs: Sequence[Any], with_gradients: bool = True) -> None:
        self.steps, self.inputs, self.with_gradients = steps, list(inputs), with_gradients
        self.names = [f"input {path_of(step.node)}" for step in steps.placeholders]
        # A compiled optimizer's graph holds its parameters and its state, and is not given them.
        held = {step.node.name: step.target for step in steps.body if isinstance(step.target, torch.Tensor)}
        self.state = State({**held, **dict(zip(self.names, inputs, strict=True))})
        self.has_gpu = virtual_gpu.is_preview() or any(each.is_cuda for each in tensors_in([inputs, held]))
        self.written: set[int] = set()  #: The places of the inputs that any run has changed.
        self.retains_graph = False

    def stand_ins(self) -> tuple[list[Any], dict[str, Any]]:
        """The inputs over the same memory but with no history, hooks or version, and the leaves by name."""
        given, leaves = {}, {}
        for name, each in zip(self.names, self.inputs, strict=True):
            if isinstance(each, torch.Tensor) and id(each) not in given:
                given[id(each)] = leaf = each.data
                if each.requires_grad:
                    leaves[name] = leaf.requires_grad_()
                    with torch.enable_grad():
                        given[id(each)] = leaf if each.is_leaf else Computed.apply(leaf)
        return [given.get(id(each), each) for each in self.inputs], leaves

    def run(self, function: Callable[..., Any], modes: list[Any]) -> Results:
        inputs, leaves = self.stand_ins()
        gradients: Sequence[Any] = ()
        try:
            with torch.set_grad_enabled(torch.is_grad_enabled()), under(modes):
                result = function(*inputs)
                with _disable_current_modes():
                    outputs = outputs_in(result)
                    losses = [each for each in tensors_in(result) if each.requires_grad]
                    tangents = list(map(uneven_like, losses))
                if self.with_gradients and losses and leaves:
                    with without_autocast():
                        gradients = torch.autograd.grad(
                            losses, list(leaves.values()), tangents, self.retains_graph, allow_unused=True
                        )
        finally:
            state, written = self.state.take_back()
        for at, (name, each) in enumerate(zip(self.names, inputs, strict=True)):
            if name in written or (
                isinstance(each, torch.Tensor) and not each.is_inference() and each._version
            ):
                self.written.add(at)
        named = {
            f"the gradient of {name.removeprefix('input ')}": copied(
                torch.zeros_like(leaf) if each is None else each
            )
            for (name, leaf), each in zip(leaves.items(), gradients, strict=False)
        }
        return Results(outputs, named, state, written)

    def op_by_op(self, *inputs: Any) -> Any:
        return self.steps.run(inputs)

    def compiled_by(self, compiler: Compiler) -> Callable[..., Any]:
        """With PyTorch's own random ops in place of Inductor's, so that SameDraws can reach them."""
        with (
            torch._inductor.config.patch(fallback_random=True),
            torch.set_grad_enabled(torch.is_grad_enabled()),
        ):
            return compiler(self.steps.module(), self.stand_ins()[0])

    def reference(self, watchers: Sequence[Any] = ()) -> Reference:
        """`watchers` are modes for its first run only."""
        first = list(watchers)

        def run(modes: list[Any]) -> Results:
            extra, first[:] = first[:], []
            return self.run(self.op_by_op, [*extra, *modes])

        return Reference(run, self.has_gpu)

    def judge(self, compiled: Callable[..., Any], reference: Reference | None = None) -> Verdict:
        """Any random ops in `compiled` must be ATen's."""
        reference = reference or self.reference()
        if not reference.has_drawn:
            return reference.judge(self.run(compiled, []))
        verdict, theirs, ours = self.judge_with_draws(compiled, Drawing.IN_ORDER)
        if not verdict.difference:
            return verdict
        if ours.keys() == theirs.keys():
            again = self.judge_with_draws(compiled, Drawing.IN_ANY_ORDER)[0]
            # With all draws of a size alike, it would not show that two had been merged into one.
            if not again.difference and ours.total() >= theirs.total():
                return again
            if again.difference and self.judge_with_draws(compiled, Drawing.ALL_ALIKE)[0].difference:
                return again
        doubt = "A graph could not be checked, since its compiled form draws random numbers in another way."
        return Verdict(None, [doubt], False)

    def judge_with_draws(self, compiled: Callable[..., Any], how: Drawing) -> tuple[Verdict, Any, Any]:
        """With what eager PyTorch and the compiled graph each drew."""
        runs: list[SameDraws] = []

        def run(function: Callable[..., Any], modes: list[Any]) -> Results:
            runs.append(draws := SameDraws(how))
            results = self.run(function, [draws, *modes])
            if function is not compiled and draws.drawn != runs[0].drawn:
                raise RuntimeError("In float64 it draws in another way.")
            return results

        reference = Reference(lambda modes: run(self.op_by_op, modes), self.has_gpu)
        actual = run(compiled, [])
        ours = runs[-1].drawn
        return reference.judge(actual), runs[0].drawn, ours

    def first_step_where(self, holds: Callable[["GraphCall"], bool]) -> Step | None:
        """Tries ever shorter or longer starts of the graph, in a binary search."""

        def holds_up_to(step: Step) -> bool:
            part = copy.copy(self)
            part.steps = self.steps.up_to(step)
            return holds(part)

        ops = [step for step in self.steps.body if step.is_op]
        return next(iter(ops[bisect.bisect_left(ops, True, key=holds_up_to) :]), None)

    def first_wrong_step(self, compiler: Compiler) -> Step | None:
        return self.first_step_where(
            lambda part: part.judge(part.compiled_by(compiler)).difference is not None
        )

    def maker_of(self, name: str) -> Step:
        """The op that gives that output, or the last to use the input of that name or gradient."""
        steps = self.steps
        makers = dict(reachable({"output": map_arg(steps.results, lambda node: node.name)}))
        inputs = {
            each.removeprefix("input "): step.node
            for each, step in zip(self.names, steps.placeholders, strict=True)
        }
        inputs.update((step.node.name, step.node) for step in steps.body if step.op == "get_attr")
        given = inputs.get(name.removeprefix("input ").removeprefix("the gradient of "))
        ops = [step for step in steps.body if step.node.name == makers.get(name) or given in step.inputs]
        written = [step for step in ops if step.inputs[:1] == [given] and is_mutating(step)]
        return (written or ops or steps.body)[-1]


def is_mutating(step: Step) -> bool:
    name = str(getattr(step.target, "__name__", step.target)).partition(".")[0]
    return name.endswith("_") or name in ("setitem", "iadd", "isub", "imul", "itruediv")
