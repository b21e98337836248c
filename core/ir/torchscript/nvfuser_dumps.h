#pragma once

#include "core/ir/program.h"

namespace fusescope::ir {

/// Takes what PYTORCH_NVFUSER_DUMP=cuda_kernel printed out of a text: each kernel's name and source, in
/// order.
std::vector<Group> takeNvFuserDumps(std::string& text);

} // namespace fusescope::ir
