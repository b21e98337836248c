"""Narrows a graph whose compiled form differs down to a stage, a pass or a kernel, and an op."""

import contextlib
from typing import Any

import torch

from fusescope.checks.forms import Forms, compiler_of
from fusescope.checks.graph_calls import GraphCall
from fusescope.checks.inductor import Culprit, Inquiry
from fusescope.checks.non_finite import NAN, worst
from fusescope.checks.reference import Reference
from fusescope.checks.results import Difference
from fusescope.installed import Installed
from fusescope.log import Log

# It does all of torch.compile's work up to Inductor's own.
BEFORE_INDUCTOR = "aot_eager_decomp_partition"


def blame(
    forms: Forms, graph: Installed, call: GraphCall, reference: Reference, found: Difference
) -> Culprit:
    """A step that fails costs only the detail that it would have added."""
    call.with_gradients, call.retains_graph = found.is_gradient, False
    is_inductor, compiler = bool(forms.inductors(graph.plan)), compiler_of(graph)
    culprit = Culprit("Inductor" if is_inductor else "backend")
    with forms.unrecorded():
        with contextlib.suppress(Exception):
            earlier = torch._dynamo.lookup_backend(BEFORE_INDUCTOR if is_inductor else "aot_eager")
            if call.judge(call.compiled_by(earlier)).difference:
                culprit, compiler = Culprit("AOTAutograd"), earlier
        with contextlib.suppress(Exception):
            if culprit.stage == "Inductor" and not reference.has_drawn:
                culprit = Inquiry(forms, graph, call, reference.precision).culprit() or culprit
        with contextlib.suppress(Exception):
            if not culprit.node and (step := call.first_wrong_step(compiler)):
                culprit.node = step.id
    culprit.node = culprit.node or call.maker_of(found.name).id
    if culprit.stage == "Inductor" and not culprit.group and not culprit.wrong_pass:
        known = forms.watch.graphs.known
        kernels = [
            kernel.group
            for kernel in forms.schedule.kernels.values()
            if kernel.plan.is_backward == found.is_gradient
            and any(known[each].part_of[0] == culprit.node for each in kernel.members.values())
        ]
        culprit.group = next(iter(kernels), 0)
    if worst(reference.results.all()[found.name] if found.judgement.wrong is not None else ()) == NAN:
        culprit.first_nan = None  # Eager PyTorch has some too, so this says nothing of the compiler.
    return culprit


def log_mismatch(log: Log, call: int, found: Difference, culprit: Culprit) -> None:
    columns: dict[str, Any] = {
        "value": found.name,
        "gradient": found.is_gradient,
        **found.judgement.columns(),
        "stage": culprit.stage,
        "node_id": culprit.node,
        "group_id": culprit.group,
        "pass": culprit.wrong_pass,
    }
    log.add("mismatches", call_id=call, **columns)
    if culprit.first_nan and culprit.first_nan[1]:
        node, group = culprit.first_nan
        log.add(
            "defects",
            kind="nan-gradient" if found.is_gradient else "nan",
            call_id=call,
            node_id=node,
            group_id=group,
        )
    log.flush()
