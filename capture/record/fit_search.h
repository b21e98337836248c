#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace fusescope::capture {

/// Chooses the values to try in a search for the largest that fits. Each try runs a whole program, so it aims
/// them by the peaks that it has seen.
///
/// A peak is usually flat in the value at first, and then rises in a line or faster. So the line through two
/// peaks on one side of the limit meets the GPU's room at or beyond that limit, and fragmentation takes a
/// little off that. The first tries are scouts, on a GPU without a limit, which give a peak whatever their
/// size.
class FitSearch {
public:
    /// Up to this value the answer is exact. Above it, it is within 2%.
    static constexpr std::int64_t largestExact = 512;

    struct Result {
        bool fits = false;
        std::optional<std::int64_t> peakBytes; ///< Unless running out of memory ended it.
    };

    FitSearch(std::int64_t first, std::int64_t last, std::int64_t roomBytes)
        : first_(first), last_(last), roomBytes_(roomBytes) {}

    /// At most so many, to be tried side by side. None once the search is over.
    std::vector<std::int64_t> next(int count) const;
    /// Whether those are to be tried without a limit.
    bool isScouting() const;
    void noteScout(std::int64_t value, std::optional<std::int64_t> peakBytes, std::int64_t reservedBytes);
    /// With no peak, it ran out of memory.
    void note(std::int64_t value, std::optional<std::int64_t> peakBytes) {
        tried_[value] = {peakBytes.has_value(), peakBytes};
    }

    const std::map<std::int64_t, Result>& tried() const { return tried_; }
    std::optional<std::int64_t> smallestFailing() const;
    /// Below that one, since fragmentation can let a larger value fit by luck.
    std::optional<std::int64_t> largestFitting() const;

private:
    std::vector<std::int64_t> scoutsToSend(int count) const;
    /// The most that the value can be where the peak is so many bytes.
    std::optional<double> valueAt(double bytes) const;

    std::int64_t first_;
    std::int64_t last_;
    std::int64_t roomBytes_;
    int scouts_ = 0;
    std::map<std::int64_t, Result> tried_;
    std::map<std::int64_t, std::int64_t> scoutedPeaks_;
};

} // namespace fusescope::capture
