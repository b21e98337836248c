#pragma once

#include "core/layout/canvas.h"
#include "core/layout/marks.h"
#include "core/layout/scene.h"

namespace fusescope::layout {

/// What of a scene is seen, and how large.
struct View {
    Rect area;
    double zoom = 1;
};

/// Draws what overlaps the view, and leaves out what would be too small to make out. Its cost follows what
/// is on screen and not the size of the scene.
void draw(const Scene& scene, const Marks& marks, const Palette& palette, const View& view, Canvas& canvas);

/// The colours of a closed box, before any marks.
Look lookOf(const Outline& outline, ItemId item, const Palette& palette);
Color colorOf(ir::Change change, const Palette& palette);
Look badgeLook(ir::Change change, const Palette& palette);
/// "+", "−", "~" or "↕".
std::string_view symbolOf(ir::Change change);

} // namespace fusescope::layout
