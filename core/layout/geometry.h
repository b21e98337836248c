#pragma once

#include <algorithm>

/// Lengths are in pixels at a zoom of 100%, with y growing downwards.
namespace fusescope::layout {

struct Point {
    double x = 0;
    double y = 0;

    Point operator+(Point other) const { return {x + other.x, y + other.y}; }
    Point operator-(Point other) const { return {x - other.x, y - other.y}; }
};

struct Rect {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    double right() const { return x + width; }
    double bottom() const { return y + height; }
    Point origin() const { return {x, y}; }
    Point center() const { return {x + width / 2, y + height / 2}; }
    Rect moved(Point by) const { return {x + by.x, y + by.y, width, height}; }
    Rect grown(double by) const { return {x - by, y - by, width + 2 * by, height + 2 * by}; }
    bool contains(Point point) const {
        return point.x >= x && point.x < right() && point.y >= y && point.y < bottom();
    }
    bool overlaps(const Rect& other) const {
        return x < other.right() && other.x < right() && y < other.bottom() && other.y < bottom();
    }
};

} // namespace fusescope::layout
