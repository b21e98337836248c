#pragma once

#include "core/analysis/facts/breakdown.h"
#include "core/analysis/facts/op_costs.h"

namespace fusescope::analysis {

/// Sentences on a trace's prefill and decode steps, its utilization and its costliest op.
std::vector<std::string> summarizeTrace(const run::Run& run, const Breakdown& breakdown, bool hasFindings);
/// Over all of a trace, from its first work to its last.
std::optional<double> utilizationOf(const OpCosts& costs, const Breakdown& breakdown);
/// Sentences on what a trace lacks, with the profiler's option that gives each.
std::vector<std::string> whatTraceLacks(const run::Run& run);

} // namespace fusescope::analysis
