#include "core/timeline/derived_tracks.h"

#include "core/analysis/facts/surroundings.h"
#include "core/ir/kinds.h"

namespace fusescope::timeline {

using namespace run;

namespace {

Style nodeStyle(std::string_view kind) {
    // Every other call is inlined before the first run.
    if (ir::isFallback(kind) || kind == ir::kind::callFunction)
        return Style::Fallback;
    if (ir::isGuard(kind))
        return Style::Guard;
    if (ir::isFusionGroup(kind))
        return Style::Group;
    return ir::isProfile(kind) ? Style::Profile : Style::Node;
}

EventId projectedOwner(const Trace& trace, EventId work) {
    EventId op = 0;
    EventId range = 0;
    for (EventId id = trace.events[work].parent; id != 0; id = trace.events[id].parent) {
        const EventKind kind = trace.events[id].kind;
        if (kind == EventKind::Node)
            return id;
        op = kind == EventKind::Op ? id : op;
        range = kind == EventKind::Range && range == 0 ? id : range;
    }
    return op != 0 ? op : range;
}

std::size_t workIn(const std::vector<const Section*>& streams) {
    std::size_t count = 0;
    for (const Section* stream : streams)
        count += stream->slices.size();
    return count;
}

} // namespace

Styles::Styles(const Trace& trace) : names_(1) {
    for (const std::string& name : trace.names)
        names_.push_back(
            {nodeStyle(name), static_cast<std::uint8_t>(std::hash<std::string>{}(name) % shades),
             name.starts_with("fused_") || name.starts_with("triton_") || name.starts_with("cpp_fused"),
             name == phase::recording});
}

Style Styles::of(const Event& event) const {
    const OfName& name = names_[event.name];
    const auto shaded = [&](Style first) {
        return name.fused ? Style::Group : static_cast<Style>(static_cast<int>(first) + name.shade);
    };
    switch (event.kind) {
    case EventKind::Phase:
        return name.recording ? Style::Recording : Style::Phase;
    case EventKind::Node:
        return name.node;
    case EventKind::Op:
        return shaded(Style::FirstOp);
    case EventKind::Api:
        return Style::Api;
    case EventKind::Kernel:
        return shaded(Style::FirstKernel);
    case EventKind::Memcpy:
    case EventKind::Memset:
        return Style::Copy;
    case EventKind::Range:
        break;
    }
    return Style::Range;
}

std::vector<Slice> projectOntoGpu(const Trace& trace, const Styles& styles,
                                  const std::vector<const Section*>& streams) {
    std::vector<Slice> projected;
    projected.reserve(workIn(streams));
    for (const Section* stream : streams) {
        EventId previous = 0;
        for (const Slice& work : stream->slices) {
            const EventId owner = projectedOwner(trace, work.id);
            if (owner != 0 && owner == previous && work.start >= projected.back().start)
                projected.back().end = std::max(projected.back().end, work.end);
            else if (owner != 0)
                projected.push_back({work.start, work.end, owner, styles.of(trace.events[owner])});
            previous = owner;
        }
    }
    return projected;
}

Counter queueDepth(const Trace& trace, const std::vector<const Section*>& streams) {
    std::vector<std::int64_t> launches;
    std::vector<std::int64_t> starts;
    launches.reserve(workIn(streams));
    starts.reserve(workIn(streams));
    for (const Section* stream : streams) {
        for (const Slice& work : stream->slices) {
            const EventId launch = analysis::launchCall(trace, trace.events[work.id]);
            if (launch != 0 && trace.events[launch].end < work.start) {
                launches.push_back(trace.events[launch].end);
                starts.push_back(work.start);
            }
        }
    }
    for (std::vector<std::int64_t>* times : {&launches, &starts})
        if (!std::is_sorted(times->begin(), times->end()))
            std::sort(times->begin(), times->end());
    Counter depth;
    depth.reserve(2 * starts.size());
    for (std::size_t launched = 0, started = 0; started < starts.size();) {
        const bool launch = launched < launches.size() && launches[launched] <= starts[started];
        const std::int64_t time = launch ? launches[launched++] : starts[started++];
        depth.append(time, static_cast<float>(launched - started));
    }
    depth.summarize();
    return depth;
}

Counter memoryInUse(std::vector<MemorySample> samples) {
    std::stable_sort(samples.begin(), samples.end(),
                     [](const MemorySample& a, const MemorySample& b) { return a.time < b.time; });
    Counter memory;
    for (const MemorySample& sample : samples)
        memory.append(sample.time, static_cast<float>(sample.bytes));
    memory.summarize();
    return memory;
}

} // namespace fusescope::timeline
