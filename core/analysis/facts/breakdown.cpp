// Each event claims its stretch of time for one part. The parts then take their claims in order of
// precedence, each from what the earlier ones left, and dispatching gets the rest. So no moment is counted
// twice, and none is left out.

#include "core/analysis/facts/breakdown.h"

#include "core/analysis/facts/gpu_summary.h"
#include "core/analysis/facts/scope.h"
#include "core/analysis/facts/time_spans.h"
#include "core/run/steps.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::analysis {
namespace {

constexpr std::int64_t longPauseNs = 1'000'000;
constexpr std::int64_t leastWorkToJudge = 10;
constexpr std::int64_t profilersProcess = -1; ///< Kineto puts its own overhead there.

/// Tells which part each event of a trace claims on one device.
class Claims {
public:
    Claims(const run::Trace& trace, std::int64_t device)
        : trace_(trace), device_(device), byName_(trace.names.size() + 1),
          isInside_(trace.events.size() + 1) {
        for (const run::Event& work : trace.events)
            if (const run::EventId launch = isOnDevice(work) ? launchCall(trace, work) : 0)
                processes_.insert(trace.tracks[trace.events[launch].track].owner);
    }

    bool isOnDevice(const run::Event& event) const {
        return event.onGpu() && trace_.tracks[event.track].owner == device_;
    }
    bool isOnItsHost(const run::Event& event) const {
        const std::int64_t process = trace_.tracks[event.track].owner;
        return !event.onGpu() &&
               (processes_.empty() || processes_.contains(process) || process == profilersProcess);
    }

    /// Must be asked of every event in order, since an op inside another is a part of that one.
    std::optional<Part> next(run::EventId id, const run::Event& event) {
        if (!isOnDevice(event) && !isOnItsHost(event))
            return std::nullopt;
        const std::optional<Part> part = isInside_[event.parent] ? std::nullopt : claimOf(event);
        isInside_[id] =
            device_ == Breakdown::cpu && (isInside_[event.parent] || (part && part != Part::Optimizer));
        return part;
    }

private:
    std::optional<Part> claimOf(const run::Event& event) {
        if (event.onGpu() && event.kind != run::EventKind::Kernel)
            return Part::Copies;
        if (event.kind == run::EventKind::Phase)
            return Part::Compiling;
        if (event.kind == run::EventKind::Node)
            return std::nullopt;
        std::optional<std::optional<Part>>& known = byName_[event.name][event.onGpu() ? 0 : 1];
        if (!known)
            known = claimByName(trace_.names[event.name], event);
        return !*known && event.kind == run::EventKind::Api && event.durationNs() >= longPauseNs
                   ? Part::Waiting
                   : *known;
    }

    std::optional<Part> claimByName(const std::string& name, const run::Event& event) const {
        if (event.onGpu())
            return partOfKernel(name);
        if (const auto part = partOfHostRange(name))
            return part;
        if (device_ == Breakdown::cpu)
            return partOfOp(name);
        return event.kind == run::EventKind::Api && blocksForGpu(name) ? std::optional(Part::Waiting)
                                                                       : std::nullopt;
    }

    const run::Trace& trace_;
    std::int64_t device_;
    std::set<std::int64_t> processes_; ///< Those that launch on the device.
    std::vector<std::array<std::optional<std::optional<Part>>, 2>>
        byName_; ///< As a kernel's, and as a host event's.
    std::vector<bool> isInside_;
};

struct Partition {
    std::array<TimeSpans, partCount> parts;
    std::int64_t firstWork = INT64_MAX;
    std::int64_t lastWork = INT64_MIN;
    std::int64_t works = 0;

    Shares within(std::int64_t from, std::int64_t to) const {
        Shares shares;
        for (std::size_t part = 0; part < partCount; ++part)
            shares.ns.at(part) = parts.at(part).lengthWithin(from, to);
        return shares;
    }
};

Partition partition(const run::Trace& trace, std::int64_t device) {
    Partition result;
    Claims claims(trace, device);
    std::array<std::vector<TimeSpans::Span>, partCount> claimed;
    const auto claimsOf = [&](Part part) -> auto& {
        return claimed.at(static_cast<std::size_t>(part));
    };
    std::vector<TimeSpans::Span> inOps;
    for (run::EventId id = 0; const run::Event& event : trace.events) {
        const std::optional<Part> part = claims.next(++id, event);
        if (part)
            claimsOf(*part).emplace_back(event.start, event.end);
        if (part && !isIdle(*part)) {
            ++result.works;
            result.firstWork = std::min(result.firstWork, event.start);
            result.lastWork = std::max(result.lastWork, event.end);
        }
        if (const run::EventId launch = claims.isOnDevice(event) ? launchCall(trace, event) : 0)
            claimsOf(Part::Queued).emplace_back(trace.events[launch].end, event.start);
        else if (event.kind != run::EventKind::Range && claims.isOnItsHost(event) &&
                 (event.parent == 0 || trace.events[event.parent].kind == run::EventKind::Range))
            inOps.emplace_back(event.start, event.end);
    }

    TimeSpans left({{INT64_MIN / 2, INT64_MAX / 2}});
    const TimeSpans pauses = left.without(TimeSpans(std::move(inOps)));
    std::ranges::copy_if(pauses.spans(), std::back_inserter(claimsOf(Part::OutsideOps)),
                         [](const auto& pause) { return pause.second - pause.first >= longPauseNs; });
    claimsOf(Part::Dispatching) = left.spans();
    for (std::size_t part = 0; part < partCount; ++part) {
        if (claimed.at(part).empty())
            continue;
        TimeSpans rest = left.without(TimeSpans(std::move(claimed.at(part))));
        result.parts.at(part) = left.without(rest);
        left = std::move(rest);
    }
    return result;
}

/// Where a recording has no steps, a call is followed by the program's own work, such as its backward pass,
/// which is a part of the step.
std::vector<Breakdown::Step> stepsOf(const run::Run& run) {
    const Table<run::Call>& calls = run.trace.calls;
    std::vector<Breakdown::Step> steps;
    for (run::StepId id = 1; id <= run.trace.steps.size(); ++id) {
        const auto [first, last] = run::callsOfStep(run.trace, id);
        const auto [start, end] = spanOf(run.trace, id);
        if (const run::Step& step = run.trace.steps[id]; !step.timelineLeftOut)
            steps.push_back({first <= last ? first : 0, start, end, step.warmUp, "", id,
                             end - start - durationOf(run.trace, id)});
    }
    if (!run.trace.steps.empty())
        return steps;
    std::vector<std::int64_t> ends(calls.size() + 1, INT64_MIN);
    if (run.origin == run::Origin::Record)
        for (const run::Event& event : run.trace.events)
            ends[event.call] = std::max(ends[event.call], event.end);
    for (run::CallId id = 1; id <= calls.size(); ++id)
        if (const run::Call& call = calls[id]; call.isInFull())
            steps.push_back(
                {id, call.start,
                 std::max(call.end, std::min(ends[id], calls.has(id + 1) ? calls[id + 1].start : INT64_MAX)),
                 !isSteady(call), "", 0, call.recordingNs});
    return steps;
}

/// A trace does not say which of its first steps were warm-up, but they are the slow ones.
void findWarmUp(Breakdown& breakdown) {
    std::vector<std::int64_t> lengths;
    for (const Shares& step : breakdown.devices.front().steps)
        lengths.push_back(step.totalNs());
    const std::int64_t usual = median(lengths);
    for (std::size_t at = 0; lengths.size() > 2 && 2 * lengths[at] > 3 * usual; ++at)
        breakdown.steps[at].isWarmUp = true;
}

void findOddities(const run::Run& run, Breakdown& breakdown) {
    const std::vector<Shares>& shares = breakdown.devices.front().steps;
    std::map<std::string_view, std::vector<std::size_t>> alike;
    for (std::size_t at = 0; at < shares.size(); ++at)
        if (const Breakdown::Step& step = breakdown.steps[at];
            !step.isWarmUp && (step.step == 0 || !run.trace.steps[step.step].unfinished))
            alike[run.isImported() ? std::string_view()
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
            breakdown.steps[at].oddity =
                concat(formatDuration(std::abs(more)), more > 0 ? " longer" : " shorter",
                       " than usual: ", formatDuration(change(cause)), more > 0 ? " more in “" : " less in “",
                       wordsFor(static_cast<Part>(cause)).label, "”");
        }
    }
}

Shares judgedPart(const run::Run& run, const Breakdown& breakdown, const Breakdown::Device& device,
                  const Partition& parts) {
    const auto first = std::ranges::find(breakdown.steps, false, &Breakdown::Step::isWarmUp);
    if (run.isImported() || breakdown.steps.empty())
        return first == breakdown.steps.begin() || first == breakdown.steps.end()
                   ? device.whole
                   : parts.within(first->start, parts.lastWork);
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

Shares& Shares::operator+=(const Shares& more) {
    std::ranges::transform(ns, more.ns, ns.begin(), std::plus());
    return *this;
}

std::int64_t Shares::totalNs() const {
    return std::accumulate(ns.begin(), ns.end(), std::int64_t{0});
}

std::int64_t Shares::computingNs() const {
    return std::accumulate(ns.begin(), ns.begin() + static_cast<int>(Part::Communication), std::int64_t{0});
}

double Shares::shareOf(std::int64_t time) const {
    return static_cast<double>(time) / static_cast<double>(std::max<std::int64_t>(totalNs(), 1));
}

std::vector<Part> Shares::largest() const {
    std::vector<Part> parts;
    for (std::size_t part = 0; part < partCount; ++part)
        if (ns.at(part) > 0)
            parts.push_back(static_cast<Part>(part));
    std::ranges::stable_sort(parts, std::greater(), [this](Part part) { return (*this)[part]; });
    return parts;
}

std::string Breakdown::Device::name() const {
    return index == cpu ? "CPU" : concat("GPU ", index);
}

Breakdown::Breakdown(const run::Run& run) {
    const run::Trace& trace = run.trace;
    const bool onlyCounters = !trace.kernels.empty() && std::ranges::all_of(trace.events, &run::Event::onGpu);
    if (run.device == run::Device::Preview || (run.setup.nodesOnly && !run.gpuMeasured) || onlyCounters)
        return;
    std::set<std::int64_t> indices;
    for (const run::Track& track : trace.tracks)
        if (track.kind == run::TrackKind::Stream)
            indices.insert(track.owner);
    steps = stepsOf(run);
    std::int64_t works = 0;
    for (const std::int64_t index : indices.empty() ? std::set{cpu} : indices) {
        const Partition parts = partition(trace, index);
        if (parts.works == 0)
            continue;
        works += parts.works;
        Device& device = devices.emplace_back(Device{index, parts.within(parts.firstWork, parts.lastWork)});
        for (const Step& step : steps) {
            // Fusescope's own time, which is in no call's, is inside the compiler's phases.
            std::int64_t& compiling =
                device.steps.emplace_back(parts.within(step.start, step.end))[Part::Compiling];
            compiling -= std::min(compiling, step.recordingNs);
        }
        if (run.isImported() && devices.size() == 1)
            findWarmUp(*this);
        device.judged = judgedPart(run, *this, device, parts);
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
    const std::string name = devices.size() > 1
                                 ? device.name()
                                 : concat(isAllWarmUp ? "the " : "The ", device.index == cpu ? "CPU" : "GPU");
    return concat(isAllWarmUp ? concat("Only warm-up has a timeline. In its last ",
                                       steps.back().step != 0 ? "step " : "call ")
                              : "",
                  name, " computes for ", formatShare(shares.shareOf(shares.computingNs())), " of the time",
                  others.empty() ? "" : ". The rest: ", join(others, ", "), '.');
}

std::string stepName(const run::Run& run, run::CallId call) {
    const std::string& inputs = run.trace.calls[call].inputs;
    return run.isImported() && inputs.starts_with("ProfilerStep") ? inputs : concat("Call ", call);
}

std::vector<run::EventId> eventsOfPart(const run::Run& run, std::int64_t device, Part part, std::int64_t from,
                                       std::int64_t to) {
    const run::Trace& trace = run.trace;
    const bool hasNoEvents = part == Part::Queued || part >= Part::OutsideOps;
    const TimeSpans idle =
        hasNoEvents ? partition(trace, device).parts.at(static_cast<std::size_t>(part)) : TimeSpans();
    Claims claims(trace, device);
    std::vector<run::EventId> events;
    for (run::EventId id = 0; const run::Event& event : trace.events) {
        const std::optional<Part> claim = claims.next(++id, event);
        const run::EventId launch = hasNoEvents && claims.isOnDevice(event) ? launchCall(trace, event) : 0;
        if (event.start >= to || event.end <= from)
            continue;
        if (claim == part)
            events.push_back(id);
        else if (hasNoEvents && claim && !isIdle(*claim) &&
                 idle.lengthWithin((launch != 0 ? trace.events[launch].start : event.start) - 1,
                                   event.start) > 0)
            events.push_back(launch != 0 && part != Part::Queued ? launch : id);
    }
    return events;
}

} // namespace fusescope::analysis
