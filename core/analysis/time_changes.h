#pragma once

#include "core/analysis/facts/scope.h"
#include "core/analysis/session_diff.h"

/// The part of diffRuns() that finds where time moved, and how it tells two runs' nodes to be the same.
namespace fusescope::analysis {

/// Fills in the nodes, ops and kernels of a diff that already says whether it has graphs and GPU times.
void diffTimeSpent(const run::Run& a, const run::Run& b, SessionDiff& diff);

/// By its module and the text of its line, since an edit above it changes the number.
std::string identityOf(const ir::Program& program, ir::NodeId node);
/// "encoder.0 model.py:14"
std::string placeOf(const ir::Program& program, ir::NodeId node);
/// Empty for a trace's steps, which all count as alike.
std::string inputsOf(const run::Run& run, run::CallId call);
/// Up to 15 of the steady calls, evenly spread, by their inputs. For a trace without steps, all of it.
std::map<std::string, std::vector<Scope>> sampleOfCalls(const run::Run& run);

} // namespace fusescope::analysis
