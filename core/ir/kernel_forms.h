#pragma once

#include "core/ir/program.h"

#include <string_view>

namespace fusescope::ir {

/// One of the forms that a group's kernel takes on its way to the hardware.
struct KernelForm {
    std::string_view name;  ///< As `show --as` takes it: "source", "ttir".
    std::string_view label; ///< "Triton", "TTIR"
    std::string_view extension;
    std::string_view text; ///< Empty where the session lacks it.
};

/// All that a kernel in the group's language has, its source first. `build` may be null.
std::vector<KernelForm> formsOf(const Group& group, const KernelBuild* build);

/// Groups with the same source share the builds of the first.
std::vector<const KernelBuild*> buildsOf(const Program& program, GroupId group);

/// "CUDA", "Triton", "C++"
/// The first tensor-core instruction in SASS, such as "HMMA.16816.F32", or else noMatrixInstruction.
std::string_view matrixInstruction(std::string_view sass);
inline constexpr std::string_view noMatrixInstruction = "none";

std::string_view labelOf(Language language);

} // namespace fusescope::ir
