"""The comparisons. Each raises Failed at the first difference."""

import difflib
from collections import Counter
from itertools import pairwise, zip_longest

from gpu_check import expect
from gpu_check.session import Kernel, Session


def same_kernels(captured: list[Kernel], reference: list[Kernel]) -> None:
    """The same kernels as often, in any order."""
    expect(reference, "torch.profiler saw no kernels")
    ours, theirs = (Counter(kernel.name for kernel in kernels) for kernels in (captured, reference))
    expect(ours == theirs, f"kernels missing: {dict(theirs - ours)}; extra: {dict(ours - theirs)}")


def same_kernels_on_the_same_nodes(captured: list[Kernel], reference: list[Kernel]) -> None:
    same_kernels(captured, reference)
    expect(any(kernel.owner for kernel in reference), "torch.profiler saw no op around any launch")
    for number, (ours, theirs) in enumerate(zip(captured, reference, strict=True), 1):
        expect(ours.name == theirs.name, f"kernel {number} is {ours.name}, not {theirs.name}")
        expect(
            ours.owner == theirs.owner,
            f"kernel {number} ({ours.name}) is on {ours.owner}, but {theirs.owner} launched it",
        )
    # Kinds alone would let a kernel slip onto a neighbour of the same kind.
    for number, (ours_pair, theirs_pair) in enumerate(
        zip(pairwise(captured), pairwise(reference), strict=True), 1
    ):
        if not all(kernel.owner for kernel in theirs_pair):
            continue
        together = [first.launch_site == second.launch_site for first, second in (ours_pair, theirs_pair)]
        expect(
            together[0] == together[1],
            f"kernels {number} and {number + 1} should be on {'one node' if together[1] else 'two nodes'}",
        )


def kernels_sit_in_their_nodes(session: Session) -> None:
    """A kernel has its op's node, and its launch lies within that op on the same thread."""
    strays = session.column(
        "SELECT k.name FROM named_events k "
        "LEFT JOIN events api ON api.run = k.run AND api.id = k.parent_id "
        "LEFT JOIN events op ON op.run = k.run AND op.id = api.parent_id "
        "WHERE k.kind = 'kernel' AND (op.id IS NULL OR k.node_id IS NOT op.node_id "
        "OR api.track_id != op.track_id OR api.start_ns < op.start_ns OR api.end_ns > op.end_ns)"
    )
    expect(not strays, f"{len(strays)} kernels were launched outside their op, such as {strays[:1]}")


def same_plan(measured: Session, preview: Session) -> None:
    ours, theirs = measured.call_states(), preview.call_states()
    expect(ours == theirs, f"(compiled, run, guards failed) by call: {ours} on the GPU, {theirs} in preview")
    for noun, rows in (("guard", Session.guards), ("group", Session.groups)):
        for number, (row, expected) in enumerate(zip_longest(rows(measured), rows(preview), fillvalue=()), 1):
            texts = ["\n".join(fields).splitlines() for fields in (expected, row)]
            difference = list(difflib.unified_diff(texts[0], texts[1], "preview", "GPU", lineterm=""))
            expect(not difference, "\n".join([f"{noun} {number} differs from preview's", *difference[:30]]))
