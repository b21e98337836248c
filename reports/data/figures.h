#pragma once

#include "core/analysis/facts/warm_up.h"
#include "core/analysis/overview.h"

#include <nlohmann/json.hpp>

namespace fusescope::reports {

/// The parts of the JSON report that say where time went: see docs/commands.md.
using Json = nlohmann::ordered_json;

Json figuresOf(const analysis::WarmUp& warmUp);
Json stepsOf(const analysis::Overview& overview);
Json modulesOf(const analysis::Overview& overview);
Json devicesOf(const analysis::Overview& overview, const analysis::GpuSummary& gpu);
/// In preview they have no times, and where it ran on the CPU they are only the generated ones.
Json kernelsOf(const run::Run& run);
Json ranksOf(const analysis::Collectives& collectives);
Json rooflineOf(const run::Run& run);

} // namespace fusescope::reports
