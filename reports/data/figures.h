#pragma once

#include "core/analysis/facts/warm_up.h"
#include "core/analysis/overview.h"

#include <nlohmann/json.hpp>

namespace fusescope::reports {

/// The parts of the JSON report that say where time went: see docs/commands.md.
using Json = nlohmann::ordered_json;

inline Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}
inline Json idOrNull(Id id) {
    return id == 0 ? Json() : Json(id);
}
/// What braces make, several times as fast. The keys must differ.
Json objectOf(std::initializer_list<std::pair<const char*, Json>> entries);

Json figuresOf(const analysis::WarmUp& warmUp);
using RowSink = std::function<void(Json)>;
/// One at a time, since a long run has very many.
void forEachStep(const analysis::Overview& overview, const RowSink& sink);
Json findingsOf(const analysis::Overview& overview);
/// Over the overview's scope, as the text report's tables are.
Json timesOf(const analysis::Overview& overview, analysis::Subject subject);
Json nodeCostsOf(const analysis::Overview& overview);
Json modulesOf(const analysis::Overview& overview);
Json devicesOf(const analysis::Overview& overview, const analysis::GpuSummary& gpu);
/// In preview they have no times, and where it ran on the CPU they are only the generated ones.
Json kernelsOf(const run::Run& run);
Json rooflineOf(const run::Run& run);

} // namespace fusescope::reports
