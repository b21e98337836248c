#pragma once

#include "core/analysis/session_diff.h"
#include "core/run/gpu_models.h"
#include "sessions/session.h"

#include <ostream>

namespace fusescope::reports {

/// One of the session's runs for scripts: see docs/commands.md. With `only`, just those keys; it throws
/// UserError for one that there is not. With `gpu`, the estimate is for that one.
void printJsonReport(const sessions::Session& session, const run::Run& run, std::ostream& out,
                     const std::vector<std::string>& only = {}, const run::GpuModel* gpu = nullptr);
void printJsonDiff(const analysis::SessionDiff& diff, const std::vector<std::string>& regressions,
                   std::ostream& out);

/// A graph as SVG, or else for Graphviz, with so many levels of modules open or as the window starts. Throws
/// UserError in a build without Graphviz.
void exportGraph(const ir::Program& program, ir::GraphId graph, std::optional<int> levels, bool plumbing,
                 bool isSvg, std::ostream& out);

/// One run in the Trace Event Format, as PyTorch's profiler writes it: Perfetto and importTraces() read it.
void exportChromeTrace(const run::Run& run, std::ostream& out);

/// One row for each event of each run, or of one run, counted from 1.
void exportCsv(const sessions::Session& session, std::ostream& out, int onlyRun = 0);

} // namespace fusescope::reports
