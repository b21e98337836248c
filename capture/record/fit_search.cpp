#include "capture/record/fit_search.h"

#include <algorithm>
#include <cmath>

namespace fusescope::capture {

bool FitSearch::isScouting() const {
    return !scoutsToSend(1).empty();
}

std::vector<std::int64_t> FitSearch::scoutsToSend(int count) const {
    constexpr int mostScouts = 6;
    const auto room = static_cast<double>(roomBytes_);
    const bool isNear = std::ranges::any_of(scoutedPeaks_, [&](const auto& each) {
        return std::abs(static_cast<double>(each.second) - room) < 0.15 * room;
    });
    const std::optional<double> limit = valueAt(room);
    if (scouts_ >= mostScouts || (limit && isNear) || (!limit && scouts_ >= 2))
        return {};
    std::vector<std::int64_t> values;
    double value = limit ? std::clamp(*limit, 0.0, static_cast<double>(last_))
                         : static_cast<double>(last_ >> (2 * scouts_));
    for (; std::ssize(values) < count; value /= limit ? 2 : 4) {
        const std::int64_t whole = std::llround(value);
        if (whole <= largestFitting().value_or(first_) || whole >= smallestFailing().value_or(last_ + 1) ||
            scoutedPeaks_.contains(whole) || std::ranges::count(values, whole) > 0)
            break;
        values.push_back(whole);
    }
    return values;
}

void FitSearch::noteScout(std::int64_t value, std::optional<std::int64_t> peakBytes,
                          std::int64_t reservedBytes) {
    ++scouts_;
    if (peakBytes)
        scoutedPeaks_[value] = *peakBytes;
    // In between, it depends on what the allocator would have given back.
    if (!peakBytes || *peakBytes > roomBytes_ || reservedBytes <= roomBytes_)
        tried_[value] = {peakBytes && reservedBytes <= roomBytes_, peakBytes};
}

std::optional<std::int64_t> FitSearch::smallestFailing() const {
    const auto failed = std::ranges::find_if(tried_, [](const auto& each) { return !each.second.fits; });
    return failed != tried_.end() ? std::optional(failed->first) : std::nullopt;
}

std::optional<std::int64_t> FitSearch::largestFitting() const {
    const auto failed = tried_.lower_bound(smallestFailing().value_or(last_ + 1));
    return failed != tried_.begin() ? std::optional(std::prev(failed)->first) : std::nullopt;
}

std::optional<double> FitSearch::valueAt(double bytes) const {
    std::map<std::int64_t, std::int64_t> known = scoutedPeaks_;
    for (const auto& [value, result] : tried_)
        if (result.peakBytes)
            known[value] = *result.peakBytes;
    const std::vector<std::pair<double, double>> peaks(known.begin(), known.end());
    std::optional<double> least;
    for (std::size_t at = 1; at < peaks.size(); ++at) {
        const auto [from, low] = peaks[at - 1];
        const auto [to, high] = peaks[at];
        // A small rise tells more of the allocator's rounding than of the slope.
        if (high > 1.02 * low && (peaks.size() == 2 || bytes <= low || bytes >= high))
            least = std::min(least.value_or(HUGE_VAL), from + (bytes - low) / (high - low) * (to - from));
    }
    return least;
}

std::vector<std::int64_t> FitSearch::next(int count) const {
    const std::int64_t fits = largestFitting().value_or(first_ - 1);
    const std::int64_t fails = smallestFailing().value_or(last_ + 1);
    const std::int64_t precision = fits < largestExact ? 1 : fits / 50;
    if (fails - fits <= (fails > last_ || fits < first_ ? 1 : precision))
        return {};
    std::vector<std::int64_t> values = scoutsToSend(count);
    if (!values.empty())
        return values;

    const auto room = static_cast<double>(roomBytes_);
    double low = static_cast<double>(std::max<std::int64_t>(fits, 1));
    auto high = static_cast<double>(fails);
    int parts = count + 1;
    // Fragmentation seldom takes more than an eighth.
    if (const std::optional<double> limit = valueAt(room);
        limit && *limit >= low && valueAt(0.9 * room) < high) {
        low = std::max(low, valueAt(0.875 * room).value_or(low));
        high = std::min(high, std::max(*limit + 1, low + static_cast<double>(precision * count)));
        // Only a try can show that the upper end fails.
        if (high < static_cast<double>(fails) && high - low <= static_cast<double>(precision * (count + 1)))
            parts = count;
    } else if (fails > last_) {
        parts = count;
    } else if (fits < first_ && std::ssize(tried_) > scouts_) {
        values.push_back(first_);
    }
    for (int part = 1; std::ssize(values) < count && part <= count; ++part) {
        const double value = low * std::pow(high / low, static_cast<double>(part) / parts);
        const std::int64_t least = (values.empty() ? fits : values.back()) + 1;
        if (least < fails)
            values.push_back(std::clamp<std::int64_t>(std::llround(value), least, fails - 1));
    }
    return values;
}

} // namespace fusescope::capture
