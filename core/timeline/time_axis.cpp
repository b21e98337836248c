#include "core/timeline/time_axis.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fusescope::timeline {
namespace {
constexpr double narrowestNs = 10;
constexpr double margin = 0.02;
constexpr std::int64_t largestUnit = 100'000'000'000'000'000;
} // namespace

std::string exactDuration(std::int64_t nanoseconds) {
    constexpr std::array units{" ns", " µs", " ms", " s"};
    std::string digits = std::to_string(nanoseconds);
    const std::size_t unit = std::min((digits.size() - (nanoseconds < 0 ? 2 : 1)) / 3, units.size() - 1);
    digits.insert(digits.size() - 3 * unit, ".");
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.back() == '.')
        digits.pop_back();
    return nanoseconds == 0 ? "0" : digits + units.at(unit);
}

void TimeAxis::setBounds(std::int64_t start, std::int64_t end) {
    first_ = static_cast<double>(start);
    last_ = static_cast<double>(end);
    fit(start, end);
}

void TimeAxis::setPixels(int left, int width) {
    left_ = left;
    width_ = std::max(width, 1);
}

bool TimeAxis::shows(std::int64_t start, std::int64_t end) const {
    return static_cast<double>(end) >= from() && static_cast<double>(start) <= to();
}

double TimeAxis::limited(double span) const {
    // Far from zero, a double cannot tell nanoseconds apart.
    const double narrowest = std::max(narrowestNs, std::max(std::abs(first_), std::abs(last_)) * 1e-13);
    return std::max(narrowest, std::min(span, (last_ - first_) * (1 + 2 * margin)));
}

void TimeAxis::show(double from, double span) {
    span_ = limited(span);
    const double slack = std::min(span_ / 2, (last_ - first_) * margin);
    from_ = std::max(first_ - slack, std::min(from, last_ + slack - span_));
}

void TimeAxis::fit(std::int64_t start, std::int64_t end) {
    const auto length = static_cast<double>(end - start);
    const double span = limited(length * (1 + 2 * margin));
    show(static_cast<double>(start) - (span - length) / 2, span);
}

void TimeAxis::zoom(double factor, double x) {
    const double span = limited(span_ / factor);
    show(timeAt(x) - (x - left_) / width_ * span, span);
}

Ticks TimeAxis::ticks(int spacing) const {
    const double least = spacing * nsPerPixel();
    std::int64_t step = 1;
    for (int i = 0; static_cast<double>(step) < least && step < largestUnit; ++i)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    std::int64_t unit = 1;
    while ((static_cast<double>(unit) < span_ || unit < step) && unit < largestUnit)
        unit *= 10;

    Ticks result;
    // Labels that are short in full need no origin.
    if (to() >= 2000 * static_cast<double>(step))
        result.origin = static_cast<std::int64_t>(std::max(from_, 0.0)) / unit * unit;
    for (auto time = static_cast<std::int64_t>(std::ceil(from_ / static_cast<double>(step))) * step;
         static_cast<double>(time) <= to(); time += step)
        result.times.push_back(time);
    return result;
}

} // namespace fusescope::timeline
