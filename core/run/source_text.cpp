#include "core/run/source_text.h"

#include "core/support/text.h"

#include <iomanip>
#include <sstream>

namespace fusescope::run {

std::string stringLiteral(std::string_view text) {
    std::string quoted = "\"";
    for (const unsigned char letter : text)
        quoted += letter < ' ' || letter == '"' || letter == '\\'
                      ? concat('\\', std::oct, std::setfill('0'), std::setw(3), static_cast<int>(letter))
                      : std::string(1, static_cast<char>(letter));
    return quoted + '"';
}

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
