#pragma once

#include "core/analysis/overview.h"

namespace fusescope::reports {

/// Dynamo's plans as rows of a number, a title, a time and a remark, each followed by the breaks that end it.
std::vector<std::vector<std::string>> planRows(const analysis::Overview& overview);

} // namespace fusescope::reports
