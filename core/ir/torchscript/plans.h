#pragma once

#include "core/ir/torchscript/histories.h"
#include "core/ir/torchscript/parser.h"

namespace fusescope::ir::text {

/// Makes a plan of each history, under the node of an earlier plan whose graph it starts from.
void addPlans(const std::vector<History>& histories, ParsedText& result);

} // namespace fusescope::ir::text
