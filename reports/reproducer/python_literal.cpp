#include "reports/reproducer/python_literal.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::reports {
std::string pythonString(std::string_view text) {
    constexpr std::string_view hex = "0123456789abcdef";
    const bool hasLines = text.ends_with('\n');
    std::string body;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto code = static_cast<unsigned char>(text[at]);
        if (code == '\\' || (code == '"' && (!hasLines || text[at + 1] == '"')))
            body += {'\\', text[at]};
        else if ((code < ' ' && !(hasLines && code == '\n')) || code >= 0x7f)
            body += {'\\', 'x', hex[code / 16], hex[code % 16]};
        else
            body += text[at];
    }
    const std::string quoted = hasLines ? concat("\"\"\"\\\n", body, R"(""")") : concat('"', body, '"');
    const bool isAscii = std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
    return isAscii ? quoted : concat('b', quoted, R"(.decode(errors="replace"))");
}

} // namespace fusescope::reports
