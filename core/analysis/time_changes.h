#pragma once

#include "core/analysis/session_diff.h"
#include "core/analysis/sums/scope.h"

/// The part of diffRuns() that finds where time moved, and how it tells two runs' nodes to be the same.
namespace fusescope::analysis {

/// Fills in the nodes, ops and kernels of a diff that already says whether it has graphs and GPU times.
void diffTimeSpent(const run::Run& a, const run::Run& b, SessionDiff& diff);

/// By its module and the text of its line, since an edit above it changes the number.
std::string identityOf(const ir::Program& program, ir::NodeId node);
/// "encoder.0 model.py:14"
std::string placeOf(const ir::Program& program, ir::NodeId node);
} // namespace fusescope::analysis
