#include "core/support/unicode.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <utf8.h>

#include <algorithm>
#include <unistd.h>

namespace fusescope {

std::string validUtf8(std::string_view text) {
    return utf8::replace_invalid(text);
}

std::u32string codePointsOf(std::string_view text) {
    return utf8::utf8to32(validUtf8(text));
}

std::string clipped(std::string_view text, std::size_t bytes) {
    std::string valid = validUtf8(text.substr(0, bytes + 4));
    if (valid.size() <= bytes)
        return valid;
    return std::string(valid.begin(), utf8::find_invalid(valid.begin(), valid.begin() + long(bytes))) + "…";
}

std::string utf8Of(std::u32string_view codePoints) {
    return utf8::utf32to8(codePoints);
}

bool isUtf16(std::string_view bytes) {
    return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::string utf8OfUtf16(std::string_view bytes) {
    std::u16string units(bytes.size() / 2, u'\0');
    bytes.copy(reinterpret_cast<char*>(units.data()), units.size() * 2);
    if (units.front() != u'\ufeff')
        ::swab(bytes.data(), units.data(), std::ssize(units) * 2);
    std::string text;
    try {
        utf8::utf16to8(units.begin() + 1, units.end(), std::back_inserter(text));
        if (bytes.size() % 2 == 0)
            return text;
    } catch (const utf8::invalid_utf16&) {
    }
    throw UserError(concat("its UTF-16 text is damaged or cut short in line ",
                           std::ranges::count(text, '\n') + 1, ". Save or copy it again"));
}

std::string_view withoutByteOrderMark(std::string_view text) {
    return text.substr(utf8::starts_with_bom(text) ? 3 : 0);
}

} // namespace fusescope
