#include "core/analysis/step_bars.h"

#include "core/support/text.h"

#include <algorithm>
#include <string>
#include <vector>

namespace fusescope::analysis {
StepBars::StepBars(const Overview& overview) {
    const Breakdown& own = overview.breakdown;
    const std::vector<Job::Rank>& ranks = overview.job->ranks;
    for (const Job::Rank& rank : ranks) {
        const std::string number = fact(*rank.run, "rank");
        const std::string name = number.empty() ? rank.run->name : "Rank " + number;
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
