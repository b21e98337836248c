#pragma once

#include "core/support/shell_quote.h"

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope {

template <class... Parts>
std::string concat(const Parts&... parts) {
    std::ostringstream out;
    (out << ... << parts);
    return out.str();
}

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
    std::ostringstream out;
    std::string_view before;
    for (const auto& part : parts) {
        out << before << part;
        before = separator;
    }
    return out.str();
}

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}
inline bool isDigit(char letter) {
    return letter >= '0' && letter <= '9';
}

/// Only ASCII changes.
std::string lowerCase(std::string_view text);
std::string capitalized(std::string text);
std::string_view trim(std::string_view text);
/// Keeps empty pieces, so "a\n" gives "a" and "".
std::vector<std::string_view> split(std::string_view text, char separator);

/// "1 call", "2,048 calls". `many` defaults to `one` plus "s".
std::string plural(std::int64_t count, std::string_view one, std::string_view many = {});
std::string formatCount(std::int64_t count);
/// Three significant digits: "812 ns", "41.5 µs", "1.20 s".
std::string formatDuration(std::int64_t nanoseconds);
/// Three significant digits, in powers of 1000: "512 B", "1.50 MB".
std::string formatBytes(std::int64_t bytes);
/// In powers of 1024, as PyTorch's allocator speaks: "1.50 GiB".
std::string formatMemory(std::int64_t bytes);
/// "1.50 GB/s"
std::string formatBandwidth(std::int64_t bytes, double nanoseconds);
/// 0.123 gives "12%", 0.0123 "1.2%".
std::string formatShare(double fraction);

/// A CSV cell that a spreadsheet reads as this text, never as a formula.
std::string csvCell(std::string_view text);

} // namespace fusescope
