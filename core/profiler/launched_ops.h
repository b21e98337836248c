#pragma once

#include <dlfcn.h>

namespace fusescope::profiler {

/// Around a timeline of Fusescope's: the virtual GPU, if it is there, then tells each kernel's op.
inline void askForLaunchedOps(bool isOn) {
    if (void* const found = ::dlsym(RTLD_DEFAULT, "fusescope_gpu_name_ops"))
        reinterpret_cast<void (*)(bool)>(found)(isOn);
}

} // namespace fusescope::profiler
