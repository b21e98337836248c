#include "core/layout/box_painter.h"

#include <array>
#include <cmath>
#include <utility>

namespace fusescope::layout {
namespace {

constexpr double captionGap = 7;

Shape shapeOf(ItemKind kind) {
    switch (kind) {
    case ItemKind::Guard:
        return Shape::Guard;
    case ItemKind::Fallback:
        return Shape::Fallback;
    case ItemKind::Group:
        return Shape::Group;
    case ItemKind::Break:
        return Shape::Break;
    case ItemKind::Input:
    case ItemKind::Output:
    case ItemKind::Profile:
        return Shape::Pill;
    default:
        return Shape::Box;
    }
}

bool isMinor(ItemKind kind) {
    return shapeOf(kind) == Shape::Pill || kind == ItemKind::Check;
}

template <class Value>
Value markAt(const std::vector<Value>& table, ItemId item) {
    return table.empty() ? Value{} : table[item];
}

} // namespace

Look lookOf(const Outline& outline, ItemId item, const Palette& palette) {
    const Color hairline = mixColors(palette.border, palette.op.stroke, 0.55);
    switch (outline[item].kind) {
    case ItemKind::Guard:
        return palette.guard;
    case ItemKind::Fallback:
        return palette.fallback;
    case ItemKind::Profile:
        return palette.profile;
    case ItemKind::Group:
        return palette.group;
    case ItemKind::Break:
        return palette.graphBreak;
    case ItemKind::Input:
    case ItemKind::Output:
        return {mixColors(palette.base, palette.muted, 0.2), noColor, palette.text};
    case ItemKind::Check:
        return {palette.canvas, palette.border, palette.muted};
    case ItemKind::Op:
        return outline[item].ops > 0
                   ? Look{mixColors(palette.base, palette.op.fill, 0.5), hairline, palette.text}
                   : Look{palette.canvas, palette.border, palette.muted};
    default:
        return {palette.raised, hairline, palette.text};
    }
}

Color colorOf(ir::Change change, const Palette& palette) {
    return change == ir::Change::Added     ? palette.added
           : change == ir::Change::Removed ? palette.removed
           : change == ir::Change::Moved   ? palette.muted
                                           : palette.changed;
}

Look badgeLook(ir::Change change, const Palette& palette) {
    const Color color = colorOf(change, palette);
    const bool loud = change == ir::Change::Added || change == ir::Change::Removed;
    return loud ? Look{color, color, palette.base}
                : Look{palette.base, mixColors(palette.base, color, 0.6), color};
}

std::string_view symbolOf(ir::Change change) {
    return change == ir::Change::Added     ? "+"
           : change == ir::Change::Removed ? "−"
           : change == ir::Change::Moved   ? "↕"
                                           : "~";
}

void BoxPainter::setGround(Color ground, bool idle) {
    ground_ = ground;
    idle_ = idle;
}

Color BoxPainter::faded(Color color) const {
    return idle_ && color != noColor ? mixColors(ground_, color, 0.45) : color;
}

Look BoxPainter::markedLook(ItemId item) const {
    Look look = lookOf(outline_, item, palette_);
    if (const double cost = markAt(marks_.costs, item); cost > 0 && marks_.costliest > 0) {
        const double step =
            std::min(cost / marks_.costliest, 1.0) * static_cast<double>(palette_.heat.size() - 1);
        look.fill = palette_.heat[static_cast<std::size_t>(std::ceil(step))];
        look.text = palette_.text;
    } else if (markAt(marks_.related, item) && shapeOf(outline_[item].kind) == Shape::Box) {
        look.fill = palette_.related;
        look.stroke = palette_.accent;
    }
    if (item == marks_.failed)
        look.stroke = palette_.removed;
    if (item == marks_.hovered)
        look.stroke = look.stroke == noColor ? palette_.muted : mixColors(look.stroke, palette_.text, 0.5);
    return look;
}

/// A frame may be a million pixels tall, so only the part in view is handed on.
void BoxPainter::body(Shape shape, const Rect& rect, Color fill, Stroke stroke) {
    const Rect near = view_.area.grown(40 / view_.zoom);
    const Point corner{std::max(rect.x, near.x), std::max(rect.y, near.y)};
    const Rect part{corner.x, corner.y, std::min(rect.right(), near.right()) - corner.x,
                    std::min(rect.bottom(), near.bottom()) - corner.y};
    stroke.color = faded(stroke.color);
    if (!legible())
        stroke = {stroke.color, 0};
    if (part.width > 0 && part.height > 0)
        canvas_.shape(legible() ? shape : Shape::Block, part, faded(fill), stroke);
}

void BoxPainter::halo(ItemId item, Shape shape, const Rect& rect) {
    const bool selected = item == marks_.selected;
    const bool tinted = shape == Shape::Box && legible() && markAt(marks_.costs, item) <= 0;
    if (!selected && (tinted || !markAt(marks_.related, item)))
        return;
    const bool wasIdle = std::exchange(idle_, false);
    if (legible())
        body(shape, rect.grown(3), noColor,
             {selected ? palette_.accent : mixColors(ground_, palette_.accent, 0.6), selected ? 2.2 : 1.4});
    else
        body(shape, rect.grown(2 / view_.zoom), palette_.accent, {});
    idle_ = wasIdle;
}

double BoxPainter::captionWidth(const Caption& caption, Font font) {
    return canvas_.measure(caption.title, font) +
           (caption.detail.empty() ? 0 : captionGap + canvas_.measure(caption.detail, Font::Detail));
}

void BoxPainter::captionLine(const Caption& caption, Point start, Font font, Color color) {
    canvas_.text(start, caption.title, {font, faded(color)});
    if (!caption.detail.empty())
        canvas_.text(start + Point{canvas_.measure(caption.title, font) + captionGap, 0.7}, caption.detail,
                     {Font::Detail, faded(palette_.muted)});
}

void BoxPainter::closedText(const Box& box, const Rect& rect, const Look& look) {
    const Item& item = outline_[box.item];
    const Font font = isMinor(item.kind)          ? Font::Detail
                      : item.kind == ItemKind::Op ? Font::Title
                                                  : Font::Strong;
    const double chevron = outline_.canClose(box.item) ? 14 : 0;
    const bool twoLines = !box.caption.summary.empty();
    const double left =
        twoLines ? rect.x + 12 : rect.center().x - (captionWidth(box.caption, font) + chevron) / 2;
    const double middle = twoLines ? rect.y + 14.5 : rect.center().y;
    if (chevron > 0)
        canvas_.shape(Shape::PointsRight, {left + 1, middle - 4, 5.5, 8},
                      faded(mixColors(look.fill, look.text, 0.7)), {});
    captionLine(box.caption, {left + chevron, middle}, font, look.text);
    if (!twoLines)
        return;
    canvas_.text({left + chevron, middle + 16}, box.caption.summary, {Font::Detail, faded(palette_.muted)});
    if (item.groups > 0 && item.kind != ItemKind::Group) {
        const std::string count = std::to_string(item.groups);
        const double width = canvas_.measure(count, Font::Code) + 14;
        const Rect chip{rect.right() - width - 8, middle + 9, width, 14};
        canvas_.shape(Shape::Group, chip, faded(palette_.group.fill), {faded(palette_.group.stroke)});
        canvas_.text({chip.x + 7, chip.center().y}, count, {Font::Code, faded(palette_.group.text)});
    }
}

void BoxPainter::closed(const Box& box, const Rect& rect) {
    const ItemKind kind = outline_[box.item].kind;
    const Shape shape = shapeOf(kind);
    const Look look = markedLook(box.item);
    halo(box.item, shape, rect);
    if (!legible()) {
        const ir::Change change = markAt(marks_.changes.own, box.item);
        const bool plain = marks_.costs.empty() && look.stroke != noColor;
        const bool changed = change != ir::Change::None || markAt(marks_.changes.inside, box.item) > 0;
        body(shape, rect,
             changed ? colorOf(change, palette_)
             : plain ? mixColors(look.fill, look.stroke, 0.6)
                     : look.fill,
             {});
        return;
    }
    body(shape, rect, look.fill,
         {look.stroke, shape == Shape::Box && box.item != marks_.failed ? 1 : 1.3, idle_});
    closedText(box, rect, look);
    if (!box.pill.empty())
        label({rect.center().x, rect.bottom() + pillDrop + pillHeight / 2.0}, box.pill, Font::Code,
              palette_.muted);
    tags(box, rect);
    badges(box, rect);
}

Color BoxPainter::frame(const Box& box, const Rect& rect) {
    const ItemKind kind = outline_[box.item].kind;
    const Look look = lookOf(outline_, box.item, palette_);
    const bool tinted = kind == ItemKind::Group || kind == ItemKind::Fallback;
    const bool plain = kind == ItemKind::Arm || kind == ItemKind::Guarded;
    const Color fill = tinted                       ? mixColors(palette_.canvas, look.fill, 0.55)
                       : kind == ItemKind::Guarded  ? mixColors(palette_.canvas, palette_.guard.fill, 0.25)
                       : plain                      ? ground_
                       : ground_ == palette_.canvas ? mixColors(palette_.canvas, palette_.raised, 0.55)
                                                    : palette_.canvas;
    const Color stroke = tinted                       ? look.stroke
                         : kind == ItemKind::Guarded  ? mixColors(fill, palette_.guard.stroke, 0.35)
                         : box.item == marks_.hovered ? look.stroke
                                                      : mixColors(palette_.border, look.stroke, 0.3);
    const Shape shape = kind == ItemKind::Group ? Shape::Group : Shape::Box;
    if (box.item == marks_.selected)
        halo(box.item, shape, rect);
    body(shape, rect, fill, {stroke, tinted ? 1.3 : 1, kind == ItemKind::Arm});
    return faded(fill);
}

void BoxPainter::header(const Box& box, const Rect& rect, Color fill) {
    if (!legible())
        return;
    if (outline_[box.item].kind == ItemKind::Arm) {
        canvas_.text({rect.x + 8, rect.y + 11}, box.caption.title, {Font::Detail, faded(palette_.muted)});
    } else if (outline_.canClose(box.item)) {
        const Point start{scene_.headerLeft(box.item, view_.area.x) + 12, rect.y + 14.5};
        canvas_.shape(Shape::Block,
                      {start.x, rect.y + 5, captionWidth(box.caption, Font::Strong) + 18, headerHeight - 7},
                      fill, {});
        const Color color = lookOf(outline_, box.item, palette_).text;
        canvas_.shape(Shape::PointsDown, {start.x, start.y - 2.5, 8, 5.5}, faded(mixColors(fill, color, 0.7)),
                      {});
        captionLine(box.caption, start + Point{14, 0}, Font::Strong, color);
    }
    tags(box, rect);
    if (outline_[box.item].kind != ItemKind::Guarded)
        badges(box, rect);
}

void BoxPainter::label(Point centre, std::string_view text, Font font, Color color) {
    const double width = canvas_.measure(text, font);
    canvas_.shape(Shape::Block, {centre.x - width / 2 - 3, centre.y - 6.5, width + 6, 13}, ground_, {});
    canvas_.text({centre.x - width / 2, centre.y}, text, {font, faded(color)});
}

void BoxPainter::badge(Point anchor, bool growsLeft, std::string_view text, const Look& look) {
    const double inner = canvas_.measure(text, Font::Code);
    const double width = std::max(inner + 8, 14.0);
    const Rect rect{growsLeft ? anchor.x - width : anchor.x, anchor.y - 7, width, 14};
    canvas_.shape(Shape::Pill, rect, look.fill, {look.stroke});
    canvas_.text({rect.center().x - inner / 2, anchor.y}, text, {Font::Code, look.text});
}

void BoxPainter::badges(const Box& box, const Rect& rect) {
    const Point left{rect.x - 6, rect.y - 1};
    const Point right{rect.right() + 6, rect.y - 3};
    if (const ir::Change change = markAt(marks_.changes.own, box.item); change != ir::Change::None)
        badge(left, false, symbolOf(change), badgeLook(change, palette_));
    else if (const int inside = markAt(marks_.changes.inside, box.item); inside > 0 && box.frame < 0)
        badge(left, false, "~" + std::to_string(inside), badgeLook(ir::Change::Changed, palette_));

    if (markAt(marks_.noted, box.item))
        badge({rect.x + 10, rect.y - 3}, false, "note", {palette_.accent, noColor, palette_.base});

    if (box.item == marks_.failed)
        badge(right, true, marks_.stopped ? "stopped here" : "failed here",
              {palette_.removed, noColor, palette_.base});
    else if (const double cost = markAt(marks_.costs, box.item); cost > 0)
        badge(right, true, marks_.formatCost(cost), {palette_.base, palette_.border, palette_.text});
}

void BoxPainter::tags(const Box& box, const Rect& rect) {
    constexpr double reach = 14;
    const double y = rect.y + std::min<double>(rect.height, lineHeight) / 2;
    const auto tag = [&](const std::string& text, double from, bool input) {
        const std::array<Point, 2> stub{{{from, y}, {from + reach - 4, y}}};
        canvas_.line(stub, {faded(palette_.edge)});
        canvas_.shape(Shape::PointsRight, {from + reach - 6, y - 3, 6, 6}, faded(palette_.edge), {});
        badge({input ? from : from + reach, y}, input, text,
              {ground_, faded(palette_.edge), faded(palette_.muted)});
    };
    if (!box.inTag.empty())
        tag(box.inTag, rect.x - reach, true);
    if (!box.outTag.empty())
        tag(box.outTag, rect.right(), false);
}

} // namespace fusescope::layout
