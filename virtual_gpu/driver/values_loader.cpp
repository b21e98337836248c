// The values of ATen's ops come from a library that must fit the process's own LibTorch.

#include "core/support/shell_quote.h"
#include "virtual_gpu/api.h"
#include "virtual_gpu/driver/process.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace fusescope::virtual_gpu {
namespace {

/// The one beside the driver is for the LibTorch that Fusescope was built with. `fusescope` makes any other.
std::string valuesLibraryFor(const std::filesystem::path& libTorch) {
    const std::filesystem::path folder = variable("FUSESCOPE_GPU_LIBRARIES");
    std::string builtIn =
        folder / ("libfusescope-values-" + std::to_string(std::filesystem::file_size(libTorch)) + ".so");
    if (std::filesystem::exists(builtIn))
        return builtIn;
    return outputOf(shellQuote((folder / "../../bin/fusescope").string()) + " build-values " +
                    shellQuote(libTorch.parent_path().parent_path().string()))
        .value_or("");
}

void* loadValues() {
    const std::filesystem::path libTorch = loadedLibrary("libtorch_cpu.so");
    if (libTorch.empty())
        return nullptr;
    const std::string library = valuesLibraryFor(libTorch);
    if (void* const handle = library.empty() ? nullptr : dlopen(library.c_str(), RTLD_NOW))
        return handle;
    // Going on would give the program wrong answers.
    std::fprintf(stderr, "fusescope: Preview cannot compute values for %s. %s\n", libTorch.c_str(),
                 library.empty() ? "" : dlerror());
    std::_Exit(2);
}

} // namespace
} // namespace fusescope::virtual_gpu

void* fusescope_gpu_load_values() {
    static void* const handle = fusescope::virtual_gpu::loadValues();
    return handle;
}
