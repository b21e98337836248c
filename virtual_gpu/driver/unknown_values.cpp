// Without values, large tensors are never written. This remembers which bytes that has left unknown, so that
// the session can name the line at which the program reads one.

#include "virtual_gpu/api.h"
#include "virtual_gpu/driver/process.h"

#include <atomic>
#include <map>

namespace fusescope::virtual_gpu {
namespace {

/// Positions, masks, token ids and counters fit in this.
constexpr std::size_t largestComputedBytes = 256 << 10;

std::atomic<bool>& computesAll() {
    static std::atomic<bool> isOn = variable("FUSESCOPE_NO_VALUES").empty();
    return isOn;
}

std::atomic<void (*)()> unknownReadListener = nullptr;

/// The end of each range by its start. No two overlap.
std::map<const char*, const char*>& unknownRanges() {
    static auto& ranges = *new std::map<const char*, const char*>;
    return ranges;
}

auto firstRangeAfter(const char* address) {
    const auto after = unknownRanges().upper_bound(address);
    return after != unknownRanges().begin() && std::prev(after)->second > address ? std::prev(after) : after;
}

} // namespace
} // namespace fusescope::virtual_gpu

using namespace fusescope::virtual_gpu;

bool fusescope_gpu_computes_all() {
    return computesAll();
}

void fusescope_gpu_compute_all(bool isOn) {
    computesAll() = isOn;
}

bool fusescope_gpu_is_hollow(std::size_t bytes) {
    return bytes > largestComputedBytes && !computesAll();
}

bool fusescope_gpu_is_unknown(const void* address, std::size_t bytes) {
    const std::lock_guard lock(driverLock());
    const auto* const start = static_cast<const char*>(address);
    const auto range = firstRangeAfter(start);
    return bytes > 0 && range != unknownRanges().end() && range->first < start + bytes;
}

void fusescope_gpu_set_unknown(const void* address, std::size_t bytes, bool isUnknown) {
    const std::lock_guard lock(driverLock());
    auto& ranges = unknownRanges();
    const auto* const start = static_cast<const char*>(address);
    const char* const end = start + bytes;
    for (auto range = firstRangeAfter(start); bytes > 0 && range != ranges.end() && range->first < end;) {
        const auto [from, to] = *range;
        range = ranges.erase(range);
        if (from < start)
            ranges[from] = start;
        if (to > end)
            ranges[end] = to;
    }
    if (isUnknown && bytes > 0)
        ranges[start] = end;
}

void fusescope_gpu_on_unknown_read(void (*listener)()) {
    unknownReadListener = listener;
}

void fusescope_gpu_read_unknown() {
    if (const auto listener = unknownReadListener.load())
        listener();
}
