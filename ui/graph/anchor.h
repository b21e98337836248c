#pragma once

#include "ui/graph/camera.h"
#include "ui/graph/layout_job.h"

#include <optional>

namespace fusescope::ui {

class GraphView;

/// The item of another picture that stands for one of this picture's. noItem when there is none.
layout::ItemId matchItem(const GraphPicture& from, layout::ItemId item, const GraphPicture& to);

/// What the view shows for the selected node, or else its selected item. noItem unless that is in sight.
layout::ItemId selectionInSight(const GraphView& view, ir::NodeId selected);

/// A camera for `next` at the view's zoom, under which something stays where the view shows it now: the
/// selection if that is in sight, else whatever is nearest the middle. Empty when nothing matches.
std::optional<Camera> anchoredCamera(const GraphView& view, const GraphPicture& next, ir::NodeId selected);

} // namespace fusescope::ui
