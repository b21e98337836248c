#pragma once

#include "core/ir/parser.h"
#include "core/ir/text/histories.h"

namespace fusescope::ir::text {

/// Makes a plan of each history, under the node of an earlier plan whose graph it starts from.
void addPlans(const std::vector<History>& histories, ParsedText& result);

} // namespace fusescope::ir::text
