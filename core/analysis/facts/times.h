#pragma once

#include "core/run/run.h"

namespace fusescope::analysis {

/// "CPU times": where a run's times were measured.
std::string timesLabel(const run::Run& run);
/// The same in a few sentences, with what follows from it.
std::string timesExplanation(const run::Run& run);

} // namespace fusescope::analysis
