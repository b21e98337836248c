#include "core/optimizer/check/agreement.h"

#include "core/optimizer/check/precision.h"
#include "core/support/text.h"

#include <ATen/ops/tensor.h>
#include <ATen/ops/view_as_real.h>

#include <cmath>
#include <map>
#include <span>

namespace fusescope::optimizer {
namespace {

constexpr std::int64_t examplesShown = 3;
constexpr int leastMaskExponent = 7;
constexpr int maskGap = 4;
constexpr int usualAboveMedian = 3;
constexpr double roundingAllowance = 4;
constexpr double gradientShare = 0.01;
constexpr double drownedAbove = 0.25;
constexpr double farthestExact = 1024;

struct Tolerance {
    double relative = 0;
    double ofScale = 0;
};

Tolerance toleranceFor(c10::ScalarType type) {
    switch (type) {
    case at::kHalf:
        return {1e-2, 4e-3};
    case at::kFloat:
        return {1e-4, 1e-5};
    case at::kDouble:
        return {1e-7, 1e-9};
    default:
        return {5e-2, 3e-2};
    }
}

struct Scales {
    double usual = 0;
    double largest = 0;
};

Scales scalesOf(const at::Tensor& doubles) {
    struct Bin {
        std::int64_t count = 0;
        double largest = 0;
    };
    constexpr int lowestExponent = -1074;
    std::vector<Bin> bins(1025 - lowestExponent);
    for (const double value :
         std::span(doubles.const_data_ptr<double>(), static_cast<std::size_t>(doubles.numel()))) {
        if (value == 0 || !std::isfinite(value))
            continue;
        Bin& bin = bins[static_cast<std::size_t>(std::ilogb(value) + 1 - lowestExponent)];
        bin = {bin.count + 1, std::max(bin.largest, std::abs(value))};
    }
    std::map<int, Bin> kept;
    std::int64_t count = 0;
    for (int exponent = lowestExponent - 1; const Bin& bin : bins) {
        if (++exponent; bin.count == 0)
            continue;
        if (!kept.empty() && exponent >= leastMaskExponent && exponent - kept.rbegin()->first > maskGap)
            break;
        kept[exponent] = bin;
        count += bin.count;
    }
    for (std::int64_t below = 0; const auto& [exponent, bin] : kept)
        if (const double largest = kept.rbegin()->second.largest; (below += bin.count) > count / 2)
            return {std::min(largest, std::ldexp(1.0, exponent + usualAboveMedian)), largest};
    return {};
}

double largestOf(const at::Tensor& values) {
    return values.numel() > 0 ? values.abs().nan_to_num(0, 0, 0).max().item<double>() : 0;
}

std::int64_t countOf(const at::Tensor& flags) {
    return flags.count_nonzero().item<std::int64_t>();
}

std::string numberText(const at::Tensor& element) {
    if (!element.is_floating_point())
        return concat(element.item<std::int64_t>());
    return std::isnan(element.item<double>()) ? "NaN" : concat(element.item<double>());
}

std::string inWords(const at::Tensor& actual, const at::Tensor& reference, const at::Tensor& wrong) {
    const at::Tensor places = wrong.nonzero();
    std::vector<std::string> examples;
    for (std::int64_t row = 0; row < std::min(places.size(0), examplesShown); ++row) {
        std::vector<std::int64_t> index;
        at::Tensor got = actual;
        at::Tensor wanted = reference;
        for (std::int64_t dim = 0; dim < actual.dim(); ++dim) {
            index.push_back(places[row][dim].item<std::int64_t>());
            got = got[index.back()];
            wanted = wanted[index.back()];
        }
        examples.push_back(
            concat('[', join(index, ", "), "] is ", numberText(got), ", not ", numberText(wanted)));
    }
    const double largest = largestOf(asDoubles(actual).sub(asDoubles(reference)).masked_select(wrong));
    return concat(formatCount(places.size(0)), " of ", plural(wrong.numel(), "element"),
                  places.size(0) == 1 ? " differs" : " differ",
                  largest > 0 ? concat(", by up to ", largest) : "", ": ", join(examples, "; "), '.');
}

/// What is left wrong, and whether the reference is drowned.
using Opinion = std::pair<at::Tensor, bool>;

Opinion opinionOnWholeNumbers(const at::Tensor& wrong, const at::Tensor& reference, const at::Tensor& exact) {
    const at::Tensor stable = reference.eq(exact);
    const auto flips = static_cast<double>(stable.numel() - countOf(stable));
    const at::Tensor left = wrong.logical_and(stable);
    return {static_cast<double>(countOf(left)) <= roundingAllowance * flips ? left.new_zeros({}) : left,
            flips > drownedAbove * static_cast<double>(stable.numel())};
}

Opinion opinionOnFloats(const at::Tensor& wrong, const at::Tensor& actual, const at::Tensor& reference,
                        const at::Tensor& exact, double scale, bool isGradient) {
    const at::Tensor weight = reference.abs().clamp_min(scale);
    const at::Tensor hasNoMeasure = actual.isfinite()
                                        .logical_and(reference.isfinite())
                                        .logical_and(exact.abs().lt(weight.mul(farthestExact)))
                                        .logical_not();
    const auto weighed = [&](const at::Tensor& values) {
        return values.div(weight).abs().masked_fill(hasNoMeasure, 0);
    };
    const at::Tensor ours = weighed(actual.sub(exact));
    const at::Tensor theirs = weighed(reference.sub(exact));
    const at::Tensor beyond = ours.gt(roundingAllowance * largestOf(theirs));
    if (!isGradient)
        return {wrong.logical_and(beyond.logical_or(hasNoMeasure)), largestOf(theirs) > drownedAbove};
    const auto size = weighed(exact).norm().item<double>();
    const auto noise = theirs.norm().item<double>();
    const bool isRounding = ours.norm().item<double>() <= roundingAllowance * noise + gradientShare * size;
    return {isRounding ? wrong.logical_and(hasNoMeasure) : wrong, noise > drownedAbove * size};
}

} // namespace

at::Tensor asDoubles(const at::Tensor& tensor) {
    return (tensor.is_complex() ? at::view_as_real(tensor.resolve_conj()) : tensor)
        .to(at::kDouble)
        .contiguous();
}

double usualScale(const at::Tensor& values) {
    return scalesOf(asDoubles(values)).usual;
}

double leastScaleOf(const std::vector<at::Tensor>& gradients) {
    std::vector<double> scales;
    std::ranges::transform(gradients, std::back_inserter(scales), usualScale);
    return usualScale(at::tensor(scales, at::kDouble)) / 10;
}

std::string_view blankness(const at::Tensor& values) {
    const at::Tensor doubles = asDoubles(values);
    if (doubles.numel() == 0 || largestOf(doubles) > 0)
        return doubles.numel() == 0 ? "empty" : "";
    return countOf(doubles) == 0                         ? "all zeros"
           : countOf(doubles.isnan()) == doubles.numel() ? "all NaN"
                                                         : "all NaN, infinite or zero";
}

Judgement judge(const at::Tensor& actual, const at::Tensor& reference, const Circumstances& circumstances) {
    const auto isWhole = [](const at::Tensor& tensor) {
        return c10::isIntegralType(tensor.scalar_type(), true);
    };
    const bool areWhole = isWhole(actual) && isWhole(reference);
    const at::Tensor got = areWhole ? actual.to(at::kLong) : asDoubles(actual);
    const at::Tensor wanted = areWhole ? reference.to(at::kLong) : asDoubles(reference);
    if (got.equal(wanted))
        return {};
    const Tolerance tolerance = toleranceFor(
        coarser(coarser(actual.scalar_type(), reference.scalar_type()), circumstances.computedIn));
    const Scales scales = areWhole ? Scales() : scalesOf(wanted);
    const auto beyond = [&](double scale) {
        const double floor = tolerance.ofScale * std::max(scale, circumstances.leastScale);
        return areWhole ? got.ne(wanted) : got.isclose(wanted, tolerance.relative, floor, true).logical_not();
    };
    Opinion opinion{beyond(scales.usual), false};
    if (countOf(opinion.first) == 0)
        return {};
    const at::Tensor exact = circumstances.exact ? circumstances.exact() : at::Tensor();
    if (!exact.defined() || exact.sizes() != reference.sizes())
        opinion.first = beyond(scales.largest);
    else if (areWhole)
        opinion = opinionOnWholeNumbers(opinion.first, wanted, exact.to(at::kLong));
    else
        opinion = opinionOnFloats(opinion.first, got, wanted, asDoubles(exact),
                                  std::max(scales.usual, circumstances.leastScale), circumstances.isGradient);
    if (countOf(opinion.first) > 0)
        return {Agreement::Differs, inWords(got, wanted, opinion.first), countOf(opinion.first), got.numel()};
    return {opinion.second ? Agreement::Drowned : Agreement::Agrees, {}};
}

} // namespace fusescope::optimizer
