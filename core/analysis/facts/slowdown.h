#pragma once

#include <vector>

/// How many times as long B's calls take as A's, and how sure that is. Both sides need at least one time.
///
/// `rivals` is the number of such questions that are asked of the same two runs. The intervals widen with it,
/// so that the chance of one wrong answer among them stays that of a single question.
namespace fusescope::analysis {

struct Slowdown {
    double factor = 1;
    double low = 1;
    double high = 1;
};

/// Of the usual call: the median of the ratios between all pairs of calls, with Mann and Whitney's 96%
/// interval. It assumes nothing of the noise, and a slow call moves it by one rank only. With up to four
/// calls a side, the interval spans all the ratios.
Slowdown usualSlowdown(std::vector<double> a, std::vector<double> b, int rivals = 1);

/// Of all calls together, which also sees a few that became much slower: the ratio of the means without each
/// side's slowest call, with a 99% interval.
Slowdown totalSlowdown(std::vector<double> a, std::vector<double> b, int rivals = 1);

} // namespace fusescope::analysis
