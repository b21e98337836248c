#include "app/capture/machine_report.h"

#include "core/codegen/host_kernel.h"
#include "core/codegen/nvrtc_compiler.h"
#include "core/optimizer/machine/gpu.h"

namespace fusescope::app {

std::map<std::string, std::string> describeMachine() {
    const optimizer::Machine machine = optimizer::chooseMachine("auto");
    std::map<std::string, std::string> found = machine.description;
    found.insert({{"torch", FUSESCOPE_TORCH_VERSION},
                  {"no_gpu", optimizer::whyNoGpu()},
                  {"cupti", optimizer::cuptiPath()}});
    const ir::Group probe{.kernel = "probe",
                          .source = "extern \"C\" __global__ void probe(float* x) { *x = 1; }\n",
                          .grid = "1",
                          .block = "1"};
    if (codegen::NvrtcCompiler(machine.architecture).compile(1, probe.source).error.empty())
        found["nvrtc"] = "compiles for " + machine.architecture;
    if (codegen::HostKernel::compile(probe))
        found["compiler"] = "compiles kernels for the CPU";
    return found;
}

} // namespace fusescope::app
