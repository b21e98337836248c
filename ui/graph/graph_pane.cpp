#include "ui/graph/graph_pane.h"

#include "ui/graph/anchor.h"
#include "ui/graph/graph_actions.h"
#include "ui/graph/graph_bar.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/minimap.h"
#include "ui/graph/painter_canvas.h"

#include <QKeyEvent>
#include <QMenu>
#include <QScopedValueRollback>
#include <QVBoxLayout>

namespace fusescope::ui {

using layout::ItemId;
using layout::ItemKind;
using layout::noItem;

GraphPane::GraphPane(Selection& selection, QWidget* parent)
    : QWidget(parent), selection_(selection), view_(new GraphView(this)), minimap_(new Minimap(*view_)),
      bar_(new GraphBar(*view_, this)), actions_(new GraphActions(*this)) {
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->setSpacing(0);
    auto* row = new QHBoxLayout;
    row->addWidget(view_, 1);
    row->addWidget(minimap_);
    column->addLayout(row, 1);
    column->addWidget(bar_);
    setFocusProxy(view_);
    setMinimumSize(200, 120);

    connect(&selection, &Selection::documentChanged, this, &GraphPane::reset);
    connect(&selection, &Selection::changed, this, &GraphPane::followSelection);
    connect(&job_, &LayoutJob::finished, this, &GraphPane::receive);
    connect(bar_, &GraphBar::cancelled, this, &GraphPane::cancel);
    connect(view_, &GraphView::clicked, this, &GraphPane::choose);
    connect(view_, &GraphView::toggled, this, &GraphPane::toggle);
    connect(view_, &GraphView::steered, this, [this](QPointF pixels, double factor, QPointF about) {
        if (partner_ && settings_->linked)
            partner_->view_->moveBy(pixels, factor, about);
    });
    reset();
}

void GraphPane::pair(GraphPane& first, GraphPane& second) {
    first.partner_ = &second;
    second.partner_ = &first;
    second.settings_ = first.settings_;
    first.requestBoth();
}

void GraphPane::reset() {
    noted_.clear();
    pass_ = comparedPass_ = revealNode_ = revealModule_ = 0;
    *settings_ = {
        .fold = {settings_->fold.showPlumbing}, .minimap = settings_->minimap, .linked = settings_->linked};
    request();
}

void GraphPane::showPass(ir::PassId pass) {
    if (std::exchange(pass_, pass) != pass)
        request();
}

void GraphPane::compareWith(ir::PassId other) {
    if (std::exchange(comparedPass_, other) != other)
        request();
}

void GraphPane::revealModule(ir::ModuleId module) {
    const ItemId selected = view_->picture().marks.selected;
    if (selected > 0 && view_->scene()->outline()[selected].kind == ItemKind::Module &&
        view_->scene()->outline()[selected].module == module)
        return view_->showItem(selected);
    revealModule_ = module;
    revealNode_ = 0;
    request();
}

void GraphPane::markNotes(std::vector<ir::NodeId> nodes) {
    if (std::exchange(noted_, std::move(nodes)) != noted_)
        request();
}

void GraphPane::request() {
    const DocumentPtr& document = selection_.document();
    if (document && document->program().passes.has(pass_)) {
        const bool reusable = view_->scene() && view_->picture().document == document;
        job_.start({document, pass_, comparedPass_, settings_->fold, settings_->open, settings_->openChosen,
                    settings_->metric, selection_.call(), revealNode_, revealModule_,
                    reusable ? view_->scene()->sharedOutline() : nullptr, noted_});
    } else {
        job_.cancel();
        cursor_ = toggled_ = noItem;
        view_->setPicture({.error = document ? tr("There is no graph to show.") : QString()});
    }
    minimap_->setWanted(settings_->minimap);
    bar_->setBusy(isBusy());
    actions_->update();
}

void GraphPane::requestBoth() {
    request();
    if (partner_)
        partner_->request();
}

void GraphPane::cancel() {
    job_.cancel();
    receive({.error = tr("Layout was cancelled. Choose a pass, or close some containers, to try again.")});
}

void GraphPane::receive(const GraphPicture& picture) {
    const ir::NodeId selected = selection_.node();
    const bool fromStart = std::exchange(restart_, false) ||
                           (view_->isAtStart() && selectionInSight(*view_, selected) == noItem);
    std::optional<Camera> camera = fromStart ? std::nullopt : anchoredCamera(*view_, picture, selected);
    // The corner with the chevron stays under the pointer.
    if (const ItemId toggled = matchItem(view_->picture(), toggled_, picture); toggled != noItem) {
        camera = view_->camera();
        camera->pin(toQt(picture.scene->rectOf(toggled).origin()), view_->rectOf(toggled_).topLeft());
        const double down = camera->offset.y();
        camera->bringIntoView(toQt(picture.scene->rectOf(toggled)), view_->room());
        camera->offset.setY(down);
    }
    cursor_ = revealModule_ != 0 ? picture.revealed : matchItem(view_->picture(), cursor_, picture);
    toggled_ = noItem;
    revealNode_ = revealModule_ = 0;

    view_->setPicture(picture);
    if (camera)
        view_->setCamera(*camera);
    else
        view_->showStart();
    if (picture.revealed != noItem)
        view_->showItem(picture.revealed);
    if (picture.scene && !std::exchange(settings_->openChosen, true))
        settings_->open = picture.open;
    for (const layout::ItemKey key : picture.opened)
        settings_->open.chosen[key] = true;
    if (partner_ && !picture.opened.empty())
        partner_->request();
    bar_->setBusy(false);
    highlight();
    emit settled();
}

ItemId GraphPane::selectedItem() const {
    if (!view_->scene())
        return noItem;
    const ItemId item = cursor_ != noItem ? cursor_ : view_->scene()->outline().itemOf(selection_.node());
    return item == noItem ? noItem : view_->scene()->visibleItem(item);
}

void GraphPane::highlight() {
    if (view_->scene())
        view_->setHighlight(selectedItem(),
                            layout::markHolders(view_->scene()->outline(), selection_.related()));
    actions_->update();
}

void GraphPane::followSelection(Selection::Changes what) {
    const bool elsewhere = what.testAnyFlags(Selection::Node | Selection::Event) && !choosing_;
    if (elsewhere)
        cursor_ = noItem;
    if (what.testFlag(Selection::Call))
        request();
    if (elsewhere && selection_.node() != 0) {
        if (what.testFlag(Selection::Plan))
            revealNode_ = selection_.node(); // The plan's passes are about to be shown.
        reveal(selection_.node());
    }
    highlight();
}

void GraphPane::reveal(ir::NodeId node) {
    if (view_->scene() && !isBusy() && revealNode_ == 0) {
        const ItemId item = itemFor(*selection_.document(), view_->scene()->outline(), node);
        if (item == noItem)
            return;
        if (view_->scene()->visibleItem(item) == item)
            return view_->showItem(item);
    }
    revealNode_ = node;
    revealModule_ = 0;
    request();
}

void GraphPane::choose(ItemId item) {
    const std::shared_ptr<const layout::Outline> outline = view_->scene()->sharedOutline();
    const ir::NodeId node = outline->nodeOf(item);
    // A node's own item needs no cursor, and without one it follows the node from pass to pass.
    cursor_ = item > 0 && outline->itemOf(node) != item ? item : noItem;
    {
        const QScopedValueRollback choosing(choosing_, true);
        selection_.selectNode(node);
    }
    highlight();
    if ((*outline)[item].kind == ItemKind::Module)
        emit moduleClicked((*outline)[item].module);
}

void GraphPane::toggle(ItemId item) {
    if (item <= 0 || !view_->scene()->outline().canClose(item))
        return;
    settings_->open.chosen[view_->scene()->outline()[item].key] = !view_->scene()->isOpen(item);
    toggled_ = item;
    requestBoth();
}

QRect GraphPane::nodeRect(ir::NodeId node) const {
    const ItemId item = view_->scene() ? view_->scene()->outline().itemOf(node) : noItem;
    return item == noItem ? QRect() : view_->rectOf(item).toRect().translated(view_->pos());
}

void GraphPane::stepCursor(int direction) {
    const layout::Scene& scene = *view_->scene();
    const layout::Outline& outline = scene.outline();
    ItemId item = selectedItem();
    if (item == noItem) {
        const auto inSight = scene.itemsIn(toScene(view_->camera().toScene(view_->room())), 1);
        item = inSight.empty() ? 1 : inSight.front();
    } else {
        do
            item = direction < 0        ? scene.visibleItem(item - 1)
                   : scene.isOpen(item) ? item + 1
                                        : outline[item].end;
        while (item > 0 && item < outline.size() && scene.isOpen(item) && !outline.canClose(item));
    }
    if (item > 0 && item < outline.size()) {
        view_->showItem(item);
        choose(item);
    }
}

void GraphPane::keyPressEvent(QKeyEvent* event) {
    constexpr double stride = 80;
    const int key = event->key();
    const int down = key == Qt::Key_Down || key == Qt::Key_PageDown ? 1
                     : key == Qt::Key_Up || key == Qt::Key_PageUp   ? -1
                                                                    : 0;
    const int right = key == Qt::Key_Right ? 1 : key == Qt::Key_Left ? -1 : 0;
    ItemId item = selectedItem();
    if (!view_->scene() || (down == 0 && right == 0) ||
        event->modifiers().testAnyFlags(Qt::AltModifier | Qt::ControlModifier)) {
        QWidget::keyPressEvent(event);
    } else if (key == Qt::Key_PageDown || key == Qt::Key_PageUp) {
        view_->steer({0, -down * view_->height() * 0.85}, 1, {});
    } else if (event->modifiers().testFlag(Qt::ShiftModifier)) {
        view_->steer(QPointF(right, down) * -stride, 1, {});
    } else if (down != 0 || item == noItem) {
        stepCursor(down);
    } else if (view_->scene()->isOpen(item) == (right < 0)) {
        toggle(item);
    } else if (right < 0) {
        do
            item = view_->scene()->outline()[item].parent;
        while (item > 0 && !view_->scene()->outline().canClose(item));
        if (item > 0) {
            view_->showItem(item);
            choose(item);
        }
    }
}

void GraphPane::contextMenuEvent(QContextMenuEvent* event) {
    QMenu::exec(actions(), event->globalPos(), nullptr, this);
}

} // namespace fusescope::ui
