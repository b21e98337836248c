#include "core/analysis/step_bars.h"

#include "core/support/text.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

namespace fusescope::analysis {
namespace {

void addSummaries(const run::Run& run, const Breakdown& breakdown, const std::string& rank,
                  std::vector<StepBars::Bar>& bars) {
    for (const Breakdown::Device& device : breakdown.devices)
        bars.push_back({.label = rank.empty()                   ? device.name()
                                 : breakdown.devices.size() > 1 ? concat(rank, ", ", device.name())
                                                                : rank,
                        .shares = device.judged,
                        .run = &run,
                        .device = device.index});
}

} // namespace

StepBars::StepBars(const Overview& overview) {
    const Breakdown& own = overview.breakdown;
    std::set<std::size_t> ranks;
    for (const Collectives::Rank& rank : overview.collectives.ranks)
        ranks.insert(rank.run);
    if (ranks.size() > 1)
        for (const std::size_t rank : ranks) {
            const run::Run& other = overview.session[rank];
            const std::string number = fact(other, "rank");
            addSummaries(other, &other == &overview.run ? own : Breakdown(other),
                         number.empty() ? other.name : "Rank " + number, bars);
        }
    else
        addSummaries(overview.run, own, {}, bars);
    const bool hasKinds = overview.steps.kinds.size() > 1;
    if (hasKinds && ranks.size() <= 1 && !own.devices.empty()) {
        for (Bar& bar : bars)
            bar.label += concat(", ", overview.steps.kinds.front().name);
        const Breakdown::Device& device = own.devices.front();
        for (const Steps::Kind& kind : std::span(overview.steps.kinds).subspan(1))
            if (const Shares shares = own.sumOver(device, steadySteps(overview.run.trace, kind.name));
                shares.totalNs() > 0)
                bars.push_back(
                    {concat(device.name(), ", ", kind.name), shares, 1, &overview.run, device.index});
    }

    std::int64_t longest = 1;
    for (const Breakdown::Device& device : own.devices)
        for (std::size_t at = 0; at < device.steps.size(); ++at)
            longest = std::max(longest, own.steps[at].isWarmUp ? 0 : device.steps[at].totalNs());
    for (const bool isWarmUp : {false, true})
        for (std::size_t at = 0; at < own.steps.size(); ++at)
            for (const Breakdown::Device& device : own.devices)
                if (const Breakdown::Step& step = own.steps[at]; step.isWarmUp == isWarmUp)
                    bars.push_back({(step.step != 0 ? stepTitle(overview.run.trace, step.step, hasKinds)
                                                    : stepName(overview.run, step.call)) +
                                        (own.devices.size() > 1 ? ", " + device.name() : ""),
                                    device.steps[at],
                                    std::min(static_cast<double>(device.steps[at].totalNs()) /
                                                 static_cast<double>(longest),
                                             1.0),
                                    &overview.run, device.index, step.call, step.start, step.end, isWarmUp,
                                    isWarmUp                        ? "warm-up"
                                    : &device == own.devices.data() ? step.oddity
                                                                    : ""});

    Shares all;
    for (const Bar& bar : bars)
        all += bar.shares;
    parts = all.largest();
    std::ranges::sort(parts);
}

} // namespace fusescope::analysis
