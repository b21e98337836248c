#include "capture/record/fit_search.h"

#include <algorithm>
#include <cmath>

namespace fusescope::capture {

std::optional<std::int64_t> FitSearch::smallestFailing() const {
    const auto failed = std::ranges::find_if(tried_, [](const auto& each) { return !each.second; });
    return failed != tried_.end() ? std::optional(failed->first) : std::nullopt;
}

std::optional<std::int64_t> FitSearch::largestFitting() const {
    const auto failed = tried_.lower_bound(smallestFailing().value_or(last_ + 1));
    return failed != tried_.begin() ? std::optional(std::prev(failed)->first) : std::nullopt;
}

std::optional<double> FitSearch::expectedLimit() const {
    const auto best = tried_.find(largestFitting().value_or(first_ - 1));
    if (best == tried_.end() || best == tried_.begin())
        return std::nullopt;
    // Two values that are close tell more of the allocator's rounding than of the slope.
    auto other = std::prev(best);
    while (other != tried_.begin() && best->first - other->first < best->first / 20)
        --other;
    const std::int64_t peak = best->second.value_or(0);
    const std::int64_t rise = peak - other->second.value_or(0);
    if (rise <= 0)
        return std::nullopt;
    return static_cast<double>(best->first) + static_cast<double>(roomBytes_ - peak) /
                                                  static_cast<double>(rise) *
                                                  static_cast<double>(best->first - other->first);
}

std::vector<std::int64_t> FitSearch::next(int count) const {
    constexpr double usualStranding = 0.9; ///< Fragmentation seldom costs more than a tenth.
    const std::int64_t fits = largestFitting().value_or(first_ - 1);
    const std::int64_t fails = smallestFailing().value_or(last_ + 1);
    const std::int64_t precision = fits < largestExact ? 1 : fits / 100;
    if (fails - fits <= (fails > last_ || fits < first_ ? 1 : precision))
        return {};
    double low = static_cast<double>(std::max<std::int64_t>(fits, 1));
    auto high = static_cast<double>(fails);
    int parts = count + 1;
    if (const std::optional<double> limit = expectedLimit();
        limit && *limit * (usualStranding + 0.04) < high) {
        low = std::max(low, *limit * usualStranding);
        high = std::min(high, std::max(*limit + 1, low + static_cast<double>(precision * count)));
        // Only a try can show that the upper end fails.
        if (high < static_cast<double>(fails) && high - low <= static_cast<double>(precision * (count + 1)))
            parts = count;
    } else if (fails > last_ && (limit || std::ssize(tried_) > 2 * count)) {
        parts = count;
    } else if (fits < first_ && !tried_.empty()) {
        high = std::pow(high / low, static_cast<double>(count) / parts) * low;
        low = low * low / high; // So that the first try is the smallest value of all.
    }
    std::vector<std::int64_t> values;
    for (int part = 1; part <= count; ++part) {
        const double value = low * std::pow(high / low, static_cast<double>(part) / parts);
        const std::int64_t least = (values.empty() ? fits : values.back()) + 1;
        if (least < fails)
            values.push_back(std::clamp<std::int64_t>(std::llround(value), least, fails - 1));
    }
    return values;
}

} // namespace fusescope::capture
