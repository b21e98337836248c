#pragma once

#include <string>

namespace fusescope::analysis {

/// A time that was worked out and not measured.
struct Estimated {
    double ns = 0;
    double lowNs = 0;
    double highNs = 0;

    /// Ranges add whole, since a model that is off for one kernel is off for all like it.
    Estimated& operator+=(const Estimated& more);
    Estimated operator*(double factor) const { return {ns * factor, lowNs * factor, highNs * factor}; }
    /// Neither range reaches the other.
    bool partsFrom(const Estimated& other) const { return highNs < other.lowNs || other.highNs < lowNs; }
    /// "~1.2 ms"
    std::string brief() const;
    /// "0.9 ms to 1.5 ms"
    std::string range() const;
    /// "about 1.2 ms (0.9 ms to 1.5 ms)"
    std::string inWords() const;
};

} // namespace fusescope::analysis
