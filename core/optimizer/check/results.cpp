#include "core/optimizer/check/results.h"

#include "core/optimizer/check/agreement.h"
#include "core/optimizer/check/precision.h"
#include "core/support/text.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/class_type.h>
#include <ATen/ops/scalar_tensor.h>

#include <cmath>
#include <span>

namespace fusescope::optimizer {
namespace {

std::span<const double> valuesOf(const at::Tensor& doubles) {
    return {doubles.const_data_ptr<double>(), static_cast<std::size_t>(doubles.numel())};
}

double gapBetween(double first, double second) {
    if (std::isfinite(first) && std::isfinite(second))
        return std::abs(first - second);
    return first == second || (std::isnan(first) && std::isnan(second)) ? 0 : INFINITY;
}

/// A whole tensor of zeros or NaN points at a buffer that was never written, not at arithmetic.
std::string emptiness(const at::Tensor& values, std::string_view side) {
    const std::string_view blank = values.numel() > 1 ? blankness(values) : "";
    return blank.empty() ? "" : concat(" The ", side, " values are ", blank, '.');
}

std::string_view nameOf(Reference kind) {
    return kind == Reference::Expected ? "expected" : kind == Reference::Called ? "called" : "unoptimized";
}

Judgement compareTensors(const Leaf& actualLeaf, const Leaf& referenceLeaf, Reference kind,
                         const std::function<const Leaves&()>& exact) {
    const at::Tensor& actual = actualLeaf.tensor;
    const at::Tensor& reference = referenceLeaf.tensor;
    const std::string_view other = nameOf(kind);
    if (actual.sizes() != reference.sizes() || actual.is_complex() != reference.is_complex() ||
        (kind != Reference::Expected && actual.dtype() != reference.dtype()))
        return {Agreement::Differs, concat("It is ", actual.scalar_type(), actual.sizes(), ", and the ",
                                           other, " one ", reference.scalar_type(), reference.sizes(), '.')};
    const auto exactTensor = [&] {
        static const Leaves none;
        const Leaves& leaves = exact ? exact() : none;
        const auto found = std::ranges::find(leaves, referenceLeaf.name, &Leaf::name);
        return found == leaves.end() ? at::Tensor() : found->tensor;
    };
    Judgement judgement = judge(actual, reference,
                                {coarser(actualLeaf.computedIn, referenceLeaf.computedIn),
                                 referenceLeaf.leastScale, referenceLeaf.isGradient, exactTensor});
    if (judgement.agreement == Agreement::Differs)
        judgement.words += emptiness(actual, "model's") + emptiness(reference, other);
    return judgement;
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
    std::vector<at::Tensor> tensors;
    std::ranges::transform(gradients, std::back_inserter(tensors), &Leaf::tensor);
    const double scale = leastScaleOf(tensors);
    for (Leaf& gradient : gradients)
        std::tie(gradient.leastScale, gradient.isGradient) = std::pair(scale, true);
}

std::optional<Difference> firstDifference(const Leaves& actual, const Leaves& reference, Reference kind,
                                          const std::function<const Leaves&()>& exact) {
    std::optional<Difference> drowned;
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
        Judgement judgement;
        if (ours.tensor.defined() && theirs.tensor.defined())
            judgement = compareTensors(ours, theirs, kind, exact);
        else if (form(ours) != form(theirs))
            judgement.words = concat("It is ", form(ours), ", and the ", other, " one ", form(theirs), '.');
        if (!judgement.words.empty())
            return Difference{ours.name, std::move(judgement.words), judgement.differing, judgement.elements};
        if (judgement.agreement == Agreement::Drowned && !drowned)
            drowned = Difference{ours.name, {}};
    }
    return drowned;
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
