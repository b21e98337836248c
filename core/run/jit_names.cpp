#include "core/run/jit_names.h"

#include "core/support/text.h"

#include <sstream>

namespace fusescope::run {

JitNames jitNamesOf(const std::string& torchVersion) {
    std::pair version{0, 0};
    char dot = 0;
    std::istringstream(torchVersion) >> version.first >> dot >> version.second;
    return version <= std::pair(2, 13) ? JitNames::Public : JitNames::Private;
}

std::string jitFunction(std::string_view name, JitNames names) {
    for (const auto& [function, module] : jitFunctions)
        if (function == name && names == JitNames::Private)
            return concat("torch.jit.", module, '.', name);
    return concat("torch.jit.", name);
}

} // namespace fusescope::run
