#pragma once

#include "core/layout/outline.h"

namespace fusescope::layout {

/// Nests the shown nodes in modules, blocks, guarded units and sections. The root comes first.
std::vector<Item> fold(const ir::Graph& graph, const Wiring& wiring, bool showPlumbing);

} // namespace fusescope::layout
