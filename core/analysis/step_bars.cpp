#include "core/analysis/step_bars.h"

#include "core/support/text.h"

#include <algorithm>
#include <string>
#include <vector>

namespace fusescope::analysis {
namespace {

constexpr std::size_t mostStepsListed = 200;

/// In a long run, some steps are always a little off. One that takes twice as long, or half, is news.
bool standsOut(const Overview& overview, std::size_t step) {
    const Breakdown& own = overview.breakdown;
    const std::int64_t time = own.devices.front().steps[step].totalNs();
    const std::int64_t usual = time - own.steps[step].oddity.moreNs;
    return own.steps.size() <= mostStepsListed || std::max(time, usual) > 2 * std::min(time, usual);
}

/// The first and the last of each. A long run's steps would hide its few changes, so there like steps in a
/// row are one.
std::vector<std::pair<std::size_t, std::size_t>> stretchesOfLikeSteps(const Overview& overview) {
    if (overview.breakdown.devices.empty())
        return {};
    const std::vector<Breakdown::Step>& steps = overview.breakdown.steps;
    const Breakdown::Device& device = overview.breakdown.devices.front();
    const auto traitsOf = [&](std::size_t at) {
        const Breakdown::Oddity oddity = standsOut(overview, at) ? steps[at].oddity : Breakdown::Oddity();
        return std::tuple(
            steps[at].isWarmUp, oddity.moreNs <=> 0, oddity.cause,
            steps[at].step != 0 ? std::string_view(overview.run.trace.steps[steps[at].step].kind) : "");
    };
    const auto timeOf = [&](std::size_t at) { return device.steps[at].totalNs(); };
    std::vector<std::pair<std::size_t, std::size_t>> stretches;
    for (std::size_t at = 0; at < steps.size(); ++at) {
        const std::size_t first = stretches.empty() ? 0 : stretches.back().first;
        if (at > 0 && steps.size() > mostStepsListed && traitsOf(at) == traitsOf(first) &&
            (!standsOut(overview, at) || 2 * std::abs(timeOf(at) - timeOf(first)) <= timeOf(first)))
            stretches.back().second = at;
        else
            stretches.emplace_back(at, at);
    }
    return stretches;
}

StepBars::Bar barOfSteps(const Overview& overview, const Breakdown::Device& device, std::size_t first,
                         std::size_t last) {
    const Breakdown& own = overview.breakdown;
    const Breakdown::Step& step = own.steps[first];
    const std::int64_t count = static_cast<std::int64_t>(last - first) + 1;
    Shares mean;
    Breakdown::Oddity oddity{.cause = step.oddity.cause};
    for (std::size_t at = first; at <= last; ++at) {
        mean += device.steps[at];
        oddity.moreNs += own.steps[at].oddity.moreNs / count;
        oddity.causeNs += own.steps[at].oddity.causeNs / count;
    }
    for (std::int64_t& time : mean.ns)
        time /= count;
    return {concat(step.step != 0 ? stepTitle(overview.run.trace, step.step, overview.steps.kinds.size() > 1)
                                  : stepName(overview.run, step.call),
                   count > 1 ? concat(" and ", formatCount(count - 1), " like it") : "",
                   own.devices.size() > 1 ? ", " + device.name() : ""),
            mean,
            1,
            &overview.run,
            device.index,
            step.call,
            step.start,
            own.steps[last].end,
            step.isWarmUp,
            step.isWarmUp                                                 ? "warm-up"
            : &device == own.devices.data() && standsOut(overview, first) ? oddity.inWords()
                                                                          : ""};
}

} // namespace

StepBars::StepBars(const Overview& overview) {
    const Breakdown& own = overview.breakdown;
    const std::vector<Job::Rank>& ranks = overview.job->ranks;
    for (const Job::Rank& rank : ranks) {
        const std::string name = rank.run->rank < 0 ? rank.run->name : concat("Rank ", rank.run->rank);
        for (const Job::Rank::Device& device : rank.devices)
            bars.push_back({rank.devices.size() > 1 ? concat(name, ", ", device.name) : name, device.shares,
                            1, rank.run, device.index});
    }
    for (const Breakdown::Device& device : own.devices)
        if (ranks.empty())
            bars.push_back({device.name(), device.judged, 1, &overview.run, device.index});
    const bool hasKinds = overview.steps.kinds.size() > 1;
    if (hasKinds && ranks.empty() && !own.devices.empty()) {
        for (Bar& bar : bars)
            bar.label += concat(", ", overview.steps.kinds.front().name);
        const Breakdown::Device& device = own.devices.front();
        for (const Steps::Kind& kind : std::span(overview.steps.kinds).subspan(1))
            if (const Shares shares = own.sumOver(device, steadySteps(overview.run, kind.name));
                shares.totalNs() > 0)
                bars.push_back(
                    {concat(device.name(), ", ", kind.name), shares, 1, &overview.run, device.index});
    }

    const std::size_t firstStep = bars.size();
    for (const bool isWarmUp : {false, true})
        for (const auto& [first, last] : stretchesOfLikeSteps(overview))
            for (const Breakdown::Device& device : own.devices)
                if (own.steps[first].isWarmUp == isWarmUp)
                    bars.push_back(barOfSteps(overview, device, first, last));
    std::int64_t longest = 1;
    for (const Bar& bar : std::span(bars).subspan(firstStep))
        longest = std::max(longest, bar.isWarmUp ? 0 : bar.shares.totalNs());
    for (Bar& bar : std::span(bars).subspan(firstStep))
        bar.length = std::min(static_cast<double>(bar.shares.totalNs()) / static_cast<double>(longest), 1.0);

    Shares all;
    for (const Bar& bar : bars)
        all += bar.shares;
    parts = all.largest();
    std::ranges::sort(parts);
}

} // namespace fusescope::analysis
