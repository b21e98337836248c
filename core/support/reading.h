#pragma once

#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>
#include <charconv>

/// Values as users type them, in any locale. Each function throws a UserError that says what it expected.
namespace fusescope {

inline std::string readText(const std::string& given) {
    if (given.empty())
        throw UserError("Expected a value.");
    return given;
}

template <class Number>
Number readNumber(const std::string& given, Number low, Number high) {
    const std::string_view digits = trim(given);
    Number parsed{};
    const auto result = std::from_chars(digits.begin(), digits.end(), parsed);
    if (result.ec != std::errc() || result.ptr != digits.end() || !(parsed >= low && parsed <= high))
        throw UserError(concat("Expected a ", std::is_integral_v<Number> ? "whole " : "", "number from ", low,
                               " to ", high, ", not '", given, "'."));
    return parsed;
}

/// `choices` is as the help shows it: "light|dark".
inline std::string readChoice(const std::string& given, std::string_view choices) {
    const std::vector<std::string_view> known = split(choices, '|');
    if (std::ranges::count(known, lowerCase(given)) == 0)
        throw UserError(concat("Expected one of ", join(known, ", "), ", not '", given, "'."));
    return lowerCase(given);
}

} // namespace fusescope
