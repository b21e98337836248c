#pragma once

#include <string>
#include <string_view>

/// Any text as Markdown that shows it as it is, cut to a length.
namespace fusescope::reports::markdown {

inline constexpr std::size_t longestCell = 160;
inline constexpr std::size_t longestProse = 700;
inline constexpr std::size_t longestCode = 5000;

/// A backslash does not stop GitHub from making a mention of "@name" or a link of an address, so words that
/// could mean anything to it become code.
std::string prose(std::string_view text, std::size_t most = longestProse);
/// On one line.
std::string code(std::string_view text);
std::string fenced(std::string_view text, const char* language);

} // namespace fusescope::reports::markdown
