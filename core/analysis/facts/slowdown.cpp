#include "core/analysis/facts/slowdown.h"

#include "core/support/median.h"

#include <cmath>

namespace fusescope::analysis {
namespace {

/// Neighbouring calls share their noise, so more than these would only claim a certainty that is not there.
constexpr std::size_t mostCalls = 300;

/// Standard deviations, after Bonferroni.
double widened(double deviations, int rivals) {
    return std::sqrt(deviations * deviations + 2 * std::log(std::max(rivals, 1)));
}

std::vector<double> quantilesOf(std::vector<double> times) {
    std::ranges::sort(times);
    const std::size_t count = std::min(times.size(), mostCalls);
    std::vector<double> quantiles;
    for (std::size_t index = 0; index < count; ++index)
        quantiles.push_back(times[(2 * index + 1) * times.size() / (2 * count)]);
    return quantiles;
}

struct Mean {
    double value = 0;
    double variance = 0; ///< Of the mean itself.
};

/// The slowest call counts as the second slowest in the variance, as Yuen's test has it.
Mean meanWithoutSlowest(std::vector<double> times) {
    std::ranges::sort(times);
    if (times.size() > 2)
        times.pop_back();
    const auto count = static_cast<double>(times.size());
    const double mean = std::accumulate(times.begin(), times.end(), 0.0) / count;
    times.push_back(times.back());
    double squares = 0;
    for (const double time : times)
        squares += (time - mean) * (time - mean);
    return {mean, squares / count / std::max(count - 1, 1.0)};
}

} // namespace

Slowdown usualSlowdown(std::vector<double> a, std::vector<double> b, int rivals) {
    a = quantilesOf(std::move(a));
    b = quantilesOf(std::move(b));
    std::vector<double> ratios;
    for (const double before : a)
        for (const double after : b)
            ratios.push_back(after / before);
    std::ranges::sort(ratios);
    const auto pairs = static_cast<double>(ratios.size());
    const double spread = std::sqrt(pairs * static_cast<double>(a.size() + b.size() + 1) / 12);
    const auto rank =
        static_cast<std::size_t>(std::max(pairs / 2 - widened(2.1, rivals) * spread - 0.5, 0.0));
    return {median(ratios), ratios[rank], ratios[ratios.size() - 1 - rank]};
}

Slowdown totalSlowdown(std::vector<double> a, std::vector<double> b, int rivals) {
    const auto fewest = static_cast<double>(std::min(a.size(), b.size()));
    const Mean before = meanWithoutSlowest(std::move(a));
    const Mean after = meanWithoutSlowest(std::move(b));
    const double normal = widened(2.58, rivals);
    // The first term by which Student's distribution is wider than the normal one.
    const double deviations = normal + (normal * normal * normal + normal) / 4 / std::max(fewest - 2, 1.0);
    const double margin = deviations * std::sqrt(before.variance + after.variance);
    return {after.value / before.value, std::max(after.value - margin, 0.0) / before.value,
            (after.value + margin) / before.value};
}

} // namespace fusescope::analysis
