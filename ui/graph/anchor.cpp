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

ItemId selectionInSight(const GraphView& view, ir::NodeId selected) {
    if (!view.scene())
        return noItem;
    ItemId item = view.picture().marks.selected;
    if (item == noItem)
        item = itemFor(*view.picture().document, view.scene()->outline(), selected);
    return item > 0 && view.rectOf(item).intersects(view.rect()) ? item : noItem;
}

std::optional<Camera> anchoredCamera(const GraphView& view, const GraphPicture& next, ir::NodeId selected) {
    if (!view.scene() || !next.scene || view.picture().document != next.document)
        return std::nullopt;
    const auto pinned = [&](ItemId item, ItemId match) {
        const QRectF was = view.rectOf(item);
        const layout::Rect now = next.scene->rectOf(match);
        Camera camera = view.camera();
        camera.pin({now.center().x, now.y}, {was.center().x(), was.top()});
        return camera;
    };
    if (const ItemId item = selectionInSight(view, selected); item != noItem) {
        // The box in sight may only stand for the node, as a call does for all that was inlined from it.
        const ItemId match = selected != 0 ? itemFor(*next.document, next.scene->outline(), selected)
                                           : matchItem(view.picture(), item, next);
        if (match != noItem)
            return pinned(item, match);
    }
    for (const ItemId item : candidates(view))
        if (const ItemId match = matchItem(view.picture(), item, next); match != noItem)
            return pinned(item, match);
    return std::nullopt;
}

} // namespace fusescope::ui
