#pragma once

#include "core/run/trace.h"

/// What lies in which step, which follows from the times.
namespace fusescope::run {

/// On the host. 0 between steps.
StepId stepAt(const Trace& trace, std::int64_t time);
/// The first and the last that began in it. With none, the last comes before the first.
std::pair<CallId, CallId> callsOfStep(const Trace& trace, StepId step);
/// The GPU's work is in the step that launched it.
StepId stepOf(const Trace& trace, Event event);

} // namespace fusescope::run
