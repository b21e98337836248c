#include "ui/compare/measures.h"

#include "core/support/text.h"
#include "ui/widgets/naming.h"

#include <cmath>

namespace fusescope::ui {
namespace {

using analysis::Estimate;
using Variant = analysis::VariantSummary;

template <class Number>
std::optional<Estimate> exactly(const std::optional<Number>& figure) {
    if (!figure)
        return std::nullopt;
    const auto value = static_cast<double>(*figure);
    return Estimate{value, value, value};
}

template <class Whole, class Number>
std::optional<Estimate> figureOf(const std::optional<Whole>& whole, Number Whole::*member) {
    return exactly(whole ? std::optional((*whole).*member) : std::nullopt);
}

QString count(double value) {
    return qs(formatCount(std::llround(value)));
}

constexpr std::array<Measure, 15> measures{{
    {"Steady median", "One call's time once the plan has settled, with recording off",
     [](const Variant& each) { return each.steadyNs; }, duration, true, 3},
    {"Estimate", "A call on the GPU, worked out from its kernels' shapes and not measured",
     [](const Variant& each) {
         return each.estimate
                    ? std::optional(Estimate{each.estimate->ns, each.estimate->lowNs, each.estimate->highNs})
                    : std::nullopt;
     },
     [](double ns) { return qs(analysis::Estimated{ns}.brief()); }, true, 3, "Range"},
    {"Speed-up", "The unoptimized model's time divided by this one's, round by round",
     [](const Variant& each) { return each.speedUp; },
     [](double ratio) { return QString::number(ratio, 'f', ratio < 0.1 ? 3 : 2) + "×"; }, true},
    {"Warm-up", "The calls before the plan settled, together",
     [](const Variant& each) { return exactly(each.warmUpNs); }, duration},
    {"Compiling", "The part of warm-up that went to the compiler",
     [](const Variant& each) { return exactly(each.compileNs); }, duration},
    {"Pays after", "The calls until what it gains has made up for its longer warm-up",
     [](const Variant& each) { return exactly(each.paysAfter); }, count},
    {"Compilations", "The graphs that were compiled on the way",
     [](const Variant& each) { return figureOf(each.warmUp, &analysis::WarmUp::compilations); }, count},
    {"Settles at", "The call from which on nothing is compiled",
     [](const Variant& each) {
         return each.warmUp && each.warmUp->settledAt == 0
                    ? std::nullopt
                    : figureOf(each.warmUp, &analysis::WarmUp::settledAt);
     },
     count},
    {"Worst call", "The longest recorded call",
     [](const Variant& each) { return figureOf(each.warmUp, &analysis::WarmUp::worstNs); }, duration},
    {"Groups", "The fusion groups that a settled call runs",
     [](const Variant& each) {
         return exactly(each.problem.empty() ? std::optional(each.groups) : std::nullopt);
     },
     count},
    {"Launches", "Kernels in a settled call. A preview counts a library call as one",
     [](const Variant& each) { return figureOf(each.launches, &analysis::Launches::kernels); }, count},
    {"Waits", "Times in a settled call that the host needs a value from the GPU",
     [](const Variant& each) { return figureOf(each.launches, &analysis::Launches::waits); }, count},
    {"Peak memory", "The most that was in use during a settled call",
     [](const Variant& each) { return exactly(each.peakBytes); },
     [](double bytes) { return qs(formatMemory(std::llround(bytes))); }},
    {"Tensor cores", "Their share of the time of the kernels for which that is known",
     [](const Variant& each) { return exactly(each.tensorCoreShare); },
     [](double share) { return qs(formatShare(share)); }},
    {"Largest error", "The largest absolute difference from the unoptimized model's results",
     [](const Variant& each) { return exactly(each.largestError); },
     [](double error) {
         return std::isfinite(error) ? QString::number(error, 'g', 2) : QString("not finite");
     }},
}};

} // namespace

QString Measure::interval(const Estimate& figure) const {
    return figure.low < figure.high ? format(figure.low) + " to " + format(figure.high) : QString();
}

std::vector<const Measure*> measuresOf(const analysis::Comparison& comparison) {
    std::vector<const Measure*> found;
    for (const Measure& measure : measures)
        if (std::ranges::any_of(comparison.variants,
                                [&](const Variant& each) { return measure.of(each).has_value(); }))
            found.push_back(&measure);
    return found;
}

QColor verdictColor(const Variant& variant) {
    const Colors& colors = theme().colors();
    if (!variant.problem.empty() || variant.isWrong || variant.verdict == analysis::Verdict::Slower)
        return colors.removed;
    return variant.verdict == analysis::Verdict::Faster ? colors.added : colors.muted;
}

} // namespace fusescope::ui
