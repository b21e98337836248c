#pragma once

#include "ui/graph/layout_job.h"

namespace fusescope::ui {

/// All there is to say about a box, as plain text: its IR, the plumbing folded into it, and its marks.
QString describeItem(const GraphPicture& picture, layout::ItemId item);

} // namespace fusescope::ui
