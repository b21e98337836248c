#include "core/run/target.h"

#include "core/support/text.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace fusescope::run {
namespace {

bool isInName(unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
}

} // namespace

Target Target::parse(const std::string& text) {
    const std::size_t suffix = text.find(".py:");
    const std::size_t colon = suffix == std::string::npos ? text.find(':') : suffix + 3;
    if (std::error_code ignored; colon == std::string::npos || std::filesystem::exists(text, ignored))
        return {text};
    Target target{text.substr(0, colon), std::string(trim(std::string_view(text).substr(colon + 1)))};
    const bool isDotted = colon > 0 && !target.entry.empty() && std::ranges::all_of(target.path, isInName) &&
                          isInName(target.entry[0]);
    return suffix != std::string::npos || isDotted ? target : Target{text};
}

std::string Target::text() const {
    return entry.empty() ? path : concat(path, ':', entry);
}

std::string Target::title() const {
    return Target{std::filesystem::path(path).filename(), entry}.text();
}

std::string Target::stem() const {
    return isModule() ? entry.substr(0, entry.find('(')) : std::filesystem::path(path).stem().string();
}

} // namespace fusescope::run
