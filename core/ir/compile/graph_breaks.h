#pragma once

#include "core/ir/compile/causes.h"

/// What Dynamo says of a graph break, and what that means.
namespace fusescope::ir {

/// With no name, and words that say nothing more than that, for a kind that only Dynamo's own words explain.
Cause causeOf(const GraphBreak& broken);

/// Sets the kind, the detail and whether the rest is skipped, from the text after a log's "Graph Break
/// Reason:".
void readBreakReason(std::string_view text, GraphBreak& broken);

/// Dynamo's explanation, on one line.
std::string explanationOf(const GraphBreak& broken);
/// Those of Dynamo's hints that a user can act on.
std::vector<std::string> hintsOf(const GraphBreak& broken);
/// What `--set` takes for the setting that would remove it, or nothing.
std::string configFor(const Program& program, const GraphBreak& broken);

/// Fills in the plan that goes on after each break, and moves a backend's failure to the op that failed.
void placeBreaks(Program& program);

} // namespace fusescope::ir
