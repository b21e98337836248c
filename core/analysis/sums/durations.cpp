#include "core/analysis/sums/durations.h"

#include <bit>
#include <numeric>

namespace fusescope::analysis {
namespace {

constexpr int stepBits = 8;
constexpr std::size_t mostTimesBeforeCounting = 256;

/// A time's leading bits and their place, as a floating-point number has them.
std::int64_t stepOfTime(std::int64_t time) {
    const int dropped =
        std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(time))) - stepBits - 1, 0);
    return (std::int64_t{dropped} << stepBits) + (time >> dropped);
}

std::int64_t middleOfStep(std::int64_t step) {
    const std::int64_t dropped = std::max<std::int64_t>((step >> stepBits) - 1, 0);
    return ((step - (dropped << stepBits)) << dropped) + (std::int64_t{1} << dropped) / 2;
}

} // namespace

void Durations::add(std::int64_t nanoseconds) {
    const std::int64_t time = std::max<std::int64_t>(nanoseconds, 0);
    if (time < least_ && !counts_.empty())
        counts_.insert(counts_.begin(), stepOfTime(least_) - stepOfTime(time), 0);
    ++count_;
    least_ = std::min(least_, time);
    most_ = std::max(most_, time);
    times_.push_back(time);
    if (isExact_ || (counts_.empty() && times_.size() <= mostTimesBeforeCounting))
        return;
    const std::int64_t first = stepOfTime(least_);
    counts_.resize(stepOfTime(most_) - first + 1);
    for (const std::int64_t each : times_)
        ++counts_[stepOfTime(each) - first];
    times_.clear();
}

std::int64_t Durations::at(std::int64_t rank) {
    if (rank < 0)
        return 0;
    if (counts_.empty()) {
        std::ranges::nth_element(times_, times_.begin() + rank);
        return times_[rank];
    }
    std::int64_t step = 0;
    for (; rank >= counts_[step]; ++step)
        rank -= counts_[step];
    return std::clamp(middleOfStep(stepOfTime(least_) + step), least_, most_);
}

std::int64_t Durations::median(std::int64_t zeros) {
    const std::int64_t all = count_ + zeros;
    return all == 0 ? 0 : std::midpoint(at((all - 1) / 2 - zeros), at(all / 2 - zeros));
}

} // namespace fusescope::analysis
