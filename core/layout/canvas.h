#pragma once

#include "core/layout/captions.h"
#include "core/layout/geometry.h"

namespace fusescope::layout {

/// 0xRRGGBB.
using Color = std::uint32_t;
inline constexpr Color noColor = 0xff000000;

/// `over` laid on `under` with the given opacity.
constexpr Color mixColors(Color under, Color over, double opacity) {
    Color mixed = 0;
    for (const int shift : {0, 8, 16})
        mixed |=
            static_cast<Color>((under >> shift & 0xff) * (1 - opacity) + (over >> shift & 0xff) * opacity)
            << shift;
    return mixed;
}

struct Look {
    Color fill = noColor;
    Color stroke = noColor;
    Color text = noColor;
};

/// The defaults are for paper.
struct Palette {
    Color canvas = 0xffffff;
    Color base = 0xffffff;
    Color raised = 0xeaedf2;
    Color border = 0xd8dce4;
    Color edge = 0x8d96a6;
    Color text = 0x1c222e;
    Color muted = 0x626c7e;
    Color accent = 0x2563eb;
    Color related = 0xdde8fe;
    Color added = 0x15803d;
    Color removed = 0xd02f3a;
    Color changed = 0xa86200;
    Look op{0xf6f7f8, 0x7c879b, 0x1c222e};
    Look guard{0xf8edd9, 0xd08700, 0x885f12};
    Look fallback{0xfae4e7, 0xdc4a5e, 0x8f3a4b};
    Look group{0xdbf0ea, 0x0f9d76, 0x146c59};
    Look profile{0xeee7fe, 0x8b5cf6, 0x5f45a6};
    Look graphBreak{0xf6e2f0, 0xc2409b, 0x80346f};
    std::vector<Color> heat{0xffffff}; ///< Even steps from no cost to the most.
};

enum class Shape {
    Block, ///< A plain rectangle, for what is too small to have a shape.
    Box,
    Pill,
    Guard,
    Fallback,
    Group,
    Break,
    PointsDown,
    PointsRight,
};

struct Stroke {
    Color color = noColor;
    double width = 1; ///< 0 is the thinnest line that the device can draw.
    bool dashed = false;
};

struct TextStyle {
    Font font = Font::Title;
    Color color = 0;
    double scale = 1;
};

/// Something to draw a scene on, in the scene's coordinates.
class Canvas {
public:
    virtual ~Canvas() = default;

    virtual void shape(Shape shape, const Rect& rect, Color fill, const Stroke& stroke) = 0;
    /// Through the points of a route: see Arrangement.
    virtual void line(std::span<const Point> points, const Stroke& stroke) = 0;
    /// `start` is at the text's left end, half-way up.
    virtual void text(Point start, std::string_view text, const TextStyle& style) = 0;
    virtual double measure(std::string_view text, Font font) = 0;
};

} // namespace fusescope::layout
