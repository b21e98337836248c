#pragma once

#include <vector>

namespace fusescope::analysis {

/// Two processes that do the same work differ by a few percent for as long as they live, which no number of
/// samples averages out.
inline constexpr double noiseFloor = 1.05;

/// A median with its 95% confidence interval.
struct Estimate {
    double median = 0;
    double low = 0;
    double high = 0;
};

/// The interval lies between two of the samples, so it assumes nothing of their distribution. Up to about ten
/// samples, it is their whole range. There must be at least one.
Estimate estimateOf(std::vector<double> samples);

} // namespace fusescope::analysis
