#pragma once

#include "ui/graph/camera.h"
#include "ui/graph/layout_job.h"

#include <optional>

namespace fusescope::ui {

class GraphView;

/// The item of another picture that stands for one of this picture's. noItem when there is none.
layout::ItemId matchItem(const GraphPicture& from, layout::ItemId item, const GraphPicture& to);

/// A camera for `next` at the view's zoom, under which something stays where the view shows it now: the
/// selected item if that is in sight, else whatever is nearest the middle. Empty when nothing matches.
std::optional<Camera> anchoredCamera(const GraphView& view, const GraphPicture& next);

} // namespace fusescope::ui
