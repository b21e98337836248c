#include "core/timeline/marks.h"

#include "core/analysis/facts/surroundings.h"

namespace fusescope::timeline {

using namespace run;

namespace {

EventId arrowSource(const Trace& trace, EventId launch) {
    for (EventId id = launch; id != 0; id = trace.events[id].parent)
        if (trace.events[id].kind == EventKind::Node)
            return id;
    return analysis::owningOp(trace, trace.events[launch]);
}

} // namespace

Marks::Marks(const TrackIndex& index, const std::function<bool(EventId)>& isMarked) : index_(&index) {
    for (const Section& section : index.sections()) {
        auto& lanes = chosen_.emplace_back(section.lanes());
        for (int depth = 0; depth < section.lanes(); ++depth) {
            const Lane all = section.lane(depth);
            for (std::uint32_t i = 0; i < all.size(); ++i)
                if (all[i].style != Style::Call && isMarked(all[i].id))
                    lanes[depth].push_back(i);
            count_ += section.kind == Section::Kind::Projection ? 0 : lanes[depth].size();
        }
    }
}

Lane Marks::lane(int section, int depth) const {
    return index_->sections()[section].lane(depth, &chosen_[section][depth]);
}

template <class Visit>
void Marks::forEachLane(Visit visit) const {
    for (int section = 0; section < static_cast<int>(chosen_.size()); ++section)
        for (int depth = 0; depth < static_cast<int>(chosen_[section].size()); ++depth)
            if (!chosen_[section][depth].empty() &&
                index_->sections()[section].kind != Section::Kind::Projection)
                visit(lane(section, depth));
}

EventId Marks::next(std::int64_t time, EventId event, bool forwards) const {
    // Backwards is forwards in mirrored time.
    using Key = std::pair<std::int64_t, EventId>;
    const int sign = forwards ? 1 : -1;
    const Key here(sign * time, sign * event);
    std::optional<std::pair<bool, Key>> best;
    const auto consider = [&](const Slice& slice) {
        const Key key(sign * slice.start, sign * slice.id);
        const std::pair candidate(key <= here, key);
        best = best ? std::min(*best, candidate) : candidate;
    };
    forEachLane([&](const Lane& marked) {
        consider(marked[forwards ? 0 : marked.size() - 1]);
        const std::size_t reaching = marked.firstReaching(static_cast<double>(time));
        for (std::size_t i = reaching > 0 ? reaching - 1 : 0; i < marked.size(); ++i) {
            consider(marked[i]);
            if (marked[i].start > time)
                break;
        }
    });
    return best ? sign * best->second.second : 0;
}

bool Marks::anyWithin(double from, double to) const {
    bool any = false;
    forEachLane([&](const Lane& marked) {
        const std::size_t first = marked.firstReaching(from);
        any = any || (first < marked.size() && static_cast<double>(marked[first].start) <= to);
    });
    return any;
}

std::vector<Arrow> arrowsTo(const TrackIndex& index, const Trace& trace,
                            const std::function<bool(EventId)>& accept) {
    std::vector<Arrow> arrows;
    const auto link = [&](EventId from, EventId to) {
        const auto tail = index.find(from);
        const auto head = index.find(to);
        if (tail && head)
            arrows.push_back({*tail, *head});
    };
    int left = 100;
    EventId lastLaunch = 0;
    for (const Section& section : index.sections()) {
        if (section.kind != Section::Kind::Stream)
            continue;
        for (const Slice& work : section.slices) {
            const EventId launch = accept(work.id) ? analysis::launchCall(trace, trace.events[work.id]) : 0;
            if (launch == 0)
                continue;
            if (launch != lastLaunch)
                link(arrowSource(trace, launch), launch);
            link(launch, work.id);
            lastLaunch = launch;
            if (--left == 0)
                return arrows;
        }
    }
    return arrows;
}

} // namespace fusescope::timeline
