#include "core/analysis/gate.h"

#include "core/analysis/facts/estimate.h"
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

/// For a recording, a steady step of each kind, or a steady call of each function.
std::optional<Launches> launchesOf(const Run& run) {
    if (run.origin != run::Origin::Record)
        return settledLaunches(run);
    std::optional<Launches> sum;
    for (const auto& [name, own] : launchesByFunction(run))
        sum = {sum.value_or(Launches()).kernels + own.kernels, sum.value_or(Launches()).waits + own.waits};
    return sum;
}

void judgeLaunches(const Run& a, const Run& b, const Gate& gate, Ruling& ruling) {
    // A preview has no GPU's time, and launches are what stands in for it.
    const bool standIn = gate.percent && a.isVirtual() && b.isVirtual();
    if (!standIn && !gate.counts.contains("launches") && !gate.counts.contains("waits"))
        return;
    const std::optional<Launches> before = launchesOf(a);
    const std::optional<Launches> after = launchesOf(b);
    if (!before || !after)
        return ruling.doubts.push_back(concat(before ? 'B' : 'A',
                                              " has no count of launches and waits. That takes a steady call "
                                              "with a timeline, on a GPU or in preview."));
    for (const auto& [name, count] :
         {std::pair("launches", &Launches::kernels), {"waits", &Launches::waits}}) {
        const std::int64_t was = *before.*count;
        const std::int64_t is = *after.*count;
        const double allowed = static_cast<double>(was) * (1 + gate.percent.value_or(0) / 100);
        if (gate.counts.contains(name) ? is > was : standIn && static_cast<double>(is) > allowed)
            ruling.regressions.push_back(concat(
                "B has more ", name, a.trace.steps.empty() ? " in a call: " : " in a step: ", formatCount(is),
                ", not ", formatCount(was), '.'));
    }
}

} // namespace

Ruling judge(const Run& a, const Run& b, const SessionDiff& diff, const Gate& gate) {
    Ruling ruling;
    const bool breaks = gate.counts.contains("breaks");
    const bool recompilations = gate.counts.contains("recompilations");
    if (const std::string worse =
            diff.compileRegression(gate.percent || breaks, gate.percent || recompilations);
        !worse.empty())
        ruling.regressions.push_back(worse);
    if ((breaks || recompilations) && !diff.recompilations)
        ruling.doubts.emplace_back(
            "Graph breaks and recompilations take torch.compile's plans on both sides.");
    if (gate.percent && !diff.incomparable.empty())
        ruling.doubts.push_back(diff.incomparable);
    else if (gate.isOn() && (a.outcome != run::Outcome::Completed || b.outcome != run::Outcome::Completed))
        ruling.doubts.push_back(
            concat(a.outcome != run::Outcome::Completed ? 'A' : 'B', " did not complete."));
    else if (gate.percent)
        ruling.doubts.insert(ruling.doubts.end(), diff.unpaired.begin(), diff.unpaired.end());
    judgeLaunches(a, b, gate, ruling);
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
