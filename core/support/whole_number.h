#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fusescope {

/// Nothing unless all of the text is one integer.
inline std::optional<std::int64_t> wholeNumber(std::string_view digits) {
    // Every event has several, and so few digits need none of from_chars's checks for overflow.
    if (!digits.empty() && digits.size() <= 18) {
        std::uint64_t sum = 0;
        bool isPlain = true;
        for (const char letter : digits) {
            const auto digit = static_cast<unsigned char>(letter - '0');
            isPlain = isPlain && digit < 10;
            sum = sum * 10 + digit;
        }
        if (isPlain)
            return static_cast<std::int64_t>(sum);
    }
    std::int64_t value = 0;
    const auto result = std::from_chars(digits.begin(), digits.end(), value);
    const std::string_view rest(result.ptr, digits.end());
    return result.ec == std::errc() && (rest.empty() || rest == ".0") ? std::optional(value) : std::nullopt;
}

} // namespace fusescope
