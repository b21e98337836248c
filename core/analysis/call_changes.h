#pragma once

#include "core/analysis/session_diff.h"

/// The part of diffRuns() that sets the two runs' times side by side, like with like.
namespace fusescope::analysis {

/// "GPU", "CPU" or "CPU (preview)"
std::string deviceKind(const run::Run& run);

/// Fills in the times, the functions and the caveats of a diff that already has its environment.
void diffCalls(const run::Run& a, const run::Run& b, int rivals, SessionDiff& diff);

} // namespace fusescope::analysis
