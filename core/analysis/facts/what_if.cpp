#include "core/analysis/facts/what_if.h"

#include "core/analysis/sums/cache.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <cmath>

namespace fusescope::analysis {
namespace {

/// Of more, the first ones tell how much of a cause's time would be gained.
constexpr std::int64_t mostEventsReplayed = 150'000;
constexpr std::int64_t mostEventsInPath = 1'000'000;

/// What PyTorch's profiler adds to each. bench/traces/profiler_cost.py measures them.
constexpr double opNs = 430;
constexpr double shapesNs = 380;
constexpr double pythonCallNs = 400;

const Census::Count& countOf(const run::Run& run, const Breakdown& breakdown, std::size_t step) {
    const Census& census = censusOf(run);
    if (step == 0)
        return census.whole;
    const Breakdown::Step& own = breakdown.steps[step - 1];
    return own.step != 0 ? census.steps[own.step] : census.calls[own.call];
}

/// On the host.
Replay::Window windowOf(const run::Run& run, const Breakdown& breakdown, std::size_t step) {
    if (step == 0)
        return {censusOf(run).whole.start, censusOf(run).whole.end + 1, true};
    const Breakdown::Step& own = breakdown.steps[step - 1];
    return own.step != 0 ? Replay::Window{run.trace.steps[own.step].start, run.trace.steps[own.step].end}
                         : Replay::Window{run.trace.calls[own.call].start, run.trace.calls[own.call].end};
}

/// The steps after warm-up, or as many of them as are quick to replay.
Replay::Window judgedWindow(const run::Run& run, const Breakdown& breakdown) {
    if (!run.isImported())
        return windowOf(run, breakdown, usualStepIn(run, breakdown));
    const Census::Count& whole = censusOf(run).whole;
    const auto first =
        std::ranges::find(breakdown.steps, false, &Breakdown::Step::isWarmUp) - breakdown.steps.begin();
    Replay::Window window = windowOf(run, breakdown, 0);
    if (first > 0 && first < std::ssize(breakdown.steps))
        window.from = windowOf(run, breakdown, first + 1).from;
    if (whole.events <= mostEventsReplayed)
        return window;
    std::int64_t events = 0;
    for (std::size_t step = first + 1; step <= breakdown.steps.size(); ++step)
        if (events += countOf(run, breakdown, step).events; events > mostEventsInPath)
            break;
        else if (events >= mostEventsReplayed)
            return {windowOf(run, breakdown, first + 1).from, windowOf(run, breakdown, step).to};
    window.to = window.from + (window.to - window.from) / (whole.events / mostEventsReplayed);
    return window;
}

/// How much longer a usual step with a timeline is than one without, where enough have none.
std::optional<std::int64_t> measuredSlowdown(const run::Run& run, const Scope& steady) {
    constexpr std::size_t enough = 3;
    const run::Trace& trace = run.trace;
    std::vector<std::int64_t> with;
    std::vector<std::int64_t> without;
    for (const run::StepId id : steady.steps)
        with.push_back(durationOf(trace, id));
    for (run::StepId id = 1; id <= trace.steps.size() && !with.empty(); ++id)
        if (const run::Step& step = trace.steps[id]; step.timelineLeftOut && !step.warmUp &&
                                                     !step.unfinished &&
                                                     step.kind == trace.steps[steady.steps[0]].kind)
            without.push_back(durationOf(trace, id));
    return without.size() >= enough ? std::optional(std::max<std::int64_t>(median(with) - median(without), 0))
                                    : std::nullopt;
}

} // namespace

bool WhatIf::appliesTo(const run::Run& run, const Scope& steady) {
    return run.gpuMeasured && (run.isImported() || !steady.steps.empty());
}

WhatIf::WhatIf(const run::Run& run, const Breakdown& breakdown, const Breakdown::Device& device,
               const Scope& steady)
    : replay(run, device.index, judgedWindow(run, breakdown)), judged_(device.judged) {
    constexpr double most = 0.9;
    if (!run.isImported() || censusOf(run).whole.events > mostEventsReplayed)
        scale_ = static_cast<double>(device.judged.totalNs()) /
                 static_cast<double>(std::max<std::int64_t>(replay.lengthNs(), 1));
    if (run.isImported() && censusOf(run).whole.events > mostEventsReplayed) {
        const Replay::Window window = judgedWindow(run, breakdown);
        Shares& shares = replayed_.emplace();
        for (std::size_t step = 1; step <= breakdown.steps.size(); ++step)
            if (const Replay::Window own = windowOf(run, breakdown, step);
                own.from >= window.from && own.to <= window.to)
                shares += device.steps[step - 1];
    }
    const Replay::HostWork& host = replay.hostWork();
    const bool hasShapes = run.isImported() && !contains(run::fact(run, "lacks"), "shapes");
    const std::optional<std::int64_t> slowdown = measuredSlowdown(run, steady);
    const double addedNs = slowdown ? static_cast<double>(*slowdown)
                                    : static_cast<double>(host.ops) * (opNs + (hasShapes ? shapesNs : 0)) +
                                          static_cast<double>(host.pythonCalls) * pythonCallNs;
    profilerShare = std::min(addedNs / static_cast<double>(std::max<std::int64_t>(host.ns, 1)), most);
}

std::int64_t WhatIf::gainNs(const Remedy& remedy, std::int64_t spentNs) const {
    const auto gain = static_cast<double>(std::max<std::int64_t>(
        replay.lengthNs({}, 1 - profilerShare) - replay.lengthNs(remedy, 1 - profilerShare), 0));
    if (!replayed_)
        return std::llround(scale_ * gain);
    // The cause may be rare in the steps that were replayed, or missing from them.
    std::int64_t spentThereNs = remedy.parts.empty() ? replay.removedNs(remedy) : 0;
    for (const Part part : remedy.parts)
        spentThereNs += part == Part::Dispatching ? replayed_->idleForHostNs() : (*replayed_)[part];
    return spentThereNs == 0 ? spentNs
                             : std::llround(static_cast<double>(spentNs) *
                                            std::min(gain / static_cast<double>(spentThereNs), 1.0));
}

std::int64_t WhatIf::profilerNs() const {
    const std::int64_t thereNs = replayed_ ? replayed_->idleForHostNs() : 0;
    const double scale =
        thereNs > 0 ? static_cast<double>(judged_.idleForHostNs()) / static_cast<double>(thereNs) : scale_;
    return std::llround(scale *
                        static_cast<double>(replay.lengthNs() - replay.lengthNs({}, 1 - profilerShare)));
}

StepPath::StepPath(const run::Run& run, const Breakdown& breakdown, std::size_t step) {
    const Breakdown::Device& device = breakdown.devices.front();
    const Replay::Window window = windowOf(run, breakdown, step);
    const Replay replay(run, device.index, window);
    const std::int64_t lastWork = countOf(run, breakdown, step).gpuEnd;
    const std::int64_t end = window.isOfWork ? lastWork : std::max(window.to, lastWork);
    const std::int64_t origin = window.isOfWork ? replay.start() : window.from;
    start = std::clamp(step > 1 ? countOf(run, breakdown, step - 1).gpuEnd : origin, origin,
                       std::max(end, origin));
    if (step <= 1 && device.hasUntraced)
        start = std::clamp(replay.endOfLongestGap(), start, std::max(end, start));
    static_cast<CriticalPath&>(*this) = replay.criticalPath(start);
    measuredNs = end - start;
    replayedNs = replay.lengthNs() - (start - origin);
}

std::size_t usualStepIn(const run::Run& run, const Breakdown& breakdown) {
    const Scope usual = usualScope(run);
    std::vector<std::size_t> steps;
    for (std::size_t at = 1; const Breakdown::Step& step : breakdown.steps)
        if (++at; step.step != 0 ? std::ranges::binary_search(usual.steps, step.step) : !step.isWarmUp)
            steps.push_back(at - 1);
    // A trace's first step waits for whatever the GPU had queued when the profiler started.
    if (run.isImported() && steps.size() > 1 && steps[0] == 1)
        steps.erase(steps.begin());
    std::ranges::stable_sort(steps, {}, [&](std::size_t at) {
        return breakdown.steps[at - 1].end - breakdown.steps[at - 1].start;
    });
    return steps.empty() ? breakdown.steps.size() : steps[(steps.size() - 1) / 2];
}

bool hasCriticalPath(const run::Run& run, const Breakdown& breakdown, std::size_t step) {
    if (!run.gpuMeasured || breakdown.devices.empty() || breakdown.devices.front().index == Breakdown::cpu ||
        breakdown.isTooShort)
        return false;
    const Census::Count& count = countOf(run, breakdown, step);
    return count.kernels > 0 && count.events <= mostEventsInPath;
}

} // namespace fusescope::analysis
