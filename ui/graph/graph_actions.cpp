#include "ui/graph/graph_actions.h"

#include "ui/graph/anchor.h"
#include "ui/graph/graph_bar.h"
#include "ui/graph/graph_export.h"
#include "ui/graph/graph_view.h"
#include "ui/widgets/theme.h"

#include <QAction>

namespace fusescope::ui {

using layout::OpenState;
using Reach = layout::Focus::Reach;

GraphActions::GraphActions(GraphPane& pane) : QObject(&pane), pane_(pane) {
    addCamera();
    addSeparator();
    addStructure();
    addSeparator();
    addFocus();
    addSeparator();
    addCosts();
    addSeparator();
    addExports();
    const std::initializer_list<std::pair<const char*, const char*>> buttons = {
        {"graph.closeLevel", "graph-collapse"},
        {"graph.openLevel", "graph-expand"},
        {"graph.zoomOut", "graph-zoom-out"},
        {"graph.zoomIn", "plus"},
        {"graph.fit", "graph-fit"}};
    for (const auto& [name, icon] : buttons)
        pane_.bar_->addButton(findChild<QAction*>(name), Theme::icon(icon));
    pane_.bar_->addMenu(pane_.actions());
}

QAction* GraphActions::add(const char* name, const QString& text, std::initializer_list<QKeySequence> keys,
                           const std::function<void()>& run, Test enabled, Test checked) {
    auto* action = new QAction(text, this);
    action->setObjectName(QStringLiteral("graph.") + name);
    action->setShortcuts(keys);
    action->setShortcutContext(Qt::WidgetWithChildrenShortcut);
    action->setCheckable(checked != nullptr);
    if (keys.size() > 0)
        action->setToolTip(
            QStringLiteral("%1 (%2)").arg(text, keys.begin()->toString(QKeySequence::NativeText)));
    connect(action, &QAction::triggered, this, run);
    pane_.addAction(action);
    entries_.push_back({action,
                        enabled ? std::move(enabled) : [this] { return pane_.view_->scene() != nullptr; },
                        std::move(checked)});
    return action;
}

void GraphActions::addSeparator() {
    auto* separator = new QAction(this);
    separator->setSeparator(true);
    pane_.addAction(separator);
}

void GraphActions::update() {
    for (const Entry& entry : entries_) {
        entry.action->setEnabled(entry.enabled());
        entry.action->setChecked(entry.checked && entry.checked());
    }
    const auto metric = settings().metric;
    const DocumentPtr& document = pane_.selection_.document();
    const QString cost = metric == CostMetric::GpuTime             ? tr("GPU time")
                         : metric == CostMetric::Launches          ? tr("Launches")
                         : metric == CostMetric::Memory            ? tr("Held at the peak")
                         : document && document->run().gpuMeasured ? tr("Host time")
                                                                   : tr("CPU time");
    pane_.bar_->describe(cost, settings().fold.focus.reach != Reach::Everything);
}

void GraphActions::addCamera() {
    constexpr double step = 1.25;
    GraphView* view = pane_.view_;
    const auto zoomBy = [view](double factor) {
        const layout::ItemId selected = view->picture().marks.selected;
        const bool inSight = selected > 0 && view->room().contains(view->rectOf(selected).center());
        view->steer({}, factor, inSight ? view->rectOf(selected).center() : view->room().center());
    };
    add("zoomIn", tr("Zoom In"), {Qt::Key_Plus, Qt::Key_Equal}, [zoomBy] { zoomBy(step); });
    add("zoomOut", tr("Zoom Out"), {Qt::Key_Minus}, [zoomBy] { zoomBy(1 / step); });
    add("actualSize", tr("Actual Size"), {Qt::Key_0}, [zoomBy, view] { zoomBy(1 / view->camera().zoom); });
    add("fit", tr("Fit Graph"), {Qt::Key_F}, [this, view] {
        view->fit();
        if (pane_.partner_ && settings().linked)
            pane_.partner_->view_->fit();
    });
    add("top", tr("Go to Top"), {Qt::Key_Home}, [this, view] {
        view->showTop();
        if (pane_.partner_ && settings().linked)
            pane_.partner_->view_->showTop();
    });
    add(
        "link", tr("Move Panes Together"), {Qt::Key_L}, [this] { link(); },
        [this] { return pane_.partner_ != nullptr; }, [this] { return settings().linked; });
    add(
        "minimap", tr("Show Minimap"), {Qt::Key_M},
        [this] {
            settings().minimap = !settings().minimap;
            pane_.requestBoth();
        },
        {}, [this] { return settings().minimap; });
}

void GraphActions::link() {
    settings().linked = !settings().linked;
    GraphView& other = *pane_.partner_->view_;
    if (const auto aligned = anchoredCamera(*pane_.view_, other.picture(), pane_.selection_.node());
        aligned && settings().linked)
        other.setCamera(*aligned);
    update();
    pane_.partner_->actions_->update();
}

void GraphActions::addStructure() {
    const Test hasPass = [this] { return pane_.pass_ != 0; };
    add(
        "toggle", tr("Open or Close Selected"), {Qt::Key_Return, Qt::Key_Enter, Qt::Key_Space},
        [this] { pane_.toggle(pane_.selectedItem()); },
        [this] {
            return pane_.selectedItem() > 0 && pane_.view_->scene()->outline().canClose(pane_.selectedItem());
        });
    add("openLevel", tr("Open One More Level"), {Qt::Key_E}, [this] { openOneLevel(1); });
    add("closeLevel", tr("Close One Level"), {QKeySequence(Qt::SHIFT | Qt::Key_E)},
        [this] { openOneLevel(-1); });
    add("openAll", tr("Open Everything"), {Qt::Key_O}, [this] { openLevels(OpenState::everything); });
    add(
        "closeAll", tr("Close Everything"), {QKeySequence(Qt::SHIFT | Qt::Key_O)}, [this] { openLevels(0); },
        hasPass);
    add(
        "plumbing", tr("Show Plumbing"), {Qt::Key_P},
        [this] {
            settings().fold.showPlumbing = !settings().fold.showPlumbing;
            pane_.requestBoth();
        },
        hasPass, [this] { return settings().fold.showPlumbing; });
}

void GraphActions::openLevels(int levels) {
    settings().open = {levels};
    settings().openChosen = true;
    for (GraphPane* pane : {&pane_, pane_.partner_.data()})
        if (pane)
            pane->view_->holdPlace();
    pane_.requestBoth();
}

/// Goes on to the next level that makes a difference. Past the deepest module, that is everything.
void GraphActions::openOneLevel(int direction) {
    int deepest = 0;
    for (const GraphPane* pane : {&pane_, pane_.partner_.data()}) {
        const layout::Scene* scene = pane ? pane->view_->scene() : nullptr;
        for (layout::ItemId item = 1; scene && item < scene->outline().size(); ++item)
            if (scene->outline().canClose(item) && layout::opensByLevel(scene->outline()[item]))
                deepest = std::max(deepest, scene->outline()[item].level + 1);
    }
    const int levels = settings().open.levels;
    if (direction > 0)
        openLevels(levels >= deepest ? OpenState::everything : levels + 1);
    else
        openLevels(levels == OpenState::everything ? deepest : std::max(std::min(levels, deepest) - 1, 0));
}

void GraphActions::addFocus() {
    const auto addReach = [this](const char* name, const QString& text, Qt::Key key, Reach reach) {
        const Test active = [this, reach] { return settings().fold.focus.reach == reach; };
        add(
            name, text, {key}, [this, reach] { focus(reach); },
            [this, active] { return active() || (pane_.view_->scene() && pane_.selection_.node() != 0); },
            active);
    };
    addReach("neighbours", tr("Focus on Neighbourhood"), Qt::Key_H, Reach::Neighbours);
    addReach("producers", tr("Focus on Producers"), Qt::Key_U, Reach::Producers);
    addReach("consumers", tr("Focus on Consumers"), Qt::Key_D, Reach::Consumers);
    const QAction* whole = add(
        "wholeGraph", tr("Show Whole Graph"), {Qt::Key_Escape}, [this] { focus(Reach::Everything); },
        [this] { return settings().fold.focus.reach != Reach::Everything; });
    connect(pane_.bar_, &GraphBar::focusDismissed, whole, &QAction::trigger);
}

/// Asking for the same focus again ends it.
void GraphActions::focus(Reach reach) {
    const ir::NodeId node = pane_.selection_.node();
    const layout::Focus wanted{reach, node};
    const bool ends = reach == Reach::Everything || node == 0 || wanted == settings().fold.focus;
    settings().fold.focus = ends ? layout::Focus{} : wanted;
    for (GraphPane* pane : {&pane_, pane_.partner_.data()}) {
        if (pane) {
            pane->revealNode_ = node;
            pane->restart_ = !ends;
        }
    }
    pane_.requestBoth();
}

void GraphActions::addCosts() {
    const auto addMetric = [this](const char* name, const QString& text, Qt::Key key, CostMetric metric) {
        const auto measured = [this, metric] {
            const DocumentPtr& document = pane_.selection_.document();
            return document && pane_.pass_ != 0 &&
                   (metric == CostMetric::HostTime   ? !document->trace().events.empty()
                    : metric == CostMetric::Launches ? document->run().hasLaunches()
                    : metric == CostMetric::Memory   ? !document->trace().allocations.blocks.empty()
                                                     : document->run().gpuMeasured);
        };
        add(
            name, text, {key},
            [this, metric] {
                settings().metric = settings().metric == metric ? CostMetric::None : metric;
                pane_.requestBoth();
            },
            measured, [this, metric] { return settings().metric == metric; });
    };
    addMetric("hostTime", tr("Colour by Host Time"), Qt::Key_C, CostMetric::HostTime);
    addMetric("gpuTime", tr("Colour by GPU Time"), Qt::Key_G, CostMetric::GpuTime);
    addMetric("launches", tr("Colour by Launches"), Qt::Key_K, CostMetric::Launches);
    addMetric("memory", tr("Colour by Memory Held at the Peak"), Qt::Key_B, CostMetric::Memory);
}

void GraphActions::addExports() {
    add("exportSvg", tr("Export Graph as SVG…"), {},
        [this] { askAndExportGraph(*pane_.view_, GraphFormat::Svg); });
    add("exportPng", tr("Export Graph as PNG…"), {},
        [this] { askAndExportGraph(*pane_.view_, GraphFormat::Png); });
    add("exportDot", tr("Export Graph as DOT…"), {},
        [this] { askAndExportGraph(*pane_.view_, GraphFormat::Dot); });
}

} // namespace fusescope::ui
