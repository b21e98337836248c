#pragma once

#include "ui/timeline/track_painter.h"

/// What is painted around and over the slices.
namespace fusescope::ui::tracks {

using namespace timeline;

void paintBackground(QPainter& painter, const Scene& scene, const Ticks& ticks, QSize size);
void paintRuler(QPainter& painter, const Scene& scene, const Ticks& ticks, int width);
/// `visibleTop` is where the row comes out from under what is above it; its title stays in sight.
void paintHeader(QPainter& painter, const Scene& scene, const TrackLayout::Row& row, int visibleTop);
void paintCounter(QPainter& painter, const Scene& scene, const TrackLayout::Row& row);
/// The measured range, the arrows, and the selected event's outline.
void paintOverlays(QPainter& painter, const Scene& scene, QSize size);

QString counterText(const Section& section, float value);

} // namespace fusescope::ui::tracks
