#pragma once

#include "core/ir/program.h"

#include <map>

namespace fusescope::codegen {

/// Compiles groups' sources for their PTX, registers and spills. It needs no GPU.
class NvrtcCompiler {
public:
    /// `architecture` is such as "sm_90". Throws UserError if this NVRTC does not know it.
    explicit NvrtcCompiler(std::string architecture);

    /// Failures, a missing NVRTC and a build of over 20 s among them, are told in the result.
    ir::KernelBuild compile(ir::GroupId group, const std::string& source);
    /// Gives the first builds their SASS, if FUSESCOPE_NVDISASM names the tool. It takes half a second for
    /// each.
    void addMachineCode(Table<ir::KernelBuild>& builds);

private:
    std::string architecture_;
    std::map<std::string, ir::KernelBuild> bySource_;
    std::map<std::string, std::string> cubins_; ///< By PTX.
};

} // namespace fusescope::codegen
