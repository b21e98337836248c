#pragma once

#include "core/profiler/run.h"

namespace fusescope::analysis {

/// "CPU times (preview)": where a run's times were measured.
std::string timesLabel(const profiler::Run& run);
/// The same in a few sentences, with what follows from it.
std::string timesExplanation(const profiler::Run& run);

} // namespace fusescope::analysis
