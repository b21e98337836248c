// NVRTC as it behaves with a driver and a warm cache: a compilation that it has seen before gives no log.
// Preloaded, this answers to NVRTC's name. The wheel's second copy of NVRTC does the work.

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <string_view>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

bool wasCached = false;

} // namespace

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
    wasCached = std::none_of(options, options + count,
                             [](std::string_view option) { return option.ends_with("-no-cache"); });
    return REAL(nvrtcCompileProgram)(program, count, options);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
    *size = 0;
    return wasCached ? NVRTC_SUCCESS : REAL(nvrtcGetProgramLogSize)(program, size);
}
