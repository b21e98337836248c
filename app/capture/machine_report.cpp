#include "app/capture/machine_report.h"

#include "core/codegen/host_kernel.h"
#include "core/codegen/nvrtc_compiler.h"
#include "core/optimizer/machine.h"
#include "core/profiler/cupti/api.h"
#include "core/support/error.h"

#include <dlfcn.h>
#include <filesystem>

namespace fusescope::app {
namespace {

std::string cuptiPath() try {
    Dl_info library{};
    return dladdr(reinterpret_cast<void*>(profiler::loadCupti().subscribe), &library) != 0
               ? std::filesystem::path(library.dli_fname).lexically_normal()
               : "";
} catch (const UserError&) {
    return {};
}

std::string whyNoGpu() try {
    optimizer::chooseMachine("cuda");
    return {};
} catch (const UserError& error) {
    return error.what();
}

} // namespace

std::map<std::string, std::string> describeMachine() {
    const optimizer::Machine machine = optimizer::chooseMachine("auto");
    std::map<std::string, std::string> found = machine.description;
    found.insert({{"torch", FUSESCOPE_TORCH_VERSION}, {"no_gpu", whyNoGpu()}, {"cupti", cuptiPath()}});
    const ir::Group probe{.kernel = "probe",
                          .cuda = "extern \"C\" __global__ void probe(float* x) { *x = 1; }\n",
                          .grid = "1",
                          .block = "1"};
    if (codegen::NvrtcCompiler(machine.architecture).compile(1, probe.cuda).error.empty())
        found["nvrtc"] = "compiles for " + machine.architecture;
    if (codegen::HostKernel::compile(probe))
        found["compiler"] = "compiles kernels for the CPU";
    return found;
}

} // namespace fusescope::app
