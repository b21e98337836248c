#include "core/support/unicode.h"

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

std::string TextDecoder::decode(std::string_view bytes) {
    if (encoding_ == Encoding::Unknown) {
        encoding_ = bytes.starts_with("\xff\xfe")   ? Encoding::Utf16
                    : bytes.starts_with("\xfe\xff") ? Encoding::SwappedUtf16
                                                    : Encoding::Utf8;
        bytes.remove_prefix(!passesBytes() ? 2 : utf8::starts_with_bom(bytes) ? 3 : 0);
    }
    if (passesBytes() || isDamaged_)
        return std::string(isDamaged_ ? "" : bytes);
    undecoded_ += bytes;
    std::u16string units(undecoded_.size() / 2, u'\0');
    if (encoding_ == Encoding::SwappedUtf16)
        ::swab(undecoded_.data(), units.data(), std::ssize(units) * 2);
    else
        undecoded_.copy(reinterpret_cast<char*>(units.data()), units.size() * 2);
    // The other half of a surrogate pair is in the next piece.
    if (!units.empty() && (units.back() & 0xfc00U) == 0xd800U)
        units.pop_back();
    undecoded_.erase(0, units.size() * 2);
    std::string text;
    try {
        utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    } catch (const utf8::invalid_utf16&) {
        isDamaged_ = true;
    }
    lines_ += std::ranges::count(text, '\n');
    return text;
}

std::string TextDecoder::damage() const {
    return isDamaged_ || !undecoded_.empty()
               ? concat("its UTF-16 text is damaged or cut short in line ", lines_, ". Save or copy it again")
               : "";
}

} // namespace fusescope
