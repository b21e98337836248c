#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusescope::timeline {

/// Every digit that is not a trailing zero: "1.204518 ms".
std::string exactDuration(std::int64_t nanoseconds);

struct Ticks {
    std::int64_t origin = 0; ///< 0, or a round time before the view, which the ticks' labels add to.
    std::vector<std::int64_t> times;
};

/// Maps the visible time onto a row of pixels, and keeps it near the trace.
class TimeAxis {
public:
    void setBounds(std::int64_t start, std::int64_t end);
    /// Keeps the visible time.
    void setPixels(int left, int width);

    double from() const { return from_; }
    double to() const { return from_ + span_; }
    double span() const { return span_; }
    int left() const { return left_; }
    int width() const { return width_; }
    double nsPerPixel() const { return span_ / width_; }
    double timeAt(double x) const { return from_ + (x - left_) * nsPerPixel(); }
    double xOf(std::int64_t time) const { return left_ + (static_cast<double>(time) - from_) / nsPerPixel(); }
    bool shows(std::int64_t start, std::int64_t end) const;

    void show(double from, double span);
    /// With a margin at each side.
    void fit(std::int64_t start, std::int64_t end);
    /// A factor above 1 zooms in. The time at `x` stays there.
    void zoom(double factor, double x);
    void pan(double pixels) { show(from_ + pixels * nsPerPixel(), span_); }

    /// At whole nanoseconds, at least `spacing` pixels apart.
    Ticks ticks(int spacing) const;

private:
    double limited(double span) const;

    double first_ = 0;
    double last_ = 1;
    double from_ = 0;
    double span_ = 1;
    int left_ = 0;
    int width_ = 1;
};

} // namespace fusescope::timeline
