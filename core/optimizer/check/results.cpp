#include "core/optimizer/check/results.h"

#include "core/optimizer/check/precision.h"
#include "core/support/text.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/class_type.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/view_as_real.h>

#include <cmath>
#include <span>

namespace fusescope::optimizer {
namespace {

constexpr std::size_t examplesShown = 3;

struct Tolerance {
    double relative = 0;
    double ofLargest = 0; ///< Absolute, as a share of the reference's largest magnitude: sums cancel.
};

Tolerance toleranceFor(c10::ScalarType type) {
    switch (type) {
    case at::kBFloat16:
        return {5e-2, 3e-2};
    case at::kHalf:
        return {1e-2, 4e-3};
    case at::kFloat:
        return {1e-4, 1e-5};
    case at::kDouble:
        return {1e-7, 1e-9};
    default:
        return {};
    }
}

at::Tensor asDoubles(const at::Tensor& tensor) {
    return (tensor.is_complex() ? at::view_as_real(tensor.resolve_conj()) : tensor)
        .to(at::kDouble)
        .contiguous();
}

std::span<const double> valuesOf(const at::Tensor& doubles) {
    return {doubles.const_data_ptr<double>(), static_cast<std::size_t>(doubles.numel())};
}

double largestMagnitude(std::span<const double> values) {
    double largest = 0;
    for (const double value : values)
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    return largest;
}

double gapBetween(double first, double second) {
    if (std::isfinite(first) && std::isfinite(second))
        return std::abs(first - second);
    return first == second || (std::isnan(first) && std::isnan(second)) ? 0 : INFINITY;
}

std::string numberText(double value) {
    return std::isnan(value) ? "NaN" : concat(value);
}

std::string indexText(std::int64_t flat, c10::IntArrayRef sizes) {
    std::vector<std::int64_t> index(sizes.size());
    for (std::size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim])
        index[dim] = flat % sizes[dim];
    return concat('[', join(index, ", "), ']');
}

/// A whole tensor of zeros or NaN points at a buffer that was never written, not at arithmetic.
std::string emptiness(std::span<const double> values, std::string_view side) {
    if (values.size() > 1 && std::ranges::all_of(values, [](double value) { return value == 0; }))
        return concat(" The ", side, " values are all zeros.");
    if (values.size() > 1 && std::ranges::all_of(values, [](double value) { return std::isnan(value); }))
        return concat(" The ", side, " values are all NaN.");
    return {};
}

std::string_view nameOf(Reference kind) {
    return kind == Reference::Expected ? "expected" : kind == Reference::Called ? "called" : "unoptimized";
}

/// Empty if they agree.
std::string compareTensors(const Leaf& actualLeaf, const Leaf& referenceLeaf, Reference kind) {
    const at::Tensor& actual = actualLeaf.tensor;
    const at::Tensor& reference = referenceLeaf.tensor;
    const std::string_view other = nameOf(kind);
    if (actual.sizes() != reference.sizes() || actual.is_complex() != reference.is_complex() ||
        (kind != Reference::Expected && actual.dtype() != reference.dtype()))
        return concat("It is ", actual.scalar_type(), actual.sizes(), ", and the ", other, " one ",
                      reference.scalar_type(), reference.sizes(), '.');
    c10::ScalarType rounding = coarser(actual.scalar_type(), reference.scalar_type());
    if (c10::isFloatingType(rounding))
        rounding = coarser(rounding, coarser(actualLeaf.computedIn, referenceLeaf.computedIn));
    const Tolerance tolerance = toleranceFor(rounding);
    const at::Tensor ours = asDoubles(actual);
    const at::Tensor theirs = asDoubles(reference);
    const auto got = valuesOf(ours);
    const auto wanted = valuesOf(theirs);
    const double scale = std::max(referenceLeaf.leastScale, largestMagnitude(wanted));
    std::int64_t differing = 0;
    double largest = 0;
    std::vector<std::string> examples;
    for (std::size_t at = 0; at < got.size(); ++at) {
        const double gap = gapBetween(got[at], wanted[at]);
        if (gap == 0 || (std::isfinite(gap) &&
                         gap <= tolerance.relative * std::abs(wanted[at]) + tolerance.ofLargest * scale))
            continue;
        ++differing;
        largest = std::isfinite(gap) ? std::max(largest, gap) : largest;
        if (examples.size() < examplesShown)
            examples.push_back(concat(indexText(static_cast<std::int64_t>(at), ours.sizes()), " is ",
                                      numberText(got[at]), ", not ", numberText(wanted[at])));
    }
    if (differing == 0)
        return {};
    return concat(formatCount(differing), " of ", plural(std::ssize(got), "element"),
                  differing == 1 ? " differs" : " differ", largest > 0 ? concat(", by up to ", largest) : "",
                  ": ", join(examples, "; "), '.', emptiness(got, "model's"), emptiness(wanted, other));
}

} // namespace

void flatten(const c10::IValue& value, const std::string& name, Leaves& leaves) {
    if (value.isTensor() && value.toTensor().defined()) {
        const at::Tensor tensor = value.toTensor().detach();
        leaves.push_back(
            {name, (tensor.is_quantized() ? tensor.dequantize() : tensor.to_dense()).cpu().clone()});
    } else if (value.isDouble() || value.isInt() || value.isBool()) {
        // A Python float is a double, but most come from float32 tensors.
        leaves.push_back(
            {name, at::scalar_tensor(value.toScalar(), value.isDouble() ? at::kFloat : at::kLong)});
    } else if (value.isList() || value.isTuple()) {
        std::size_t index = 0;
        for (const c10::IValue& item :
             value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef())
            flatten(item, concat(name, '[', index++, ']'), leaves);
    } else if (value.isGenericDict()) {
        for (const auto& entry : value.toGenericDict())
            flatten(entry.value(),
                    entry.key().isString() ? concat(name, "[\"", entry.key(), "\"]")
                                           : concat(name, '[', entry.key(), ']'),
                    leaves);
    } else if (value.isObject() && !value.isModule() && !value.isCustomClass()) {
        const c10::ivalue::Object& object = value.toObjectRef();
        for (std::size_t slot = 0; slot < object.slots().size(); ++slot)
            flatten(object.getSlot(slot), concat(name, '.', object.type()->getAttributeName(slot)), leaves);
    } else {
        leaves.push_back({.name = name,
                          .text = value.isString()   ? value.toStringRef()
                                  : value.isTensor() ? "None"
                                                     : value.tagKind()});
    }
}

void shareScale(Leaves& gradients) {
    double largest = 0;
    for (const Leaf& gradient : gradients)
        largest = std::max(largest, largestMagnitude(valuesOf(asDoubles(gradient.tensor))));
    for (Leaf& gradient : gradients)
        gradient.leastScale = largest / 10;
}

std::optional<Difference> firstDifference(const Leaves& actual, const Leaves& reference, Reference kind) {
    const std::string_view other = nameOf(kind);
    if (actual.size() != reference.size())
        return Difference{"the result", concat("It has ", plural(std::ssize(actual), "value"), ", and the ",
                                               other, " one ", reference.size(), '.')};
    const auto form = [](const Leaf& leaf) { return leaf.tensor.defined() ? "a tensor" : leaf.text; };
    for (std::size_t index = 0; index < actual.size(); ++index) {
        const Leaf& ours = actual[index];
        // By name where both have it, since dictionaries saved elsewhere may be in another order.
        const auto named = reference[index].name == ours.name
                               ? reference.end()
                               : std::ranges::find(reference, ours.name, &Leaf::name);
        const Leaf& theirs = named == reference.end() ? reference[index] : *named;
        std::string words;
        if (ours.tensor.defined() && theirs.tensor.defined())
            words = compareTensors(ours, theirs, kind);
        else if (form(ours) != form(theirs))
            words = concat("It is ", form(ours), ", and the ", other, " one ", form(theirs), '.');
        if (!words.empty())
            return Difference{ours.name, std::move(words)};
    }
    return std::nullopt;
}

double largestDifference(const Leaves& actual, const Leaves& reference) {
    if (actual.size() != reference.size())
        return -1;
    double largest = 0;
    for (std::size_t index = 0; index < actual.size(); ++index) {
        if (!actual[index].tensor.defined() || !reference[index].tensor.defined())
            continue;
        const at::Tensor ours = asDoubles(actual[index].tensor);
        const at::Tensor theirs = asDoubles(reference[index].tensor);
        if (ours.sizes() != theirs.sizes())
            return -1;
        const auto got = valuesOf(ours);
        const auto wanted = valuesOf(theirs);
        for (std::size_t at = 0; at < got.size(); ++at)
            largest = std::max(largest, gapBetween(got[at], wanted[at]));
    }
    return largest;
}

} // namespace fusescope::optimizer
