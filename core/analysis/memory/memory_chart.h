#pragma once

#include "core/analysis/memory/memory_use.h"

namespace fusescope::analysis {

/// A step or another stretch for which every allocation was kept.
struct MemoryPeriod {
    std::string label;
    std::int64_t start = 0;
    std::int64_t end = 0;

    bool holds(std::int64_t time) const { return start <= time && time <= end; }
};

/// In order. There is at least one for a run with allocations.
std::vector<MemoryPeriod> memoryPeriodsOf(const run::Run& run);
/// The one that holds the time, or else the last before it, or else the first.
std::size_t periodNear(std::span<const MemoryPeriod> periods, std::int64_t time);

enum class StackedBy { Kind, Module, Line };

/// The bytes in use over a period, stacked. It goes by the order of allocations and frees rather than by the
/// clock, on which a compilation would leave no room for the rest.
struct MemoryChart {
    struct Series {
        std::string label;
        std::uint32_t color = 0;
    };
    /// The fullest moment of its share of the period.
    struct Column {
        std::int64_t time = 0;
        std::int64_t bytes = 0;
        std::int64_t reservedBytes = 0;
        std::vector<std::int64_t> parts; ///< One for each series.
    };

    MemoryChart(const run::Run& run, int device, const MemoryPeriod& period, StackedBy by,
                std::size_t mostColumns);

    /// The last that is not after the time, or else the first.
    std::size_t columnAt(std::int64_t time) const;

    std::vector<Series> series;  ///< From the bottom up.
    std::vector<Column> columns; ///< At least one.
};

} // namespace fusescope::analysis
