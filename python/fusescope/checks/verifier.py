"""Sets a capture's whole calls beside eager PyTorch's, and hands a difference on to be narrowed down."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from fusescope import exported
from fusescope.checks.blame import blame, log_mismatch
from fusescope.checks.differences import as_doubles, blankness, largest
from fusescope.checks.fakes import Fakes
from fusescope.checks.forms import Forms
from fusescope.checks.graph_calls import GraphCall, apart_from_the_program, without_cuda_graphs
from fusescope.checks.inductor import Culprit
from fusescope.checks.modes import tensors_in
from fusescope.checks.reference import Reference, Verdict
from fusescope.checks.results import Results
from fusescope.checks.steps import Step
from fusescope.checks.trails import Trail, print_of
from fusescope.graphs import Plan
from fusescope.installed import Installed
from fusescope.model import Model
from fusescope.precision import products_in

#: Its "number", its "arguments" as data, and any "change" to make to their floats.
Call = dict[str, Any]


class Calls:
    """Makes a model's calls again, each from the state that the model is in now."""

    def __init__(self, model: Model, make: Callable[[Any, int], Any], has_gpu: bool) -> None:
        self.model, self.make, self.has_gpu, self.state = model, make, has_gpu, model.state()

    def arguments(self, call: Call) -> Any:
        def changed(tensor: Any) -> Any:
            if "change" not in call or not tensor.is_floating_point():
                return tensor
            return call["change"](tensor.detach()).requires_grad_(tensor.requires_grad)

        return tree_map_only(torch.Tensor, changed, self.make(call["arguments"], call["number"]))

    def run(self, function: Callable[..., Any], call: Call, modes: Any = (), seed: int = 0) -> Results:
        return self.model.results(function, self.arguments(call), self.state, list(modes), seed)

    def eager(self, call: Call, modes: Any = (), seed: int = 0) -> Results:
        with torch.compiler.set_stance("force_eager"):
            return self.run(self.model.function(), call, modes, seed)

    def reference(self, call: Call) -> Reference:
        return Reference(lambda modes: self.eager(call, modes), self.has_gpu)

    def varies(self, call: Call, reference: Reference) -> bool:
        """With the same seeds, as when it reads a clock."""
        return reference.judge(self.eager(call)).difference is not None


def largest_error(own: Calls, compiled: Any, unchanged: Calls, call: Call) -> float | None:
    """Against the model before the variant. Negative if that says nothing, and None for infinity."""
    actual = own.run(compiled, call).all()
    with products_in("highest"):
        reference = unchanged.reference(call)
        if reference.judge(unchanged.eager(call, seed=1)).difference:
            return -1
    error, wanted = 0.0, reference.results
    for name, theirs in (
        wanted.outputs | wanted.gradients | {each: wanted.state[each] for each in wanted.written}
    ).items():
        if isinstance(theirs, torch.Tensor) and (name in actual or name not in wanted.state):
            ours = actual.get(name)
            if not isinstance(ours, torch.Tensor) or ours.shape != theirs.shape:
                return None
            if not torch.equal(as_doubles(ours).isfinite(), as_doubles(theirs).isfinite()):
                return None
            error = max(error, largest(as_doubles(ours) - as_doubles(theirs)))
    return -1 if not error and wanted.blankness() else error


class Verifier:
    def __init__(self, calls: Calls, compiled: Any, forms: Forms) -> None:
        self.calls, self.compiled, self.forms, self.log = calls, compiled, forms, forms.watch.log
        self.fakes = Fakes(forms.watch)
        self.checked: set[Plan] = set()
        self.rebuilt: set[Plan] = set()
        self.culprit: Culprit | None = None

    def verify(self, calls: list[Call]) -> dict[str, Any]:
        proven = 0
        for call in calls:
            if self.has_custom_ops():
                self.check_fake_kernels(call)
            verdict, reference = self.check(call)
            if not verdict.difference and call is calls[0]:
                verdict = self.check_what_is_hidden(call, verdict, reference.results)
            elif not verdict.difference:
                verdict.doubts += doubts_about(call, reference.results)
            for doubt in verdict.doubts:
                self.log.warn(doubt)
            proven += verdict.is_proven
            if verdict.difference and self.culprit:
                log_mismatch(self.log, call["number"], verdict.difference, self.culprit)
                break
        return {
            "proven": proven,
            "ways": self.forms.kernels_in_words(self.checked, self.rebuilt, self.calls.model.backward),
        }

    def has_custom_ops(self) -> bool:
        families = {each.kind.partition("::")[0] for each in self.forms.watch.graphs.known.values()}
        return bool(families - {"aten", "prim", "prims", "torch", "Tensor", "operator"})

    def check_fake_kernels(self, call: Call) -> None:
        self.fakes.call = call["number"]
        self.calls.eager(call, [self.fakes])

    def check_what_is_hidden(self, call: Call, verdict: Verdict, results: Results) -> Verdict:
        """A weight that starts as zeros, as LoRA's do, hides the ops before it. So does a NaN."""
        weights = [
            each
            for name, each in self.calls.state.tensors.items()
            if isinstance(each, torch.nn.Parameter)
            and each.is_floating_point()
            and not name.endswith("bias")
            and not each.any()
        ]
        doubts = doubts_about(call, results)
        if not weights and not doubts:
            return verdict
        changes = ["random values in the weights that are all zeros"] * bool(weights)
        if doubts and any(map(is_lost_in_nans, results.made())):
            call, changes = {**call, "change": lambda each: each.abs() + 0.5}, [*changes, "positive inputs"]
        verdict.doubts += doubts
        if not changes:
            return verdict
        with self.filled(weights):
            again, how = self.check(call)[0], f"with {' and '.join(changes)}"
        if again.difference:
            again.difference.judgement.words += f" This shows only {how}."
        if doubts and (again.difference or again.is_proven):
            verdict.doubts[-1] += f" It was checked again {how}."
        return Verdict(again.difference, verdict.doubts, verdict.is_proven or again.is_proven)

    @contextlib.contextmanager
    def filled(self, weights: list[Any]) -> Iterator[None]:
        generator, state = torch.Generator().manual_seed(0), self.calls.state
        for each in weights:
            fan_in = each[0].numel() if each.dim() > 1 else 1
            each.data.copy_(torch.randn(each.shape, generator=generator, device="cpu") / (2 * fan_in**0.5))
        self.calls.state = self.calls.model.state()
        try:
            yield
        finally:
            self.calls.state = state
            state.take_back()

    def check(self, call: Call) -> tuple[Verdict, Reference]:
        ran: set[Plan] = set()

        def note(graph: Installed, run: Callable[..., Any], inputs: Any) -> Any:
            ran.add(graph.plan)
            return run(*inputs)

        # In the other order, an output that is never written could get the memory that held the right one.
        with self.forms.installed.listening(note):
            actual = self.calls.run(self.compiled, call)
        reference = self.calls.reference(call)
        verdict = reference.judge(actual)
        if verdict.difference or (reference.has_drawn and verdict.doubts):
            verdict = self.narrow(call, reference, verdict)
        self.checked |= ran if verdict.is_proven else set()
        return verdict, reference

    def narrow(self, call: Call, reference: Reference, whole: Verdict) -> Verdict:
        """Sets the culprit if a difference stays. Compiled code draws other random numbers than eager
        PyTorch, so with those the difference says nothing, and Dynamo and each graph are checked apart.
        """
        is_exported = isinstance(self.compiled, exported.PerShape)
        if self.calls.varies(call, reference) or (is_exported and reference.has_drawn):
            return Verdict(
                None, ["The results were not checked: eager PyTorch's own differ from call to call."], False
            )
        if is_exported:
            self.culprit = self.blame_exported(call)
            return whole
        with without_cuda_graphs() as skipped:
            results = self.calls.run(self.compiled, call)
        if skipped and not reference.has_drawn and not reference.judge(results).difference:
            self.culprit = Culprit("CUDA graph")
            return whole
        if (dynamos := self.check_dynamo(call, reference)).difference:
            return dynamos
        graphs = self.check_graphs(call)
        if reference.has_drawn:
            is_proven = dynamos.is_proven and graphs.is_proven
            return graphs if graphs.difference else Verdict(None, dynamos.doubts + graphs.doubts, is_proven)
        if not graphs.difference:  # Each is right alone, so they go wrong together, as by sharing memory.
            is_inductor = any(self.forms.inductors(each.plan) for each in self.forms.installed.all())
            self.culprit = Culprit("Inductor" if is_inductor else "backend")
        return whole

    def check_dynamo(self, call: Call, reference: Reference) -> Verdict:
        """The call with each of Dynamo's graphs run op by op."""
        marks: list[tuple[Step, tuple[int, float]]] = []

        def see(step: Step, value: Any) -> None:
            if step.is_op and "empty" not in str(step.target):
                marks.extend((step, print_of(each)) for each in tensors_in(value))

        with self.forms.installed.listening(
            lambda graph, _, inputs: self.forms.dynamos(graph.plan).run(inputs, see)
        ):
            verdict = reference.judge(self.calls.run(self.compiled, call))
        if verdict.difference:
            self.calls.eager(call, [trail := Trail()])
            self.culprit = Culprit(
                "Dynamo", next((step.id for step, mark in marks if not trail.holds(mark)), 0)
            )
        return verdict

    def check_graphs(self, call: Call) -> Verdict:
        """Each on the inputs that it gets where all before it are right."""
        verdict, met = Verdict(), set[Installed]()

        def check(graph: Installed, _: Any, inputs: Any) -> Any:
            steps = self.forms.dynamos(graph.plan)
            # A model with random numbers may call one graph for each of its layers.
            if not verdict.difference and graph not in met:
                with apart_from_the_program():
                    reference = (own := GraphCall(steps, inputs, self.calls.model.backward)).reference()
                    found = self.forms.check(graph, own, reference)
                    if reference.has_drawn:
                        met.add(graph)
                        self.rebuilt.add(graph.plan)
                    if found.difference:
                        self.culprit = blame(self.forms, graph, own, reference, found.difference)
                verdict.difference, verdict.doubts = found.difference, verdict.doubts + found.doubts
                verdict.is_proven &= found.is_proven or not found.doubts
            return steps.run(inputs)

        with self.forms.installed.listening(check):
            self.calls.run(self.compiled, call)
        return verdict

    def blame_exported(self, call: Call) -> Culprit:
        compiled, numbers = self.compiled, iter(range(1_000_000))
        culprit = Culprit(compiled.title)

        def compile_part(module: Any, inputs: list[Any]) -> Any:
            return compiled.build(compiled.export(module, inputs, {}), f"part_{next(numbers)}")

        with contextlib.suppress(Exception), torch.no_grad():
            steps = self.forms.dynamos(compiled.plans[compiled.latest])
            steps.body = [step for step in steps.body if step.op != "call_module"]  # That checks the inputs.
            step = GraphCall(steps, tree_leaves(self.calls.arguments(call)), False).first_wrong_step(
                compile_part
            )
            culprit.node = step.id if step else 0
        return culprit


def is_lost_in_nans(values: torch.Tensor) -> bool:
    """It has a NaN or an infinity, and nothing else but zeros."""
    doubles = as_doubles(values)
    return not largest(doubles) and bool(doubles.any())


def doubts_about(call: Call, results: Results) -> list[str]:
    advice = "Give inputs or weights that make others."
    if blank := results.blankness():
        return [f"The results of call {call['number']} are {blank}, so their agreeing says nothing. {advice}"]
    for name, each in results.outputs.items():
        if isinstance(each, torch.Tensor) and is_lost_in_nans(each):
            blank = blankness(each)
            return [f"In call {call['number']}, {name} is {blank}, so its agreeing says nothing. {advice}"]
    return []
