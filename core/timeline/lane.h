#pragma once

#include "core/run/trace.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace fusescope::timeline {

/// How a slice looks. Ops and kernels take one of several shades, by name.
enum class Style : std::uint8_t {
    Call,
    Phase,
    Recording,
    Node,
    Guard,
    Fallback,
    Group,
    Profile,
    Api,
    Copy,
    Range,
    FirstOp,
    FirstKernel = FirstOp + 4,
    Count = FirstKernel + 4,
};
inline constexpr std::size_t shades = 4;

struct Slice {
    std::int64_t start = 0;
    std::int64_t end = 0;
    Id id = 0; ///< A call for Style::Call, else an event.
    Style style = Style::Call;
    std::uint8_t depth = 0;
};

/// Slices in order of time that do not overlap, or a choice of them.
class Lane {
public:
    explicit Lane(std::span<const Slice> slices, const std::vector<std::uint32_t>* chosen = nullptr)
        : slices_(slices), chosen_(chosen) {}

    std::size_t size() const { return chosen_ ? chosen_->size() : slices_.size(); }
    const Slice& operator[](std::size_t index) const { return slices_[chosen_ ? (*chosen_)[index] : index]; }

    /// The first slice that ends at or after `time`; size() if there is none.
    std::size_t firstReaching(double time) const {
        return bisect(0, size(), [&](const Slice& slice) { return static_cast<double>(slice.end) < time; });
    }

    /// Calls `visit(first, last)` for what shows in [from, to]: once for each slice of at least `grain`
    /// nanoseconds, and once for all shorter ones that start within one grain. So the cost follows the
    /// number of grains, and the number of slices only by its logarithm.
    template <class Visit>
    void forEachBlock(double from, double to, double grain, Visit visit) const {
        const auto isWide = [&](const Slice& slice) {
            return static_cast<double>(slice.end - slice.start) >= grain;
        };
        std::size_t stride = 1;
        for (std::size_t first = firstReaching(from);
             first < size() && static_cast<double>((*this)[first].start) <= to;) {
            std::size_t next = first + 1;
            if (!isWide((*this)[first])) {
                // Grains are fixed in time, so that blocks do not shimmer while panning.
                const double limit =
                    (std::floor(static_cast<double>((*this)[first].start) / grain) + 1) * grain;
                next = gallop(next, stride,
                              [&](const Slice& slice) { return static_cast<double>(slice.start) < limit; });
                if (next - 1 > first && isWide((*this)[next - 1]))
                    --next;
                stride = next - first;
            }
            visit((*this)[first], (*this)[next - 1]);
            first = next;
        }
    }

private:
    template <class Before>
    std::size_t bisect(std::size_t low, std::size_t high, Before before) const {
        while (low < high) {
            const std::size_t middle = low + (high - low) / 2;
            if (before((*this)[middle]))
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    /// Searches outwards from `low + guess`. Neighbouring grains hold about as many slices, and each
    /// probe of a long lane is a cache miss.
    template <class Before>
    std::size_t gallop(std::size_t low, std::size_t guess, Before before) const {
        std::size_t high = size();
        std::size_t probe = low + guess - 1;
        for (std::size_t step = 1; probe >= low && probe < high; step *= 4) {
            if (before((*this)[probe])) {
                low = probe + 1;
                probe += step;
            } else {
                high = probe;
                probe = probe >= step ? probe - step : high;
            }
        }
        return bisect(low, high, before);
    }

    std::span<const Slice> slices_;
    const std::vector<std::uint32_t>* chosen_;
};

} // namespace fusescope::timeline
