#pragma once

#include <cstdint>
#include <vector>

namespace fusescope::timeline {

/// A value that changes in steps, with its maximum over any time in logarithmic time.
class Counter {
public:
    void reserve(std::size_t values);
    /// In order of time. A second value for the same moment replaces the first.
    void append(std::int64_t time, float value);
    /// Once, after the last value.
    void summarize();

    bool empty() const { return times_.empty(); }
    float peak() const { return maxOf(0, times_.size()); }
    /// 0 before the first value.
    float valueAt(double time) const;
    /// The maximum in each of `columns` equal steps of time.
    std::vector<float> maxima(double from, double step, int columns) const;

private:
    std::size_t countUpTo(double time, std::size_t atLeast) const;
    float maxOf(std::size_t first, std::size_t last) const;

    std::vector<std::int64_t> times_;
    std::vector<std::vector<float>> levels_{1}; ///< The values, then the maxima of every 8, 64, ...
};

} // namespace fusescope::timeline
