#pragma once

#include "core/run/trace.h"

/// What lies around one event, and inside it.
namespace fusescope::analysis {

/// The API call that made this kernel, copy or memset; 0 if it is not known.
run::EventId launchCall(const run::Trace& trace, const run::Event& work);
/// The kernels, copies and memsets launched inside an event, at any depth, in the order they started.
std::vector<run::EventId> workLaunchedIn(const run::Trace& trace, run::EventId outer);
/// The innermost op around an event, or its node's event where ops were not recorded; 0 for neither.
run::EventId owningOp(const run::Trace& trace, const run::Event& event);
/// The ATen op around it that the program called, or else what owningOp gives.
run::EventId outermostOp(const run::Trace& trace, const run::Event& event);

} // namespace fusescope::analysis
