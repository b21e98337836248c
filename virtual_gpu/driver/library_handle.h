#pragma once

#include "virtual_gpu/driver/streams.h"

namespace fusescope::virtual_gpu {

/// Stands for a handle of cuBLAS or cuDNN. Which kernels those choose cannot be known, so each of their calls
/// is one launch, under the function's name.
struct LibraryHandle {
    cudaStream_t stream = nullptr;
    int mathMode = 0;
    int pointerMode = 0;
};

} // namespace fusescope::virtual_gpu

#define LIBRARY_CALL(name)                                                                                   \
    ENTRY(name, LibraryHandle* handle) {                                                                     \
        callLibrary(handle->stream, #name);                                                                  \
        return 0;                                                                                            \
    }
