#include "importers/loose_events.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/session.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

using profiler::LooseEvent;

constexpr std::int64_t maxEvents = 100'000'000;
constexpr std::int64_t dayNs = std::int64_t{24} * 3600 * 1'000'000'000;
constexpr std::int64_t daysInWeek = 7;

struct OpenEvent {
    LooseEvent loose;
    run::EventId id = 0;
    std::size_t outer = 0; ///< Its parent's place in the stack.
    int depth = 0;
};

} // namespace

void LooseEvents::add(const LooseEvent& loose, bool onAutogradThread) {
    if (++size_ > maxEvents)
        throw UserError(
            concat("it has more than the limit of ", formatCount(maxEvents), " events. Profile fewer steps"));
    (loose.event.onGpu() ? correlated_ : onAutogradThread ? backward_ : host_).add(loose);
    if (loose.event.durationNs() > daysInWeek * dayNs)
        return;
    Day& day = days_[loose.event.start / dayNs];
    day = {day.events + 1, std::min(day.firstStart, loose.event.start)};
}

/// It is sorted as an event of no length, which has its row.
void LooseEvents::addMemory(const MemoryEvent& event) {
    if (++memorySamples_ > maxEvents)
        throw UserError(concat("it has more than the limit of ", formatCount(maxEvents),
                               " memory samples. Profile fewer steps"));
    if (!memoryEvents_)
        memoryEvents_.emplace(scratch_ = std::make_shared<ScratchFile>());
    memoryEvents_->add(event);
    memory_.add({{.start = event.time, .end = event.time, .launch = static_cast<Id>(memorySamples_)}});
    std::int64_t& first = days_[event.time / dayNs].firstStart;
    first = std::min(first, event.time);
}

profiler::MemoryLog LooseEvents::pourMemory(std::int64_t origin, Spool<run::MemorySample>& sink) {
    constexpr std::size_t mostDevices = 128;
    if (!memoryEvents_)
        return {};
    const run::LongTable<MemoryEvent> events = std::move(*memoryEvents_).finish();
    std::map<int, std::int64_t> totals;
    std::map<int, MemoryReplay> replays;
    memory_.drain([&](const LooseEvent& loose) {
        MemoryEvent event = events[loose.event.launch];
        if (isStray(event.time, event.time))
            return;
        event.time -= origin;
        const bool hasTotal = event.total != profiler::BlockTable::untold;
        if (hasTotal && (replays.size() < mostDevices || replays.contains(event.device)))
            replays.try_emplace(event.device, scratch_).first->second.add(event);
        if (event.isRefusal)
            return;
        std::int64_t& total = totals[event.device];
        total =
            std::clamp(hasTotal ? event.total : total + event.bytes, -maxTraceBytesInUse, maxTraceBytesInUse);
        sink.add({event.time, event.device, total});
    });
    profiler::MemoryLog log;
    for (auto& [device, replay] : replays)
        if (device != run::hostDevice || replays.size() == 1)
            std::move(replay).finish(device, std::nullopt, log);
    return log;
}

std::int64_t LooseEvents::settleTimes() {
    if (std::ranges::none_of(days_, [](const auto& day) { return day.second.events > 0; }))
        throw EmptyTrace();
    typicalDay_ =
        std::ranges::max_element(days_, {}, [](const auto& day) { return day.second.events; })->first;
    return days_.lower_bound(typicalDay_ - daysInWeek)->second.firstStart;
}

bool LooseEvents::isStray(std::int64_t start, std::int64_t end) const {
    return std::abs(start / dayNs - typicalDay_) > daysInWeek || end - start > daysInWeek * dayNs;
}

bool LooseEvents::rebase(run::Event& event, std::int64_t origin) {
    if (isStray(event.start, event.end)) {
        ++strays_;
        return false;
    }
    event.start -= origin;
    event.end -= origin;
    return true;
}

void LooseEvents::pourHostEvents(run::Run& run, std::int64_t origin, Spool<run::Event>& sink) {
    std::vector<OpenEvent> open(1); // The first stands for no parent.
    run::EventId id = 0;
    bool flattened = false;
    const auto pourOne = [&](LooseEvent& loose) {
        run::Event& event = loose.event;
        if (!rebase(event, origin))
            return;
        while (open.size() > 1 && !profiler::encloses(open.back().loose.event, event))
            open.pop_back();
        const LooseEvent& around = open.back().loose;
        const bool isApi = event.kind == run::EventKind::Api;
        loose.correlation = isApi ? loose.correlation : 0;
        hasApiCalls_ |= loose.correlation != 0;
        // A driver call can repeat the runtime call around it.
        if (loose.correlation != 0 && loose.correlation == around.correlation)
            return;
        // A range may go on for many steps after the one that it began in.
        const bool inherits =
            around.event.call != 0 && (around.event.kind != run::EventKind::Range ||
                                       event.start < run.trace.calls[around.event.call].end);
        event.call = inherits ? around.event.call : profiler::callAt(run.trace, event.start);
        // The last levels are kept for a launch and its work.
        std::size_t outer = open.size() - 1;
        for (; open[outer].depth >= run::maxNesting - (isApi ? 1 : 2); flattened = true)
            outer = open[outer].outer;
        event.parent = open[outer].id;
        if (tracer_) {
            event.node = tracer_->add(event);
        } else {
            event.node = event.launch = 0;
            sink.add(event);
        }
        open.push_back({loose, ++id, outer, open[outer].depth + 1});
        event.parent = id; // As its work will have it.
        if (loose.correlation != 0)
            correlated_.add(loose);
    };
    host_.drain(pourOne);
    backward_.drain(pourOne);
    if (tracer_)
        tracer_->finishHost();
    if (flattened)
        run.warnings.add(concat("Events nested more than ", formatCount(run::maxNesting),
                                " deep are shown at that depth."));
}

void LooseEvents::pourGpuWork(run::Trace& trace, std::int64_t origin, Spool<run::Event>& sink) {
    EventSorter work(EventSorter::Order::Nesting);
    LooseEvent call;
    bool launchesGraph = false;
    std::map<Id, Id> inGraph;
    std::vector<run::Event> replayed;
    const auto endReplay = [&] {
        std::ranges::stable_sort(replayed, {}, &run::Event::start);
        if (tracer_ && !replayed.empty())
            tracer_->linkReplay(call.event, replayed);
        for (const run::Event& event : std::exchange(replayed, {}))
            work.add({event});
    };
    correlated_.drain([&](LooseEvent& loose) {
        run::Event& event = loose.event;
        if (!event.onGpu() && loose.correlation != call.correlation) {
            endReplay();
            call = loose;
            launchesGraph = contains(trace.names[event.name], "GraphLaunch");
        }
        if (!event.onGpu() || !rebase(event, origin))
            return;
        if (loose.correlation == call.correlation) {
            event.parent = call.event.parent;
            event.call = call.event.call;
            event.node = call.event.node;
        }
        // The GPU lags behind the host, so a trace begins with work that an earlier step launched.
        const bool isLeftOver = hasApiCalls_ && call.correlation == 0 && loose.correlation != 0;
        event.call = event.call != 0 || isLeftOver ? event.call : profiler::callAt(trace, event.start);
        // Older traces mark a CUDA graph's work only by the call that launched it.
        if (event.parent != 0 && launchesGraph && event.launch != 0 &&
            !trace.launches[event.launch].inGraph) {
            Id& marked = inGraph[event.launch];
            if (marked == 0) {
                marked = trace.launches.add(trace.launches[event.launch]);
                trace.launches[marked].inGraph = true;
            }
            event.launch = marked;
        }
        event.parent != 0 && launchesGraph ? replayed.push_back(event) : work.add(loose);
    });
    endReplay();
    work.drain([&](const LooseEvent& loose) { sink.add(loose.event); });
}

void LooseEvents::pour(run::Run& run, std::int64_t origin, OpRecords* ops, Spool<run::Event>& sink) {
    if (ops != nullptr && (ops->makesNodes || !ops->capturedElsewhere.empty()))
        tracer_.emplace(run, *ops, sink);
    pourHostEvents(run, origin, sink);
    pourGpuWork(run.trace, origin, sink);
    if (tracer_)
        tracer_->finish();
    tracer_.reset();
    if (strays_ > 0)
        run.warnings.add(
            concat("Left out ", plural(strays_, "event"), " dated more than a week from the rest."));
}

} // namespace fusescope::importers
