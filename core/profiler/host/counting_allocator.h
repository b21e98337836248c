#pragma once

#include <cstdint>

namespace fusescope::profiler {

/// From now on `changed` is told the bytes in CPU tensors after each allocation and release, on any thread.
/// LibTorch can count them too, but keeps the sizes in a locked map, which costs as much as recording an op.
void countCpuMemory(void (*changed)(std::int64_t bytesInUse));

} // namespace fusescope::profiler
