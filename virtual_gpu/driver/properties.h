#pragma once

#include <cstddef>

namespace fusescope::virtual_gpu {

/// The runtime's and the driver's attributes have the same numbers. One that means nothing here is 0.
int attribute(int which, int device);

/// As many as threads and shared memory allow. The registers of PyTorch's kernels are not known.
int blocksOnMultiprocessor(int threads, std::size_t sharedBytes);

} // namespace fusescope::virtual_gpu
