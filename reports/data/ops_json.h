#pragma once

#include "reports/data/figures.h"

namespace fusescope::reports {

void forEachOp(const run::Run& run, const RowSink& sink);
Json utilizationOf(const analysis::Overview& overview);
Json criticalPathOf(const analysis::Overview& overview);

} // namespace fusescope::reports
