#include "core/support/text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <span>

namespace fusescope {
namespace {

// to_chars ignores the locale, which Qt sets from the environment.
std::string fixed(double value, int decimals) {
    std::array<char, 320> digits{};
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, decimals).ptr};
}

std::string scaled(std::int64_t amount, std::span<const char* const> units, double base = 1000) {
    auto value = static_cast<double>(amount);
    std::size_t unit = 0;
    for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit)
        value /= base;
    const double size = std::abs(value);
    const int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return fixed(value, decimals) + ' ' + units[unit];
}

} // namespace

std::string capitalized(std::string text) {
    if (!text.empty() && text[0] >= 'a' && text[0] <= 'z')
        text[0] = static_cast<char>(text[0] - 'a' + 'A');
    return text;
}

std::string lowerCase(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower)
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return lower;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const auto first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos)
        return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::string plural(std::int64_t count, std::string_view one, std::string_view many) {
    if (count == 1)
        return concat("1 ", one);
    return many.empty() ? concat(formatCount(count), ' ', one, 's') : concat(formatCount(count), ' ', many);
}

std::string formatCount(std::int64_t count) {
    std::string digits = std::to_string(count);
    const std::size_t sign = count < 0 ? 1 : 0;
    for (std::size_t end = digits.size(); end > sign + 3; end -= 3)
        digits.insert(end - 3, 1, ',');
    return digits;
}

std::string formatDuration(std::int64_t nanoseconds) {
    return scaled(nanoseconds, std::array{"ns", "µs", "ms", "s"});
}

std::string formatBytes(std::int64_t bytes) {
    return scaled(bytes, std::array{"B", "kB", "MB", "GB", "TB", "PB", "EB"});
}

std::string formatMemory(std::int64_t bytes) {
    return scaled(bytes, std::array{"B", "KiB", "MiB", "GiB", "TiB"}, 1024);
}

std::string formatBandwidth(std::int64_t bytes, double nanoseconds) {
    const double perSecond = static_cast<double>(bytes) * 1e9 / nanoseconds;
    return formatBytes(static_cast<std::int64_t>(perSecond < 1e18 ? perSecond : 1e18)) + "/s";
}

std::string formatShare(double fraction) {
    return fixed(fraction * 100, fraction == 0 || std::abs(fraction) >= 0.0995 ? 0 : 1) + '%';
}

std::string csvCell(std::string_view text) {
    const bool formula = text.find_first_of("=+-@\t\r") == 0;
    if (!formula && text.find_first_of(",\"\r\n") == std::string_view::npos)
        return std::string(text);
    std::string cell = formula ? "\"'" : "\"";
    for (const char c : text)
        cell.append(c == '"' ? 2 : 1, c);
    return cell + '"';
}

} // namespace fusescope
