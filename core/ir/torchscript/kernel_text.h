#pragma once

#include "core/ir/program.h"

/// What NNC logs while it compiles a group.
namespace fusescope::ir {

inline constexpr std::string_view loopNestHeading = "Final Stmt:";
inline constexpr std::string_view cudaHeading = "Fused TE CUDA kernel:";

/// Fills in the loop nest, or the CUDA source, kernel name and launch shape. Other messages change nothing.
void readKernelMessage(std::string_view text, Group& group);

} // namespace fusescope::ir
