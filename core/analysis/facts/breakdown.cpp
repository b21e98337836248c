#include "core/analysis/facts/breakdown.h"

#include "core/analysis/sums/cache.h"
#include "core/run/trace_steps.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::analysis {
namespace {

constexpr std::int64_t leastWorkToJudge = 10;

void findOddities(const run::Run& run, Breakdown& breakdown) {
    const std::vector<Shares>& shares = breakdown.devices.front().steps;
    std::map<std::string_view, std::vector<std::size_t>> alike;
    for (std::size_t at = 0; at < shares.size(); ++at)
        if (const Breakdown::Step& step = breakdown.steps[at];
            !step.isWarmUp && (step.step == 0 || !run.trace.steps[step.step].unfinished))
            alike[run.isImported() && !run::batchOf(run.trace, step.call) ? std::string_view()
                  : step.step != 0 ? std::string_view(run.trace.steps[step.step].kind)
                                   : std::string_view(run.trace.calls[step.call].inputs)]
                .push_back(at);
    for (auto& entry : alike) {
        std::vector<std::size_t>& members = entry.second;
        // The usual parts are those of the median step, since each part's own median would not add up to it.
        std::ranges::stable_sort(members, {}, [&](std::size_t at) { return shares[at].totalNs(); });
        const Shares& lower = shares[members[(members.size() - 1) / 2]];
        const Shares& upper = shares[members[members.size() / 2]];
        const std::int64_t usual = std::midpoint(lower.totalNs(), upper.totalNs());
        Shares usualParts;
        for (std::size_t part = 0; part < partCount; ++part)
            usualParts.ns.at(part) = std::midpoint(lower.ns.at(part), upper.ns.at(part));
        for (const std::size_t at : members) {
            const std::int64_t more = shares[at].totalNs() - usual;
            if (members.size() < 3 || 4 * std::abs(more) <= usual)
                continue;
            const auto change = [&](std::size_t part) {
                return (shares[at].ns.at(part) - usualParts.ns.at(part)) * (more > 0 ? 1 : -1);
            };
            std::size_t cause = 0;
            for (std::size_t part = 1; part < partCount; ++part)
                cause = change(part) > change(cause) ? part : cause;
            breakdown.steps[at].oddity = {more, static_cast<Part>(cause),
                                          more > 0 ? change(cause) : -change(cause)};
        }
    }
}

Shares judgedPart(const run::Run& run, const Breakdown& breakdown, const Breakdown::Device& device) {
    const auto first = std::ranges::find(breakdown.steps, false, &Breakdown::Step::isWarmUp);
    if (run.isImported() || breakdown.steps.empty())
        return device.afterWarmUp;
    if (!run.trace.steps.empty())
        return breakdown.sumOver(device, usualScope(run));
    Shares sum;
    for (std::size_t at = 0; at < device.steps.size(); ++at)
        if (!breakdown.steps[at].isWarmUp ||
            (first == breakdown.steps.end() && at + 1 == device.steps.size()))
            sum += device.steps[at];
    return sum;
}

} // namespace

std::string Breakdown::Oddity::inWords() const {
    if (moreNs == 0)
        return {};
    return concat(formatDuration(std::abs(moreNs)), moreNs > 0 ? " longer" : " shorter",
                  " than usual: ", formatDuration(std::abs(causeNs)),
                  moreNs > 0 ? " more in “" : " less in “", wordsFor(cause).label, "”");
}

std::string Breakdown::Device::name() const {
    return index == cpu ? "CPU" : concat("GPU ", index);
}

Breakdown::Breakdown(const run::Run& run) {
    const run::Trace& trace = run.trace;
    const Division& division = divisionOf(run);
    for (const DividedStep& step : division.devices.empty() ? std::vector<DividedStep>() : stepsToDivide(run))
        steps.push_back({step});
    for (std::int64_t at = 0; at < std::min(division.warmUpSteps, std::ssize(steps)); ++at)
        steps[at].isWarmUp = true;
    std::int64_t works = 0;
    for (const Division::Device& divided : division.devices) {
        works += divided.works;
        Device& device = devices.emplace_back(Device{divided});
        device.judged = judgedPart(run, *this, device);
        device.judged[Part::Untraced] = 0;
        device.hasUntraced =
            device.whole[Part::Untraced] > 0 || (!steps.empty() && device.steps[0][Part::Untraced] > 0);
        if (!steps.empty() && run.isImported() && run::isFoundStep(trace.calls[steps[0].call].inputs))
            device.steps[0][Part::Untraced] = 0;
    }
    // With no whole step of the main kind, there is nothing to take shares of.
    std::erase_if(devices,
                  [&](const Device& device) { return !trace.steps.empty() && device.judged.totalNs() == 0; });
    if (devices.empty())
        steps.clear();
    else
        findOddities(run, *this);
    isTooShort = run.isImported() && !devices.empty() && works < leastWorkToJudge;
    isAllWarmUp = !steps.empty() && std::ranges::all_of(steps, &Step::isWarmUp);
}

Shares Breakdown::sumOver(const Device& device, const Scope& scope) const {
    Shares sum;
    for (std::size_t at = 0; at < device.steps.size(); ++at)
        if (std::ranges::binary_search(scope.steps, steps[at].step))
            sum += device.steps[at];
    return sum;
}

const Breakdown::Device* Breakdown::worstIn(std::initializer_list<Part> parts) const {
    const auto share = [&](const Device& device) {
        double sum = 0;
        for (const Part part : parts)
            sum += device.judged.shareOf(device.judged[part]);
        return sum;
    };
    return devices.empty() || isTooShort || isAllWarmUp ? nullptr
                                                        : &*std::ranges::max_element(devices, {}, share);
}

std::string Breakdown::headline() const {
    if (isTooShort)
        return concat("This trace is too short to judge: it has under ", leastWorkToJudge,
                      " pieces of work. Profile a few whole steps, after warming up.");
    if (devices.empty())
        return {};
    const Device& device = devices.front();
    const Shares& shares = device.judged;
    std::vector<std::string> others;
    for (const Part part : shares.largest()) {
        std::string label = lowerCase(wordsFor(part).label);
        if (isIdle(part))
            label = concat(label.substr(label.find(' ') + 1), device.index == cpu ? "" : " (idle)");
        if (!isComputing(part) && others.size() < 3 && shares.shareOf(shares[part]) >= 0.03)
            others.push_back(concat(label, ' ', formatShare(shares.shareOf(shares[part]))));
    }
    const std::int64_t untracedNs = device.afterWarmUp[Part::Untraced];
    const std::string name = devices.size() > 1
                                 ? device.name()
                                 : concat(isAllWarmUp ? "the " : "The ", device.index == cpu ? "CPU" : "GPU");
    return concat(isAllWarmUp ? concat("Only warm-up has a timeline. In its last ",
                                       steps.back().step != 0 ? "step " : "call ")
                              : "",
                  name, " computes for ", formatShare(shares.shareOf(shares.computingNs())), " of the time",
                  others.empty() ? "" : ". The rest: ", join(others, ", "), '.',
                  untracedNs > 0 ? concat(" That leaves out ", formatDuration(untracedNs),
                                          " at the start, while it ran work from before the profiler was on.")
                                 : "");
}

std::string stepName(const run::Run& run, run::CallId call) {
    const std::string& inputs = run.trace.calls[call].inputs;
    if (run.isImported() && run::isFoundStep(inputs))
        return concat("Step ", call, inputs == run::foundStep ? "" : ", " + inputs);
    return run.isImported() && inputs.starts_with("ProfilerStep") ? inputs : concat("Call ", call);
}

} // namespace fusescope::analysis
