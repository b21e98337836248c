#pragma once

#include "core/analysis/common/finding.h"

#include <map>
#include <optional>
#include <span>

namespace fusescope::analysis {

/// Why a job hangs, from the collectives that its ranks had begun and not ended.
struct Stall {
    std::optional<Finding> finding; ///< None where it is only that the ranks differ in a collective.
    std::vector<int> missing; ///< The ranks that the others wait for, and that wait for no one themselves.
    std::map<int, std::string> places; ///< Where each rank was, as a clause.
};

/// Of a rank that waits for no other, as a clause.
std::string whereItWas(const run::Run& run);
std::optional<Stall> findStall(std::span<const run::Run> runs, bool doRanksDiffer);

} // namespace fusescope::analysis
