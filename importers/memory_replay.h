#pragma once

#include "core/profiler/block_table.h"
#include "importers/spool.h"

#include <unordered_set>

namespace fusescope::importers {

/// An allocation, a free or a refused request, as a file tells of it.
struct MemoryEvent : profiler::BlockTable::Change {
    bool isRefusal = false;
    bool beginsStep = false;
    std::int64_t freeBytes = -1; ///< Of a refusal.

    void widen(run::Stretch&) const {}
};

/// Takes one device's events in order, in bounded memory. Of a long history it keeps every block around the
/// peak, which it can know only once it has them all.
class MemoryReplay {
public:
    static constexpr Id mostEventsInSpan = 100'000;

    explicit MemoryReplay(std::shared_ptr<ScratchFile> file) : events_(std::move(file)) {}

    void add(const MemoryEvent& event);

    /// Where the events have no totals, `heldAtEnd` has the blocks that were alive after the last of them.
    void finish(int device, const std::optional<std::vector<MemoryEvent>>& heldAtEnd,
                profiler::MemoryLog& log) &&;

private:
    Spool<MemoryEvent> events_;
    std::unordered_set<std::uint64_t> addresses_;
    Id count_ = 0;
    Id peakAt_ = 0;
    std::int64_t level_ = 0;
    std::int64_t peak_ = INT64_MIN;
};

} // namespace fusescope::importers
