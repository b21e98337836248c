#pragma once

#include <string>
#include <string_view>

/// All text in Fusescope is UTF-8. Names from models and traces need not be valid.
namespace fusescope {

/// Bytes that are not UTF-8 become U+FFFD, here and in the two functions after it.
std::string validUtf8(std::string_view text);
std::u32string codePointsOf(std::string_view text);
/// At most so many bytes and then an ellipsis, cut between characters.
std::string clipped(std::string_view text, std::size_t bytes);
std::string utf8Of(std::u32string_view codePoints);

/// By its byte-order mark. PowerShell writes UTF-16 when a program's output is sent to a file.
bool isUtf16(std::string_view bytes);
/// Throws UserError, with a clause that says where the text is damaged.
std::string utf8OfUtf16(std::string_view bytes);
std::string_view withoutByteOrderMark(std::string_view text);

} // namespace fusescope
