#pragma once

#include <cstdint>

namespace fusescope::profiler {

/// From now on `changed` is told of each allocation and release of a CPU tensor, on any thread.
/// LibTorch can count them too, but keeps the sizes in a locked map, which costs as much as recording an op.
void countCpuMemory(void (*changed)(const void* address, std::int64_t change, std::int64_t bytesInUse));

} // namespace fusescope::profiler
