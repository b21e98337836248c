#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace fusescope::capture {

/// Chooses the values to try in a search for the largest that fits. Each try runs a whole program, so it uses
/// the peaks of those that fitted to aim the next ones.
class FitSearch {
public:
    /// Up to this value the answer is exact. Above it, it is within 1%.
    static constexpr std::int64_t largestExact = 512;

    FitSearch(std::int64_t first, std::int64_t last, std::int64_t roomBytes)
        : first_(first), last_(last), roomBytes_(roomBytes) {}

    /// At most so many, to be tried side by side. None once the search is over.
    std::vector<std::int64_t> next(int count) const;
    /// With no peak, it ran out of memory.
    void note(std::int64_t value, std::optional<std::int64_t> peakBytes) { tried_[value] = peakBytes; }

    const std::map<std::int64_t, std::optional<std::int64_t>>& tried() const { return tried_; }
    std::optional<std::int64_t> smallestFailing() const;
    /// Below that one, since fragmentation can let a larger value fit by luck.
    std::optional<std::int64_t> largestFitting() const;

private:
    /// Where the line through the last two peaks meets the room.
    std::optional<double> expectedLimit() const;

    std::int64_t first_;
    std::int64_t last_;
    std::int64_t roomBytes_;
    std::map<std::int64_t, std::optional<std::int64_t>> tried_;
};

} // namespace fusescope::capture
