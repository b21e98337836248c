#include "reports/page/pictures.h"

#ifdef FUSESCOPE_HAS_LAYOUT

#include "core/layout/export.h"
#include "core/support/embedded.h"
#include "core/support/text.h"

#include <cmath>

namespace fusescope::reports::page {
namespace {

using namespace layout;

constexpr int mostRevealedBoxes = 1000;
constexpr int mostBoxes = 2500;

/// The style sheet gives each colour twice: for the light theme, then for the dark one.
Palette paletteOf(bool dark) {
    const std::string_view style = embedded::pageStyle;
    const auto color = [dark, style](const char* name) {
        const std::string key = concat("--", name, ": #");
        const std::size_t at = dark ? style.rfind(key) : style.find(key);
        return static_cast<Color>(std::stoul(std::string(style.substr(at + key.size(), 6)), nullptr, 16));
    };
    const Color base = color("base");
    const Color text = color("text");
    const auto look = [&](const char* name) {
        const Color stroke = color(name);
        return Look{mixColors(base, stroke, dark ? 0.22 : 0.15), stroke, mixColors(stroke, text, 0.4)};
    };
    return {.canvas = color("canvas"),
            .base = base,
            .raised = color("raised"),
            .border = color("border"),
            .edge = color("edge"),
            .text = text,
            .muted = color("muted"),
            .removed = color("error"),
            .op = {mixColors(base, color("node"), dark ? 0.16 : 0.07), color("node"), text},
            .guard = look("guard"),
            .fallback = look("fallback"),
            .group = look("group"),
            .profile = look("profile"),
            .graphBreak = look("break")};
}

/// Notes the colours of a drawing, in order.
struct ColorList : Canvas {
    void shape(Shape, const Rect&, Color fill, const Stroke& stroke) override {
        colors.insert(colors.end(), {fill, stroke.color});
    }
    void line(std::span<const Point>, const Stroke& stroke) override { colors.push_back(stroke.color); }
    void text(Point, std::string_view, const TextStyle& look) override { colors.push_back(look.color); }
    double measure(std::string_view words, Font font) override { return textWidth(words, font); }

    std::vector<Color> colors;
};

std::map<std::string, std::string> darkColorsOf(const Scene& scene, const Marks& marks) {
    const auto colorsOf = [&](const Palette& palette) {
        ColorList list;
        list.colors.push_back(palette.canvas);
        draw(scene, marks, palette, {scene.bounds().grown(8)}, list);
        return list.colors;
    };
    const std::vector<Color> light = colorsOf(paletteOf(false));
    const std::vector<Color> dark = colorsOf(paletteOf(true));
    std::map<std::string, std::string> colors;
    for (std::size_t at = 0; at < std::min(light.size(), dark.size()); ++at)
        colors.emplace(hexColor(light[at]), hexColor(dark[at]));
    return colors;
}

/// The items in view, in program order.
std::vector<ItemId> visibleItems(const Outline& outline, const OpenState& open) {
    std::vector<ItemId> items;
    for (ItemId item = 1; item < outline.size();
         item = open.isOpen(outline, item) ? item + 1 : outline[item].end)
        items.push_back(item);
    return items;
}

void reveal(const Outline& outline, const ir::Lineage& lineage, std::span<const ir::NodeId> nodes,
            OpenState& open) {
    for (const ir::NodeId node : nodes) {
        OpenState wider = open;
        for (const ir::NodeId counterpart : lineage.counterparts(node, outline.graph())) {
            const ItemId item = outline.itemOf(counterpart);
            for (ItemId around = item > 0 ? outline[item].parent : 0; around > 0;
                 around = outline[around].parent)
                if (outline[around].kind != ItemKind::Group)
                    wider.chosen[outline[around].key] = true;
        }
        if (std::ssize(visibleItems(outline, wider)) > mostRevealedBoxes)
            return;
        open = std::move(wider);
    }
}

OpenState openStateFor(const Outline& outline, const ir::Lineage& lineage, const PictureRequest& request) {
    if (request.everyModule) {
        OpenState open{OpenState::everything - 1};
        for (ItemId item = 1; item < outline.size(); ++item)
            if (outline[item].kind == ItemKind::Section || outline[item].kind == ItemKind::Group)
                open.chosen[outline[item].key] = true;
        return open;
    }
    OpenState open = request.lookOf == request.graph
                         ? firstLook(outline)
                         : firstLook(Outline(outline.graph().program(), request.lookOf));
    reveal(outline, lineage, request.reveal, open);
    return open;
}

Picture::Box boxFor(const Scene& scene, ItemId item) {
    const Caption caption = captionOf(scene.outline(), item);
    const Rect rect = scene.rectOf(item);
    const auto whole = [](double length) { return static_cast<int>(std::lround(length)); };
    return {whole(rect.x),
            whole(rect.y),
            whole(rect.width),
            scene.isOpen(item) ? headerHeight : whole(rect.height),
            scene.outline().nodeOf(item),
            caption.detail.empty() ? caption.title : caption.title + " · " + caption.detail,
            caption.summary};
}

} // namespace

bool canDraw() {
    return true;
}

std::optional<Picture> drawPicture(const ir::Program& program, const ir::Lineage& lineage,
                                   const PictureRequest& request) {
    const auto outline = std::make_shared<const Outline>(program, request.graph);
    const OpenState open = openStateFor(*outline, lineage, request);
    const std::vector<ItemId> items = visibleItems(*outline, open);
    if (std::ssize(items) > mostBoxes)
        return std::nullopt;
    const auto scene = Scene::make(outline, ir::ValueTypes(program), open);

    Marks marks;
    if (const ItemId failed = outline->itemOf(request.failed); failed != noItem)
        marks.failed = scene->visibleItem(failed);
    marks.stopped = request.stopped;
    std::ostringstream svg;
    writeSvg(*scene, marks, paletteOf(false), svg);

    Picture picture{.svg = svg.str(), .darkColors = darkColorsOf(*scene, marks)};
    std::unordered_map<ItemId, int> places;
    for (const ItemId item : items) {
        if (scene->isOpen(item) && !outline->canClose(item))
            continue;
        places[item] = static_cast<int>(picture.boxes.size());
        picture.boxes.push_back(boxFor(*scene, item));
    }
    picture.boxOf = [scene, places = std::move(places)](ir::NodeId node) {
        const ItemId item = scene->outline().itemOf(node);
        if (item == noItem)
            return -1;
        // A guard's branch is a frame with no header, and its first box stands for it.
        const ItemId visible = scene->visibleItem(item);
        const auto found = places.find(places.contains(visible) ? visible : visible + 1);
        return found == places.end() ? -1 : found->second;
    };
    return picture;
}

} // namespace fusescope::reports::page

#else

namespace fusescope::reports::page {

bool canDraw() {
    return false;
}

std::optional<Picture> drawPicture(const ir::Program& /*program*/, const ir::Lineage& /*lineage*/,
                                   const PictureRequest& /*request*/) {
    return std::nullopt;
}

} // namespace fusescope::reports::page

#endif
