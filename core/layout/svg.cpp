#include "core/layout/export.h"

#include "core/support/unicode.h"

#include <array>
#include <charconv>
#include <cmath>

namespace fusescope::layout {
namespace {

/// To a tenth of a pixel, whatever the locale.
std::string number(double value) {
    std::array<char, 32> digits{};
    const auto written =
        std::to_chars(digits.begin(), digits.end(), std::round(value * 10) / 10, std::chars_format::fixed);
    return {digits.data(), written.ptr};
}

std::string pair(Point point) {
    return number(point.x) + "," + number(point.y);
}

std::vector<Point> corners(Shape shape, const Rect& box) {
    const double left = box.x;
    const double top = box.y;
    const double right = box.right();
    const double bottom = box.bottom();
    const Point middle = box.center();
    const double slant = std::min(box.height * 0.36, 10.0);
    const double cut = std::min(box.height * 0.28, 7.0);
    switch (shape) {
    case Shape::Guard:
        return {{left, middle.y},  {left + slant, top},     {right - slant, top},
                {right, middle.y}, {right - slant, bottom}, {left + slant, bottom}};
    case Shape::Fallback:
        return {{left + slant, top}, {right, top}, {right - slant, bottom}, {left, bottom}};
    case Shape::Group:
        return {{left + cut, top},     {right, top},   {right, bottom - cut},
                {right - cut, bottom}, {left, bottom}, {left, top + cut}};
    case Shape::Break:
        return {{left, top},     {right, top},   {right - slant, middle.y},
                {right, bottom}, {left, bottom}, {left + slant, middle.y}};
    case Shape::PointsDown:
        return {{left, top}, {right, top}, {middle.x, bottom}};
    case Shape::PointsRight:
        return {{left, top}, {right, middle.y}, {left, bottom}};
    default:
        return {};
    }
}

class SvgCanvas : public Canvas {
public:
    explicit SvgCanvas(std::ostream& out) : out_(out) {}

    void shape(Shape shape, const Rect& rect, Color fill, const Stroke& stroke) override {
        if (const std::vector<Point> points = corners(shape, rect); !points.empty()) {
            out_ << "<polygon points=\"";
            for (const Point& point : points)
                out_ << pair(point) << ' ';
        } else {
            const double radius = shape == Shape::Pill ? rect.height / 2 : shape == Shape::Box ? 5 : 0;
            out_ << "<rect x=\"" << number(rect.x) << "\" y=\"" << number(rect.y) << "\" width=\""
                 << number(rect.width) << "\" height=\"" << number(rect.height) << "\" rx=\""
                 << number(radius);
        }
        finish(fill, stroke);
    }

    void line(std::span<const Point> points, const Stroke& stroke) override {
        out_ << "<path d=\"M" << pair(points.front());
        for (std::size_t at = 1; at < points.size(); ++at) {
            const Point from = points[at - 1];
            const Point to = points[at];
            const double middle = (from.y + to.y) / 2;
            if (from.x == to.x || from.y == to.y)
                out_ << 'L' << pair(to);
            else
                out_ << 'C' << pair({from.x, middle}) << ' ' << pair({to.x, middle}) << ' ' << pair(to);
        }
        finish(noColor, stroke);
    }

    void text(Point start, std::string_view text, const TextStyle& style) override {
        const double size = fontSize(style.font) * style.scale;
        out_ << "<text x=\"" << number(start.x) << "\" y=\"" << number(start.y + size * 0.36)
             << "\" font-size=\"" << number(size) << "\" fill=\"" << hexColor(style.color) << '"';
        if (style.font == Font::Code)
            out_ << R"( font-family="JetBrains Mono, monospace")";
        if (style.font == Font::Strong)
            out_ << R"( font-weight="600")";
        out_ << '>' << xmlText(text) << "</text>\n";
    }

    double measure(std::string_view text, Font font) override { return textWidth(text, font); }

private:
    void finish(Color fill, const Stroke& stroke) {
        out_ << "\" fill=\"" << hexColor(fill) << '"';
        if (stroke.color != noColor)
            out_ << " stroke=\"" << hexColor(stroke.color) << "\" stroke-width=\"" << number(stroke.width)
                 << '"' << (stroke.dashed ? R"( stroke-dasharray="4 3")" : "");
        out_ << "/>\n";
    }

    std::ostream& out_;
};

} // namespace

std::string xmlText(std::string_view text) {
    std::u32string escaped;
    for (const char32_t letter : codePointsOf(text))
        escaped += letter < ' ' || letter == 0xfffe || letter == 0xffff ? U"\uFFFD"
                   : letter == '&'                                      ? U"&amp;"
                   : letter == '<'                                      ? U"&lt;"
                   : letter == '>'                                      ? U"&gt;"
                   : letter == '"'                                      ? U"&quot;"
                                                                        : std::u32string_view(&letter, 1);
    return utf8Of(escaped);
}

std::string hexColor(Color color) {
    if (color == noColor)
        return "none";
    std::string text = "#";
    for (int shift = 20; shift >= 0; shift -= 4)
        text += "0123456789abcdef"[color >> shift & 0xf];
    return text;
}

void writeSvg(const Scene& scene, const Marks& marks, const Palette& palette, std::ostream& out) {
    const Rect page = scene.bounds().grown(8);
    out << R"(<svg xmlns="http://www.w3.org/2000/svg" font-family="Inter, Helvetica, Arial, sans-serif" width=")"
        << number(page.width) << "\" height=\"" << number(page.height) << "\" viewBox=\""
        << pair(page.origin()) << ',' << pair({page.width, page.height}) << "\">\n";
    SvgCanvas canvas(out);
    canvas.shape(Shape::Block, page, palette.canvas, {});
    draw(scene, marks, palette, {page}, canvas);
    out << "</svg>\n";
}

} // namespace fusescope::layout
