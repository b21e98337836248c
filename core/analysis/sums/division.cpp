#include "core/analysis/sums/division.h"

#include "core/analysis/sums/cache.h"
#include "core/analysis/sums/partition.h"
#include "core/run/steps.h"
#include "core/run/trace_steps.h"
#include "core/support/median.h"

#include <list>
#include <set>

namespace fusescope::analysis {
namespace {

/// Adds one device's pieces up: over each step, and from the beginning of time to each moment that matters.
class DeviceSums {
public:
    DeviceSums(const run::Run& run, std::int64_t index, const std::vector<DividedStep>& steps,
               const Scope& usual)
        : partition(run, index,
                    [this, &usual](const Partition::Example& example) {
                        const auto at = static_cast<std::size_t>(example.part);
                        run::EventId& longest = device_.longest.at(at);
                        if (const std::int64_t time = example.event.durationNs();
                            (longest == 0 ||
                             std::pair(time, -example.id) > std::pair(longestNs_.at(at), -longest)) &&
                            usual.holds(example.event, example.step)) {
                            longest = example.id;
                            longestNs_.at(at) = time;
                        }
                    }),
          steps_(steps), device_{.index = index, .steps = std::vector<Shares>(steps.size())},
          untilStep_(run.isImported() ? steps.size() : 0) {}

    void add(const Partition::Piece& piece) {
        const auto note = [&](Shares& until, std::int64_t time) {
            if (time > piece.from && time <= piece.to)
                (until = sofar_) += piece.within(piece.from, time);
        };
        note(untilFirstWork_, partition.firstWork);
        note(untilLastWork_, partition.lastWork);
        for (std::size_t at = 0; at < steps_.size(); ++at) {
            const DividedStep& step = steps_[at];
            if (step.start > piece.to || step.end < piece.from)
                continue;
            device_.steps[at] += piece.within(step.start, step.end);
            if (!untilStep_.empty())
                note(untilStep_[at], step.start);
        }
        sofar_ += piece.within(piece.from, piece.to);
    }

    std::int64_t countWarmUp() const {
        std::vector<std::int64_t> lengths;
        std::ranges::transform(device_.steps, std::back_inserter(lengths), &Shares::totalNs);
        const std::int64_t usual = median(lengths);
        std::int64_t count = 0;
        while (lengths.size() > 2 && 2 * lengths[count] > 3 * usual)
            ++count;
        return count;
    }

    Division::Device finish(std::int64_t warmUpSteps) {
        device_.works = partition.works;
        device_.afterWarmUp = device_.whole = untilLastWork_ - untilFirstWork_;
        if (warmUpSteps > 0)
            device_.afterWarmUp = steps_[warmUpSteps].start < partition.lastWork
                                      ? untilLastWork_ - untilStep_[warmUpSteps]
                                      : Shares();
        // Fusescope's own time, which is in no call's, is inside the compiler's phases.
        for (std::size_t at = 0; at < steps_.size(); ++at) {
            std::int64_t& compiling = device_.steps[at][Part::Compiling];
            compiling -= std::min(compiling, steps_[at].recordingNs);
        }
        return std::move(device_);
    }

    Partition partition;

private:
    const std::vector<DividedStep>& steps_;
    Division::Device device_;
    std::array<std::int64_t, partCount> longestNs_{};
    Shares sofar_;
    Shares untilFirstWork_;
    Shares untilLastWork_;
    std::vector<Shares> untilStep_;
};

std::set<std::int64_t> devicesToDivide(const run::Run& run) {
    const run::Trace& trace = run.trace;
    const bool onlyCounters = !trace.kernels.empty() && !censusOf(run).hasHostEvents;
    if (run.device == run::Device::Preview || (run.setup.nodesOnly && !run.gpuMeasured) || onlyCounters)
        return {};
    std::set<std::int64_t> indices;
    for (const run::Track& track : trace.tracks)
        if (track.kind == run::TrackKind::Stream)
            indices.insert(track.owner);
    return indices.empty() ? std::set{cpuDevice} : indices;
}

} // namespace

Shares& Shares::operator+=(const Shares& more) {
    std::ranges::transform(ns, more.ns, ns.begin(), std::plus());
    return *this;
}

Shares Shares::operator-(const Shares& less) const {
    Shares rest;
    std::ranges::transform(ns, less.ns, rest.ns.begin(), std::minus());
    return rest;
}

std::int64_t Shares::totalNs() const {
    return std::accumulate(ns.begin(), ns.end(), std::int64_t{0});
}

std::int64_t Shares::computingNs() const {
    return std::accumulate(ns.begin(), ns.begin() + static_cast<int>(Part::Communication), std::int64_t{0});
}

std::int64_t Shares::idleForHostNs() const {
    const Shares& own = *this;
    return own[Part::Dispatching] + own[Part::Optimizer] + own[Part::Waiting] + own[Part::OutsideOps];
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

/// Where a recording has no steps, a call is followed by the program's own work, such as its backward pass,
/// which is a part of the step.
std::vector<DividedStep> stepsToDivide(const run::Run& run) {
    const Table<run::Call>& calls = run.trace.calls;
    std::vector<DividedStep> steps;
    for (run::StepId id = 1; id <= run.trace.steps.size(); ++id) {
        const auto [first, last] = run::callsOfStep(run.trace, id);
        const auto [start, end] = spanOf(run.trace, id);
        if (const run::Step& step = run.trace.steps[id]; !step.timelineLeftOut)
            steps.push_back({first <= last ? first : 0, start, end, step.warmUp, id,
                             end - start - durationOf(run.trace, id)});
    }
    const Census& census = censusOf(run);
    for (run::CallId id = 1; id <= calls.size() && run.trace.steps.empty(); ++id) {
        const std::int64_t after = run.origin == run::Origin::Record ? census.calls[id].end : INT64_MIN;
        const std::int64_t next = calls.has(id + 1) ? calls[id + 1].start : INT64_MAX;
        // These ranges are the host's, which may be a whole step ahead of the GPU.
        if (const run::Call& call = calls[id]; run.isImported() && run::isFoundStep(call.inputs)) {
            const std::int64_t start = std::max(call.start, steps.empty() ? call.start : steps.back().end);
            steps.push_back({id, start, std::max({start, call.end, census.calls[id].gpuEnd})});
        } else if (call.isInFull())
            steps.push_back({id, call.start, std::max(call.end, std::min(after, next)), !isSteady(call), 0,
                             call.recordingNs});
    }
    return steps;
}

struct Divider::State {
    const run::Run& run;
    const Census& census;
    std::vector<DividedStep> steps;
    Scope usual;
    std::list<DeviceSums> devices;
    std::int64_t events = 0;
};

Divider::Divider(const run::Run& run)
    : state_(std::make_unique<State>(State{run, censusOf(run), stepsToDivide(run), usualScope(run)})) {
    for (const std::int64_t index : devicesToDivide(run))
        state_->devices.emplace_back(run, index, state_->steps, state_->usual);
}

Divider::~Divider() = default;

void Divider::add(const Seen& seen) {
    const std::int64_t before = state_->events++;
    for (DeviceSums& device : state_->devices) {
        if (before > 0 && before % Census::blockEvents == 0)
            device.add(device.partition.cut(seen.event.start,
                                            state_->census.earliestLaunch[before / Census::blockEvents]));
        device.partition.add(seen);
    }
}

Division Divider::finish() {
    Division division;
    for (DeviceSums& device : state_->devices) {
        device.add(device.partition.cutRest());
        if (device.partition.works == 0)
            continue;
        // A prefill is longer than the steps after it, and no warm-up.
        if (division.devices.empty() && state_->run.isImported() && !run::batchOf(state_->run.trace, 1))
            division.warmUpSteps = device.countWarmUp();
        division.devices.push_back(device.finish(division.warmUpSteps));
    }
    return division;
}

std::vector<run::EventId> eventsOfPart(const run::Run& run, std::int64_t device, Part part, std::int64_t from,
                                       std::int64_t to) {
    std::vector<run::EventId> events;
    Partition partition(run, device, [&](const Partition::Example& example) {
        if (example.part == part && example.event.start < to && example.event.end > from)
            events.push_back(example.id);
    });
    walkEvents(
        run, [&](const Seen& seen) { partition.add(seen); }, pagesOf(run, {.from = from, .to = to}));
    partition.cutRest();
    std::ranges::sort(events);
    events.erase(std::ranges::unique(events).begin(), events.end());
    return events;
}

} // namespace fusescope::analysis
