#pragma once

#include <array>
#include <string>
#include <string_view>

namespace fusescope::run {

/// PyTorch 2.16 has dropped the public names of torch.jit's functions. Every version has the private ones.
enum class JitNames { Public, Private };
JitNames jitNamesOf(const std::string& torchVersion);

/// Each function that was dropped, and the private module that has it.
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 7> jitFunctions{
    {{"script", "_script"},
     {"trace", "_trace"},
     {"load", "_serialization"},
     {"save", "_serialization"},
     {"freeze", "_freeze"},
     {"optimize_for_inference", "_freeze"},
     {"set_fusion_strategy", "_fuser"}}};
/// "torch.jit.freeze" or "torch.jit._freeze.freeze"
std::string jitFunction(std::string_view name, JitNames names);

} // namespace fusescope::run
