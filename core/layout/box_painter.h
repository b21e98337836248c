#pragma once

#include "core/layout/draw.h"

namespace fusescope::layout {

/// Below this zoom, shapes are blocks and there is no text.
inline constexpr double legibleZoom = 0.36;

/// Draws single boxes, open or closed, with their marks.
class BoxPainter {
public:
    BoxPainter(const Scene& scene, const Marks& marks, const Palette& palette, const View& view,
               Canvas& canvas)
        : scene_(scene), outline_(scene.outline()), marks_(marks), palette_(palette), view_(view),
          canvas_(canvas) {}

    /// What is drawn from now on lies on this colour, and fades into it when idle.
    void setGround(Color ground, bool idle);
    Color faded(Color color) const;

    void closed(const Box& box, const Rect& rect);
    /// Returns the colour that it filled the frame with.
    Color frame(const Box& box, const Rect& rect);
    /// Goes over the lines that enter the frame.
    void header(const Box& box, const Rect& rect, Color fill);
    /// A word on a line.
    void label(Point centre, std::string_view text, Font font, Color color);

private:
    bool legible() const { return view_.zoom >= legibleZoom; }
    Look markedLook(ItemId item) const;
    void body(Shape shape, const Rect& rect, Color fill, Stroke stroke);
    void halo(ItemId item, Shape shape, const Rect& rect);
    void captionLine(const Caption& caption, Point start, Font font, Color color);
    double captionWidth(const Caption& caption, Font font);
    void closedText(const Box& box, const Rect& rect, const Look& look);
    void badge(Point anchor, bool growsLeft, std::string_view text, const Look& look);
    void badges(const Box& box, const Rect& rect);
    void tags(const Box& box, const Rect& rect);

    const Scene& scene_;
    const Outline& outline_;
    const Marks& marks_;
    const Palette& palette_;
    const View& view_;
    Canvas& canvas_;
    Color ground_ = 0;
    bool idle_ = false;
};

} // namespace fusescope::layout
