#pragma once

#include "core/run/run.h"

#include <span>

namespace fusescope::analysis {

/// "rank 3", or the run's name where it has none.
std::string rankName(const run::Run& run);
/// "rank 3", "ranks 9 and 14", "ranks 0-7, 9 and 12-15". Of very many stretches, the first few.
std::string ranksInWords(std::vector<int> ranks);
/// "the group EXPERT_PARALLEL (72)", "the default group"
std::string groupInWords(const run::ProcessGroup& group);
/// "all_reduce of f32[8,8]", "send of f32[8] to rank 1"
std::string collectiveInWords(const run::CollectiveKind& kind);
/// "train.py:14", the innermost frame of the user's own code, or nothing.
std::string userLine(const run::Run& run, ir::LocationId innermost);
/// " at train.py:14", or nothing.
std::string atLine(const run::Run& run, ir::LocationId innermost);
/// A sentence, where some of a job's recorded ranks are here and others are not.
std::string aboutAbsentRanks(std::span<const run::Run> runs);

} // namespace fusescope::analysis
