#include "core/analysis/facts/estimate.h"

#include "core/support/median.h"

#include <cmath>

namespace fusescope::analysis {

Estimate estimateOf(std::vector<double> samples) {
    std::ranges::sort(samples);
    const auto size = static_cast<double>(samples.size());
    const auto rank =
        static_cast<std::size_t>(std::max(0.0, std::floor((size - 1.96 * std::sqrt(size)) / 2 - 0.5)));
    return {median(samples), samples[rank], samples[samples.size() - 1 - rank]};
}

} // namespace fusescope::analysis
