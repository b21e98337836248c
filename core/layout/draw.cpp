#include "core/layout/draw.h"

#include "core/layout/box_painter.h"

#include <algorithm>

namespace fusescope::layout {
namespace {

/// Below these zooms there are no lines, and then no boxes the size of an op: only the frames around them.
constexpr double zoomForLines = 0.12;
constexpr double zoomForOps = 0.05;
/// Tags and badges reach this far out of their box.
constexpr double overhang = tagWidth;

class ScenePainter {
public:
    ScenePainter(const Scene& scene, const Marks& marks, const Palette& palette, const View& view,
                 Canvas& canvas)
        : scene_(scene), marks_(marks), palette_(palette), view_(view), canvas_(canvas),
          boxes_(scene, marks, palette, view, canvas) {}

    void run() {
        findLitWires(marks_.selected);
        findLitWires(marks_.hovered);
        contents(scene_.root(), {}, palette_.canvas, false);
        signposts();
    }

private:
    bool isIdle(ItemId item) const { return !marks_.idle.empty() && marks_.idle[item]; }

    void findLitWires(ItemId item) {
        if (item <= 0 || scene_.isOpen(item))
            return;
        for (const Link& link : scene_.frameOf(scene_.outline()[item].parent).links)
            if (link.from == item || link.to == item)
                lit_.push_back(link.wire);
    }

    void contents(const Frame& frame, Point origin, Color ground, bool idle) {
        const Rect near = view_.area.grown(overhang);
        if (view_.zoom >= zoomForLines)
            lines(frame, origin, ground, idle);
        for (std::size_t at = 0; at < frame.boxes.size(); ++at) {
            const Box& box = frame.boxes[at];
            const Rect rect = frame.arrangement->blocks[at].moved(origin);
            if (!rect.overlaps(near))
                continue;
            const bool boxIdle = idle || isIdle(box.item);
            boxes_.setGround(ground, boxIdle);
            if (box.frame >= 0 && (view_.zoom >= zoomForOps || holdsLargeFrames(scene_.frames()[box.frame])))
                open(box, rect, boxIdle);
            else
                boxes_.closed(box, rect);
        }
    }

    bool holdsLargeFrames(const Frame& frame) const {
        constexpr double fewPixels = 400;
        const double pixels = frame.arrangement->width * frame.arrangement->height * view_.zoom * view_.zoom;
        return pixels > fewPixels && std::any_of(frame.boxes.begin(), frame.boxes.end(),
                                                 [](const Box& box) { return box.frame >= 0; });
    }

    void open(const Box& box, const Rect& rect, bool idle) {
        const Color fill = boxes_.frame(box, rect);
        if (view_.zoom < legibleZoom && scene_.outline().canClose(box.item) &&
            scene_.outline()[box.item].ops > 0)
            signposts_.emplace_back(&box, rect);
        contents(scene_.frames()[box.frame], rect.origin(), fill, idle);
        boxes_.setGround(fill, idle);
        if (rect.y > view_.area.y - overhang)
            boxes_.header(box, rect, fill);
    }

    /// The route in the scene's coordinates, with straight runs cut short outside the view. False if unseen.
    bool place(const std::vector<Point>& route, Point origin) {
        const Rect near = view_.area.grown(200);
        points_.clear();
        bool seen = false;
        for (const Point& point : route) {
            const Point next{point.x + origin.x, std::clamp(point.y + origin.y, near.y, near.bottom())};
            if (!points_.empty()) {
                const Point last = points_.back();
                const Rect span{std::min(last.x, next.x), std::min(last.y, next.y), std::abs(last.x - next.x),
                                std::abs(last.y - next.y)};
                seen = seen || span.grown(4).overlaps(view_.area);
            }
            points_.push_back(next);
        }
        return seen;
    }

    void lines(const Frame& frame, Point origin, Color ground, bool idle) {
        for (const bool lit : {false, true}) {
            for (std::size_t at = 0; at < frame.links.size(); ++at) {
                const Link& link = frame.links[at];
                if (lit != (std::find(lit_.begin(), lit_.end(), link.wire) != lit_.end()) ||
                    !place(frame.arrangement->routes[at], origin))
                    continue;
                boxes_.setGround(ground, idle || isIdle(link.from) || isIdle(link.to));
                line(link, lit, frame.arrows[at]);
            }
        }
    }

    void line(const Link& link, bool lit, bool arrow) {
        const Look* verdict = link.kind == FlowKind::Passed   ? &palette_.group
                              : link.kind == FlowKind::Failed ? &palette_.fallback
                                                              : nullptr;
        const Color color = boxes_.faded(verdict ? verdict->stroke : lit ? palette_.accent : palette_.edge);
        if (view_.zoom < legibleZoom) {
            canvas_.line(points_, {color, 0});
            return;
        }
        const Point tip = points_.back();
        if (arrow)
            points_.back().y -= 4;
        canvas_.line(points_,
                     {color, lit ? 1.8 : 1.1, link.kind == FlowKind::Order || link.kind == FlowKind::Failed});
        if (arrow)
            canvas_.shape(Shape::PointsDown, {tip.x - 3.5, tip.y - 7, 7, 7}, color, {});
        if (verdict) {
            const Point from = points_[points_.size() - 2];
            const double share = 0.62;
            boxes_.label({from.x + (tip.x - from.x) * (share + 0.16), from.y + (tip.y - from.y) * share},
                         link.kind == FlowKind::Passed ? "passed" : "failed", Font::Detail, verdict->text);
        }
    }

    /// Far out, frames are named at a size that can be read, outermost first, wherever there is room.
    void signposts() {
        std::vector<Rect> taken;
        const double scale = 1 / view_.zoom;
        for (const auto& [box, rect] : signposts_) {
            if (rect.height * view_.zoom < 36 || rect.width * view_.zoom < 24)
                continue;
            const double width = (canvas_.measure(box->caption.title, Font::Detail) + 10) * scale;
            const Rect sign{rect.x, rect.y, width, 16 * scale};
            if (width > 2 * rect.width || !sign.overlaps(view_.area) ||
                std::any_of(taken.begin(), taken.end(),
                            [&](const Rect& other) { return other.overlaps(sign); }))
                continue;
            taken.push_back(sign);
            canvas_.shape(Shape::Block, sign, palette_.base, {palette_.border, 0});
            canvas_.text({sign.x + 5 * scale, sign.center().y}, box->caption.title,
                         {Font::Detail, palette_.text, scale});
        }
    }

    const Scene& scene_;
    const Marks& marks_;
    const Palette& palette_;
    const View& view_;
    Canvas& canvas_;
    BoxPainter boxes_;
    std::vector<Wire> lit_;
    std::vector<Point> points_;
    std::vector<std::pair<const Box*, Rect>> signposts_;
};

} // namespace

void draw(const Scene& scene, const Marks& marks, const Palette& palette, const View& view, Canvas& canvas) {
    ScenePainter(scene, marks, palette, view, canvas).run();
}

} // namespace fusescope::layout
