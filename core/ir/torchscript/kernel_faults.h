#pragma once

#include <string_view>

/// How the errors of groups and of their builds begin, where a GPU would meet the same trouble. Other errors
/// only say what this machine lacks.
namespace fusescope::ir::fault {

inline constexpr std::string_view notGenerated = "NNC could not generate this kernel: ";
inline constexpr std::string_view notCompiled = "NVRTC_ERROR_COMPILATION";
inline constexpr std::string_view tooSlow = "NVRTC was stopped after ";

} // namespace fusescope::ir::fault
