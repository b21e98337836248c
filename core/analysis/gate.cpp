#include "core/analysis/gate.h"

#include "core/analysis/facts/estimate.h"
#include "core/support/reading.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {
namespace {

using run::Run;

/// A pass claims that B is not this much beyond the limit. Noise that could hide so much leaves a doubt.
constexpr double mostHidden = 1.3;
/// A few stalls can lift one run's total by chance, but hardly to this.
constexpr double doubtfulTotal = 2;

void judgeFunction(const FunctionChange& row, const SessionDiff& diff, double percent, Ruling& ruling) {
    // With a margin, so that a change of exactly the limit is not over it by rounding.
    const double limit = 1 + percent / 100 + 1e-9;
    const double bar = std::max(limit, noiseFloor);
    const double factor = row.median.bNs / row.median.aNs;
    const bool knowsNoise = diff.judgedByGpu || row.showsNoise();
    const std::string of = row.name.empty() ? "" : " in " + row.name;
    if (knowsNoise && std::max(factor, row.usual.low) > limit && row.usual.low > noiseFloor)
        ruling.regressions.push_back(concat("B is slower than A by more than ", percent, '%', of, ": ",
                                            formatFactor(std::max(factor, row.usual.low)), '.'));
    else if (knowsNoise && row.inAll.factor > limit && row.inAll.low > noiseFloor)
        ruling.regressions.push_back(concat("B is slower than A by more than ", percent, '%', of,
                                            " over all its calls: ", formatFactor(row.inAll.factor),
                                            ", though the median is ", formatFactor(factor), '.'));
    else if (!knowsNoise && row.usual.high > bar)
        ruling.doubts.push_back(concat("Telling a change from noise takes ", leastCallsForNoise, " steady ",
                                       diff.unit(), "s in each run", of, '.'));
    else if (std::min(factor, row.usual.factor) > bar || row.usual.high > bar * mostHidden)
        ruling.doubts.push_back(concat("The change", of, " may be anything from ",
                                       formatFactor(row.usual.low), " to ", formatFactor(row.usual.high),
                                       ". Record more ", diff.unit(), "s."));
    else if (row.inAll.factor > bar * doubtfulTotal)
        ruling.doubts.push_back(concat("A few slow calls of B's", of, " make its total ",
                                       formatFactor(row.inAll.factor), ". Record more ", diff.unit(), "s."));
}

std::string whyUnknown(Footprint::Measure measure, char side) {
    switch (measure) {
    case Footprint::Launches:
    case Footprint::Waits:
        return concat(side, " has no count of launches and waits. That takes a steady call with a timeline, "
                            "on a GPU or in preview.");
    case Footprint::Breaks:
    case Footprint::Recompilations:
        return "Graph breaks and recompilations take torch.compile's plans on both sides.";
    case Footprint::Memory:
        return concat(side, " has no record of memory.");
    case Footprint::Time:
        break;
    }
    return concat(side, " has no estimate. That takes a preview, as from `record --gpu h100`.");
}

std::string growthInWords(const Footprint& a, const Footprint& b, Footprint::Measure measure,
                          double allowed) {
    const double was = a.totals.at(measure).value_or(0);
    const double is = b.totals.at(measure).value_or(0);
    const MeasureWords& words = measureWords.at(measure);
    std::string text =
        measure >= Footprint::Memory
            ? concat("B's ", measure == Footprint::Memory ? "peak memory" : "estimated GPU time",
                     " grows by more than ", allowed, "%: ")
            : concat("B has more ", measure == Footprint::Breaks ? "graph " : "", words.name,
                     measure > Footprint::Waits ? ""
                     : a.isBySteps              ? " in a step"
                                                : " in a call",
                     ": ");
    text += concat(formatFigure(measure, is), ", up from ", formatFigure(measure, was), '.');
    if (const std::vector<Footprint::Change> changes = b.growthSince(a, measure); !changes.empty()) {
        const auto& [line, before, after] = changes.front();
        text +=
            concat(' ', line->place, " adds ", formatFigure(measure, after - before),
                   line->code.empty() ? "." : ": " + line->code,
                   measure == Footprint::Recompilations ? " (`report` has the guard that failed there)" : "");
    }
    return text;
}

} // namespace

void Gate::add(std::string_view limit) {
    constexpr double usualPercent = 1;
    const std::size_t colon = limit.find_first_of(":=");
    std::vector<std::string_view> names;
    std::ranges::transform(measureWords, std::back_inserter(names), &MeasureWords::name);
    const std::string name = readChoice(std::string(trim(limit.substr(0, colon))), join(names, "|"));
    const auto measure = static_cast<Footprint::Measure>(std::ranges::find(names, name) - names.begin());
    const std::string_view number = colon == limit.npos ? "" : limit.substr(colon + 1);
    limits[measure] =
        colon != limit.npos
            ? readNumber(std::string(number.substr(0, number.find_last_not_of("% ") + 1)), 0.0, 1e6)
        : measure >= Footprint::Memory ? usualPercent
                                       : 0;
}

Ruling judge(const Footprint& a, const Footprint& b, const Gate& gate) {
    Ruling ruling;
    const auto doubt = [&](std::string sentence) {
        if (std::ranges::count(ruling.doubts, sentence) == 0)
            ruling.doubts.push_back(std::move(sentence));
    };
    if (!gate.limits.empty() && (!a.isComplete || !b.isComplete))
        doubt(concat(a.isComplete ? 'B' : 'A', " did not complete."));
    for (const auto& [measure, percent] : gate.limits) {
        const std::optional<double> was = a.totals.at(measure);
        const std::optional<double> is = b.totals.at(measure);
        if (!was || !is) {
            doubt(whyUnknown(measure, was ? 'B' : 'A'));
        } else if (measure == Footprint::Time && a.gpu != b.gpu) {
            doubt(concat("A is a preview for ", a.gpu, ", and B for ", b.gpu, '.'));
        } else if (*is > *was * (1 + percent / 100 + 1e-9)) {
            ruling.regressions.push_back(growthInWords(a, b, measure, percent));
            ruling.exceeded.push_back(measure);
        } else if (measure == Footprint::Time && b.unjudged > a.unjudged) {
            doubt(concat("B has ", plural(b.unjudged - a.unjudged, "more kernel"),
                         " whose time cannot be estimated."));
        }
    }
    return ruling;
}

Ruling judge(const Run& a, const Run& b, const SessionDiff& diff, const Gate& gate) {
    Gate counted = gate;
    // A preview has no GPU's time, and launches are what stands in for it.
    if (gate.percent && a.isVirtual() && b.isVirtual())
        counted.limits.insert({{Footprint::Launches, *gate.percent}, {Footprint::Waits, *gate.percent}});
    Ruling ruling = counted.limits.empty() ? Ruling() : judge(Footprint(a), Footprint(b), counted);
    // A break that takes another's place is new too.
    const auto isLeftToJudge = [&](Footprint::Measure measure) {
        return (gate.percent || gate.limits.contains(measure)) &&
               std::ranges::count(ruling.exceeded, measure) == 0 &&
               (!gate.limits.contains(measure) || gate.limits.at(measure) == 0);
    };
    if (const std::string worse = diff.compileRegression(isLeftToJudge(Footprint::Breaks),
                                                         isLeftToJudge(Footprint::Recompilations));
        !worse.empty())
        ruling.regressions.insert(ruling.regressions.begin(), worse);
    if (gate.percent && !diff.incomparable.empty())
        ruling.doubts.push_back(diff.incomparable);
    else if (counted.limits.empty() && gate.percent &&
             (a.outcome != run::Outcome::Completed || b.outcome != run::Outcome::Completed))
        ruling.doubts.push_back(
            concat(a.outcome != run::Outcome::Completed ? 'A' : 'B', " did not complete."));
    else if (gate.percent)
        ruling.doubts.insert(ruling.doubts.end(), diff.unpaired.begin(), diff.unpaired.end());
    for (const FunctionChange& row : diff.functions)
        if (gate.percent && !row.isNegligible)
            judgeFunction(row, diff, *gate.percent, ruling);
    return ruling;
}

std::string nameAmongRuns(std::span<const Run> runs, std::size_t position) {
    const Run& run = runs[position];
    return !run.setup.variant.empty() ? run.setup.variant
           : run.rank >= 0            ? concat("rank ", run.rank)
                                      : concat("run ", position + 1);
}

RunPairs pairRuns(std::span<const Run> a, std::span<const Run> b) {
    using Key = std::tuple<int, std::string, bool>;
    const auto keyOf = [](const Run& run) {
        return Key(run.rank, run.setup.variant,
                   run.origin == run::Origin::Record && run.frontend == run::Frontend::TorchScript);
    };
    // A second try with advice, and a variant that could not run, are not what was asked about.
    const auto counts = [](std::span<const Run> runs, std::size_t at) {
        const Run& run = runs[at];
        return at == 0 || run.origin != run::Origin::Capture ||
               (run.label.empty() && !run.setup.variant.empty() && run.outcome == run::Outcome::Completed);
    };
    std::multimap<Key, std::size_t> unmatched;
    for (std::size_t at = 0; at < b.size(); ++at)
        unmatched.emplace(keyOf(b[at]), at);
    RunPairs result;
    std::array<std::vector<std::string>, 2> lone;
    for (std::size_t at = 0; at < a.size(); ++at) {
        const auto [match, end] = unmatched.equal_range(keyOf(a[at]));
        if (match == end && counts(a, at))
            lone[0].push_back(nameAmongRuns(a, at));
        if (match != end && counts(a, at))
            result.pairs.emplace_back(at, match->second);
        if (match != end)
            unmatched.erase(match);
    }
    for (const auto& [key, at] : unmatched)
        if (counts(b, at))
            lone[1].push_back(nameAmongRuns(b, at));
    if (result.pairs.empty())
        result.pairs.emplace_back(0, 0);
    for (std::size_t side = 0; side < lone.size(); ++side)
        if (!lone.at(side).empty() && a.size() + b.size() > 2)
            result.lone.push_back(concat("Only ", "AB"[side], " has ", join(lone.at(side), ", "),
                                         ". Choose one pair with --run-a and --run-b."));
    return result;
}

} // namespace fusescope::analysis
