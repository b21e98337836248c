#include "core/analysis/sums/waits.h"

namespace fusescope::analysis {

void WaitMeter::addWait(const run::Event& wait, std::size_t account) {
    Wait& added = open_.emplace_back(Wait{wait, account, lastLaunches_[wait.track]});
    for (const Work& work : running_)
        offer(added, work);
}

void WaitMeter::addWork(const Seen& work) {
    const std::int64_t now = work.event.start;
    std::erase_if(open_, [&](Wait& wait) { return settle(wait, now); });
    // Work that overlaps is pruned in batches, or many streams at once would make this quadratic.
    if (running_.size() == running_.capacity())
        std::erase_if(running_, [&](const Work& each) { return each.event.end <= now; });
    running_.push_back({work.id, work.event});
    for (Wait& wait : open_)
        offer(wait, running_.back());
    const Seen* launch = work.launch();
    if (launch == nullptr)
        return;
    const Launched launched{launch->event.start, run::ownerOf(trace_, work.event.track)};
    if (Launched& last = lastLaunches_[launch->event.track]; launched.at >= last.at)
        last = launched;
    for (Wait& wait : open_)
        if (wait.event.track == launch->event.track && launched.at >= wait.last.at &&
            launched.at <= wait.event.start)
            wait.last = launched;
}

void WaitMeter::offer(Wait& wait, const Work& work) const {
    const run::Event& event = work.event;
    if (event.end <= wait.event.start)
        return;
    Awaited& awaited = wait.devices[run::ownerOf(trace_, event.track)];
    if (event.end > wait.event.end) {
        if (awaited.next.id == 0 || event.end < awaited.next.event.end)
            awaited.next = work;
    } else if (event.kind == run::EventKind::Memcpy && event.end > awaited.copyingUntil) {
        awaited.copyingNs += event.end - std::max({event.start, wait.event.start, awaited.copyingUntil});
        awaited.copyingUntil = event.end;
    }
}

bool WaitMeter::settle(Wait& wait, std::int64_t now) {
    if (wait.devices.empty())
        return false;
    const std::int64_t device = wait.last.at != INT64_MIN ? wait.last.device : wait.devices.begin()->first;
    const Awaited& awaited = wait.devices[device];
    const run::Event& next = awaited.next.event;
    // A GPU that gets no more work in the wait's call is not delayed by it.
    const bool isOver = awaited.next.id != 0 ? now >= next.end
                                             : wait.event.call != 0 && now > wait.event.end &&
                                                   trace_.calls.has(wait.event.call + 2) &&
                                                   now > trace_.calls[wait.event.call + 2].end;
    if (!isOver && now != INT64_MAX)
        return false;
    WaitCost& cost = costs_[wait.account];
    cost.copyingNs += awaited.copyingNs;
    // Several waits in a row leave one gap, and a call's end is no gap.
    if (awaited.next.id != 0 && next.call == wait.event.call &&
        std::exchange(lastDelayed_[device], awaited.next.id) != awaited.next.id)
        cost.idleAfterNs += std::max<std::int64_t>(next.start - wait.event.end, 0);
    return true;
}

std::map<std::size_t, WaitCost> WaitMeter::finish() {
    for (Wait& wait : open_)
        settle(wait, INT64_MAX);
    return std::move(costs_);
}

} // namespace fusescope::analysis
