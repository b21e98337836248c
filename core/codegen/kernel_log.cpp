#include "core/codegen/kernel_log.h"

#include "core/ir/torchscript/kernel_text.h"

namespace fusescope::codegen {

bool KernelLog::wants(std::string_view file) const {
    return file == "cuda_codegen.cpp" || file == "kernel.cpp";
}

void KernelLog::message(std::string_view text) {
    ir::readKernelMessage(text, group_);
}

} // namespace fusescope::codegen
