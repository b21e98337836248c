"""Whether two tensors agree, by the rule in docs/verifying.md.

Rounding errors are in proportion to the values that were summed, and not to the sum, so an element may be off
by a share of itself and a share of its tensor's scale. What is off by more gets a second opinion, since eager
PyTorch rounds too: both are set beside a run in float64.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import torch

# By dtype, the coarsest first: rtol, and atol as a fraction of the reference's scale.
TOLERANCES = {
    torch.bfloat16: (5e-2, 3e-2),
    torch.float16: (1e-2, 4e-3),
    torch.float32: (1e-4, 1e-5),
    torch.float64: (1e-7, 1e-9),
}
# These three are powers of two. Values from 64 up that stand 16 times above all smaller ones are a mask.
LEAST_MASK_EXPONENT = 7
MASK_GAP = 4
USUAL_ABOVE_MEDIAN = 3
ROUNDING_ALLOWANCE = 4
# Rounding can flip a ReLU or a max, which moves single gradients far, so those are judged as a whole.
GRADIENT_SHARE = 0.01
# With eager PyTorch this far from float64, the allowance would pass anything.
DROWNED_ABOVE = 0.25
# Beyond this, float64 has another value by design, as a mask of finfo(dtype).min has.
FARTHEST_EXACT = 1024


@dataclasses.dataclass
class Judgement:
    words: str = ""  #: Empty if they agree.
    is_drowned: bool = False
    wrong: Any = None  #: Which elements differ, if it is elements that do.

    def columns(self) -> dict[str, Any]:
        """As a session's `mismatches` has it."""
        differing, elements = (0, 0) if self.wrong is None else (int(self.wrong.sum()), self.wrong.numel())
        return {"difference": self.words, "differing": differing, "elements": elements}


def coarsest(dtypes: Iterable[Any]) -> Any:
    """Of those that round. float8 counts as bfloat16."""
    real = {each.to_real() for each in dtypes if each.is_floating_point or each.is_complex}
    if real - TOLERANCES.keys():
        return torch.bfloat16
    return next((each for each in TOLERANCES if each in real), torch.float64)


def as_doubles(values: Any) -> Any:
    return (torch.view_as_real(values.resolve_conj()) if values.is_complex() else values).double()


def largest(values: Any) -> float:
    return float(values.abs().nan_to_num(0, 0, 0).max()) if values.numel() else 0.0


def scales_of(values: Any) -> tuple[float, float]:
    """The usual magnitude, which no few elements can raise, and the largest. Neither counts a mask."""
    magnitudes = as_doubles(values).abs().flatten()
    magnitudes = magnitudes[magnitudes.isfinite() & (magnitudes > 0)]
    if not magnitudes.numel():
        return 0.0, 0.0
    exponents = magnitudes.frexp().exponent
    lowest = int(exponents.min())
    bins = [
        (lowest + at, count) for at, count in enumerate((exponents - lowest).bincount().tolist()) if count
    ]
    for at, ((below, _), (above, _)) in enumerate(itertools.pairwise(bins), 1):
        if above >= LEAST_MASK_EXPONENT and above - below > MASK_GAP:
            bins, magnitudes = bins[:at], magnitudes[exponents <= below]
            break
    sums = itertools.accumulate(count for _, count in bins)
    median = next(
        each for (each, _), below in zip(bins, sums, strict=True) if below > magnitudes.numel() // 2
    )
    return min(float(magnitudes.max()), 2.0 ** min(median + USUAL_ABOVE_MEDIAN, 1023)), float(
        magnitudes.max()
    )


def least_scale_of(gradients: Iterable[Any]) -> float:
    """A gradient that is zero in theory, as a bias's before a norm is, holds only the others' rounding."""
    scales = [scales_of(each)[0] for each in gradients]
    return scales_of(torch.tensor(scales, dtype=torch.float64, device="cpu"))[0] / 10


def blankness(values: Any) -> str:
    """Empty if some element is finite and not zero."""
    doubles = as_doubles(values)
    if not doubles.numel() or largest(doubles):
        return "" if doubles.numel() else "empty"
    return (
        "all zeros"
        if not doubles.any()
        else "all NaN"
        if doubles.isnan().all()
        else "all NaN, infinite or zero"
    )


def in_words(actual: Any, reference: Any, wrong: Any) -> str:
    def number(element: Any) -> str:
        return format(element.item(), "g" if element.is_floating_point() else "d").replace("nan", "NaN")

    places = wrong.nonzero()
    examples = [
        f"{at} is {number(actual[tuple(at)])}, not {number(reference[tuple(at)])}"
        for at in places[:3].tolist()
    ]
    gap = largest((actual.double() - reference.double())[wrong])
    elements = f"{wrong.numel():,} element{'' if wrong.numel() == 1 else 's'}"
    verb = "differs" if len(places) == 1 else "differ"
    return (
        f"{len(places):,} of {elements} {verb}{f', by up to {gap:g}' if gap else ''}: {'; '.join(examples)}."
    )


def opinion_on_whole_numbers(wrong: Any, reference: Any, exact: Any) -> tuple[Any, bool]:
    """Rounding flips an argmax or a comparison, in eager PyTorch as often as elsewhere."""
    stable = reference == exact
    flips, left = int((~stable).sum()), wrong & stable
    return left & (int(left.sum()) > ROUNDING_ALLOWANCE * flips), flips > DROWNED_ABOVE * stable.numel()


def opinion_on_floats(
    wrong: Any, actual: Any, reference: Any, exact: Any, scale: float, is_gradient: bool
) -> tuple[Any, bool]:
    # Errors are weighed by their element, so that the rounding of a huge one excuses no small one.
    weight = reference.abs().clamp_min(scale)
    has_measure = actual.isfinite() & reference.isfinite() & (exact.abs() < FARTHEST_EXACT * weight)
    ours, theirs, size = (
        (each / weight).abs().where(has_measure, 0) for each in (actual - exact, reference - exact, exact)
    )
    if not is_gradient:
        beyond = ours > ROUNDING_ALLOWANCE * largest(theirs)
        return wrong & (beyond | ~has_measure), largest(theirs) > DROWNED_ABOVE
    is_rounding = ours.norm() <= ROUNDING_ALLOWANCE * theirs.norm() + GRADIENT_SHARE * size.norm()
    return wrong & ~(has_measure & is_rounding), bool(theirs.norm() > DROWNED_ABOVE * size.norm())


def judge(
    actual: Any,
    reference: Any,
    precision: Any = torch.float64,
    exact: Callable[[], Any] = lambda: None,
    least_scale: float = 0,
    is_gradient: bool = False,
) -> Judgement:
    """The two are on the host, and of one shape. `precision` is the coarsest that went into them. `exact`
    gives the reference in float64, or None, and is called only where the answer depends on it.
    """
    if actual.dtype == reference.dtype and actual.element_size() > 1 and torch.equal(actual, reference):
        return Judgement()
    are_whole = not any(each.is_floating_point() or each.is_complex() for each in (actual, reference))
    got, wanted = (each.long() if are_whole else as_doubles(each) for each in (actual, reference))
    relative, share = TOLERANCES[coarsest([actual.dtype, reference.dtype, precision])]

    def beyond(scale: float) -> Any:
        floor = share * max(scale, least_scale)
        return got != wanted if are_whole else ~torch.isclose(got, wanted, relative, floor, equal_nan=True)

    usual, most = (0, 0) if are_whole else scales_of(wanted)
    wrong, is_drowned = beyond(usual), False
    if not wrong.any():
        return Judgement()
    if (truth := exact()) is None or truth.shape != reference.shape:
        wrong = beyond(most)
    elif are_whole:
        wrong, is_drowned = opinion_on_whole_numbers(wrong, wanted, truth.long())
    else:
        scale = max(usual, least_scale)
        wrong, is_drowned = opinion_on_floats(wrong, got, wanted, as_doubles(truth), scale, is_gradient)
    return Judgement(in_words(got, wanted, wrong), wrong=wrong) if wrong.any() else Judgement("", is_drowned)
