"""Whether two results agree, by the rule in docs/compare.md. Reproducers hold a copy of this file."""

from typing import Any

import torch

# Of the element, and of the tensor's largest.
TOLERANCES = {
    torch.float64: (1e-7, 1e-9),
    torch.float32: (1e-4, 1e-5),
    torch.float16: (1e-2, 4e-3),
    torch.bfloat16: (5e-2, 3e-2),
}


def largest(values: torch.Tensor) -> float:
    return float(values.abs().nan_to_num(0, 0, 0).max()) if values.numel() else 0.0


def difference(
    actual: Any, reference: Any, precision: torch.dtype = torch.float64, least_scale: float = 0
) -> str:
    """In words, or empty if they agree. `precision` is the coarsest that went into them."""
    actual, reference = (torch.as_tensor(each).detach().cpu() for each in (actual, reference))
    if actual.shape != reference.shape:
        return f"Its shape is {list(actual.shape)}, not {list(reference.shape)}."
    is_exact = not (reference.is_floating_point() or reference.is_complex())
    relative, share = (
        (0, 0)
        if is_exact
        else max(TOLERANCES[precision], TOLERANCES.get(reference.dtype, TOLERANCES[torch.float32]))
    )
    if not is_exact:
        actual, reference = (
            each.to(torch.promote_types(each.dtype if each.is_complex() else torch.float32, torch.float64))
            for each in (actual, reference)
        )
    floor = 0 if is_exact else share * max(largest(reference), least_scale)
    wrong = (
        actual != reference
        if is_exact
        else ~torch.isclose(actual, reference, relative, floor, equal_nan=True)
    )
    if not (count := int(wrong.sum())):
        return ""
    places = [tuple(each) for each in wrong.nonzero()[:3].tolist()]
    examples = "; ".join(
        f"{list(at)} is {actual[at].item():.6g}, not {reference[at].item():.6g}" for at in places
    )
    if not actual.any():
        examples += ". It is all zeros, as if it had never been written"
    return f"{count:,} of {wrong.numel():,} elements {'differs' if count == 1 else 'differ'}: {examples}."
