#include "ui/graph/anchor.h"

#include "ui/graph/graph_view.h"
#include "ui/graph/painter_canvas.h"

namespace fusescope::ui {
namespace {

using layout::ItemId;
using layout::noItem;

std::vector<ItemId> candidates(const GraphView& view) {
    constexpr std::size_t most = 400;
    std::vector<ItemId> items =
        view.scene()->itemsIn(toScene(view.camera().toScene(QRectF(view.rect()))), most);
    const auto distance = [&](ItemId item) {
        return (view.rectOf(item).center() - view.room().center()).manhattanLength();
    };
    std::sort(items.begin(), items.end(), [&](ItemId a, ItemId b) { return distance(a) < distance(b); });
    if (const ItemId selected = view.picture().marks.selected;
        selected > 0 && view.rectOf(selected).intersects(view.rect()))
        items.insert(items.begin(), selected);
    return items;
}

} // namespace

ItemId matchItem(const GraphPicture& from, ItemId item, const GraphPicture& to) {
    if (item <= 0 || !from.scene || !to.scene || from.document != to.document)
        return noItem;
    const layout::Outline& old = from.scene->outline();
    const layout::Outline& now = to.scene->outline();
    if (&old == &now)
        return item;
    if (old[item].kind != layout::ItemKind::Op)
        for (ItemId other = 1; other < now.size(); ++other)
            if (now[other].key == old[item].key && now[other].kind == old[item].kind)
                return other;
    for (ItemId inner = item; inner < old[item].end; ++inner)
        if (const ItemId other = itemFor(*to.document, now, old.nodeOf(inner)); other != noItem)
            return other;
    return noItem;
}

std::optional<Camera> anchoredCamera(const GraphView& view, const GraphPicture& next) {
    if (!view.scene() || !next.scene)
        return std::nullopt;
    for (const ItemId item : candidates(view)) {
        const ItemId match = matchItem(view.picture(), item, next);
        if (match == noItem)
            continue;
        const QRectF was = view.rectOf(item);
        const layout::Rect now = next.scene->rectOf(match);
        Camera camera = view.camera();
        camera.pin({now.center().x, now.y}, {was.center().x(), was.top()});
        return camera;
    }
    return std::nullopt;
}

} // namespace fusescope::ui
