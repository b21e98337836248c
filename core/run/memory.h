#pragma once

#include "core/ir/program.h"

/// Who held a device's memory, and when. A device is a GPU's index, or `hostDevice`.
namespace fusescope::run {

inline constexpr int hostDevice = -1;
/// The end of what was still held when recording stopped.
inline constexpr std::int64_t neverFreed = std::int64_t{1} << 55;

/// From the bottom of a chart to its top. An activation is whatever was saved for backward.
enum class MemoryKind : std::uint8_t { Parameter, Optimizer, Other, Gradient, Activation, Temporary };
inline constexpr std::size_t memoryKindCount = 6;

/// A block from PyTorch's allocator, which is one tensor with all its views.
struct Allocation {
    std::int64_t start = 0;
    std::int64_t end = neverFreed;
    std::int64_t bytes = 0;
    int device = hostDevice;
    MemoryKind kind = MemoryKind::Other;
    /// It stands for all the blocks whose allocation was not seen. It is negative if frees were missed.
    bool isRest = false;
    Id op = 0; ///< These two are names of the trace.
    Id freedIn = 0;
    ir::NodeId node = 0;
    ir::ModuleId module = 0;
    ir::LocationId location = 0;

    bool isAliveAt(std::int64_t time) const { return start <= time && time < end; }
    bool operator==(const Allocation&) const = default;
};

/// A time for which every allocation was kept. One of no length is a moment, such as the peak.
struct MemorySpan {
    std::int64_t start = 0;
    std::int64_t end = 0;
    bool operator==(const MemorySpan&) const = default;
};

/// What the caching allocator has taken from the driver, from this moment on.
struct Reservation {
    std::int64_t time = 0;
    int device = 0;
    std::int64_t bytes = 0;
    bool operator==(const Reservation&) const = default;
};

/// A request that the allocator refused.
struct OutOfMemory {
    std::int64_t time = 0;
    int device = 0;
    std::int64_t bytes = 0;
    std::int64_t freeBytes = -1; ///< What the driver still had, if that is known.
    std::int64_t limitBytes = 0; ///< What this process may take, if that is known.
    Id op = 0;
    ir::NodeId node = 0;
    ir::ModuleId module = 0;
    ir::LocationId location = 0;
    bool operator==(const OutOfMemory&) const = default;
};

struct Allocations {
    Table<Allocation> blocks; ///< In order of their starts.
    Table<MemorySpan> spans;
    Table<Reservation> reservations;
    Table<OutOfMemory> failures;
    bool operator==(const Allocations&) const = default;
};

} // namespace fusescope::run
