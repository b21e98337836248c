#include "importers/memory_replay.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/loose_events.h"

namespace fusescope::importers {
namespace {

constexpr std::size_t mostAddresses = 5'000'000;

std::int64_t withinLimits(std::int64_t bytes) {
    return std::clamp(bytes, -maxTraceBytesInUse, maxTraceBytesInUse);
}

} // namespace

void MemoryReplay::add(const MemoryEvent& event) {
    events_.add(event);
    ++count_;
    if (event.isRefusal)
        return;
    if (event.total == profiler::BlockTable::untold && addresses_.insert(event.address).second &&
        addresses_.size() > mostAddresses)
        throw UserError(concat("it has more than the limit of ", formatCount(mostAddresses), " blocks"));
    level_ = withinLimits(event.total != profiler::BlockTable::untold ? event.total : level_ + event.bytes);
    if (level_ > peak_)
        std::tie(peak_, peakAt_) = std::pair(level_, count_);
}

void MemoryReplay::finish(int device, const std::optional<std::vector<MemoryEvent>>& heldAtEnd,
                          profiler::MemoryLog& log) && {
    const run::LongTable<MemoryEvent> events = std::move(events_).finish();
    profiler::BlockTable table;
    const std::int64_t start = events.empty() ? 0 : events[1].time;
    std::int64_t total = -level_;
    if (heldAtEnd) {
        for (const MemoryEvent& block : *heldAtEnd)
            total = withinLimits(total + block.bytes);
        table.add({.time = start - std::ssize(*heldAtEnd) - 2,
                   .total = std::max<std::int64_t>(total, 0),
                   .device = device});
        for (MemoryEvent block : *heldAtEnd) {
            block.device = device;
            block.time = INT64_MIN;
            if (block.label != 0 && !addresses_.contains(block.address))
                table.adopt(block);
        }
    }
    const Id first =
        std::clamp(peakAt_ - mostEventsInSpan / 2, 1, std::max(count_ - mostEventsInSpan, 0) + 1);
    for (Id at = 0; MemoryEvent event : events) {
        if (++at == first)
            table.openSpan(event.time - 1);
        if (event.beginsStep)
            table.beginStep(event.time - 1, 1);
        total = withinLimits(total + (event.isRefusal ? 0 : event.bytes));
        event.total = heldAtEnd ? std::max<std::int64_t>(total, 0) : event.total;
        event.device = device;
        event.isRefusal ? table.refuse(event, event.freeBytes, 0) : table.add(event);
        if (at == first + mostEventsInSpan - 1)
            table.closeSpan(event.time);
    }
    const profiler::MemoryLog own = table.log();
    const auto append = [](auto& all, const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
    append(log.blocks, own.blocks);
    append(log.reservations, own.reservations);
    append(log.refusals, own.refusals);
    append(log.spans, own.spans);
    std::ranges::stable_sort(log.blocks, {}, &profiler::Block::start);
    std::ranges::stable_sort(log.spans, {}, &run::MemorySpan::start);
}

} // namespace fusescope::importers
