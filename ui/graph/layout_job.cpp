#include "ui/graph/layout_job.h"

#include "core/analysis/facts/node_costs.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/model/costs.h"

#include <QCoreApplication>
#include <QPointer>
#include <QThreadPool>

#include <cmath>

namespace fusescope::ui {
namespace {

using layout::ItemId;
using layout::ItemKind;
using layout::noItem;
using layout::Outline;

layout::Path pathOf(const run::Run& run, run::CallId call) {
    layout::Path path;
    std::vector<bool> ran(run.program.nodes.size() + 1);
    for (const analysis::Sums::Row& row :
         analysis::sumsOver(run, call != 0 ? analysis::Scope{{call}} : analysis::Scope()).rows)
        ran[row.node] = true;
    for (ir::NodeId node = 1; node <= run.program.nodes.size(); ++node)
        if (ran[node])
            path.ran.push_back(node);
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes) {
        if ((call != 0 && outcome.call != call) || !run.program.guards.has(outcome.guard))
            continue;
        auto& [passed, failed] = path.verdicts[run.program.guards[outcome.guard].branch];
        passed = passed || outcome.passes > 0;
        failed = failed || outcome.failures > 0;
    }
    return path;
}

struct WholePath {
    explicit WholePath(const run::Run& run) : path(pathOf(run, 0)) {}
    layout::Path path;
};

/// Chosen on one graph for the whole run, so that every pass and both panes start alike.
struct FirstLook {
    explicit FirstLook(const run::Run& run)
        : outline(std::make_shared<const Outline>(
              run.program,
              run.program.passes[std::max(ir::lastPass(run.program, analysis::costliestPlan(run)), 1)]
                  .graph)),
          open(layout::firstLook(*outline)) {
        if (const ItemId first = outline->firstOfKind(ItemKind::Group); first != noItem)
            group = outline->nodeOf(first);
    }
    std::shared_ptr<const Outline> outline;
    layout::OpenState open;
    ir::NodeId group = 0;
};

layout::NodeAmounts amountsOf(const analysis::NodeCosts& costs, CostMetric metric) {
    layout::NodeAmounts amounts;
    for (const auto& [node, cost] : costs)
        amounts.emplace_back(node, metric == CostMetric::GpuTime    ? cost.gpuNs
                                   : metric == CostMetric::HostTime ? cost.hostNs
                                                                    : cost.launches);
    return amounts;
}

layout::NodeAmounts amountsFor(const GraphRequest& request) {
    const Document& document = *request.document;
    if (request.metric == CostMetric::Memory) {
        const auto& held = document.index<PeakBytes>().byNode;
        return {held.begin(), held.end()};
    }
    return request.call == 0
               ? amountsOf(document.index<SteadyCosts>().nodes(), request.metric)
               : amountsOf(analysis::nodeCosts(document.run(), {{request.call}}), request.metric);
}

void markCosts(const GraphRequest& request, const layout::Scene& scene, layout::Marks& marks) {
    const Document& document = *request.document;
    const layout::NodeAmounts amounts = amountsFor(request);
    marks.costs = layout::sumAmounts(scene.outline(), document.index<ir::Lineage>(), amounts);
    for (const layout::Frame& frame : scene.frames())
        for (const layout::Box& box : frame.boxes)
            if (box.frame < 0)
                marks.costliest = std::max(marks.costliest, marks.costs[box.item]);
    if (request.metric == CostMetric::Launches)
        marks.formatCost = [](double launches) { return formatCount(std::llround(std::ceil(launches))); };
    else if (request.metric == CostMetric::Memory)
        marks.formatCost = [](double bytes) { return formatMemory(std::llround(bytes)); };
    else
        marks.formatCost = [](double time) { return formatDuration(std::llround(time)); };
}

layout::Marks marksOf(const GraphRequest& request, const layout::Scene& scene) {
    const Document& document = *request.document;
    const Outline& outline = scene.outline();
    const auto& lineage = document.index<ir::Lineage>();
    layout::Marks marks;
    if (document.program().passes.has(request.comparedPass) && request.comparedPass != request.pass)
        marks.changes = layout::markChanges(outline, document.program().passes[request.comparedPass].graph,
                                            request.comparedPass < request.pass);
    if (request.metric != CostMetric::None)
        markCosts(request, scene, marks);
    marks.idle = request.call == 0 ? layout::markIdle(outline, lineage, document.index<WholePath>().path)
                                   : layout::markIdle(outline, lineage, pathOf(document.run(), request.call));
    if (const ItemId failed = itemFor(document, outline, document.run().failedNode); failed != noItem)
        marks.failed = scene.visibleItem(failed);
    marks.noted.resize(outline.size());
    for (const ir::NodeId node : request.noted)
        if (const ItemId item = itemFor(document, outline, node); item != noItem)
            marks.noted[scene.visibleItem(item)] = true;
    marks.stopped =
        document.run().outcome == run::Outcome::Cancelled || document.run().outcome == run::Outcome::TimedOut;
    return marks;
}

/// The module's own container, or else the first thing that it holds.
ItemId itemOfModule(const Outline& outline, ir::ModuleId module) {
    for (ItemId item = 1; item < outline.size(); ++item)
        if (outline[item].module != 0 &&
            ir::commonModule(outline.graph().program(), outline[item].module, module) == module)
            return item;
    return noItem;
}

void reveal(GraphRequest& request, const Outline& outline, GraphPicture& picture) {
    picture.revealed = request.revealModule != 0 ? itemOfModule(outline, request.revealModule)
                                                 : itemFor(*request.document, outline, request.revealNode);
    if (picture.revealed == noItem)
        return;
    for (ItemId above = outline[picture.revealed].parent; above > 0; above = outline[above].parent) {
        if (request.open.isOpen(outline, above))
            continue;
        if (outline[above].kind == ItemKind::Group || outline[above].kind == ItemKind::Fallback)
            picture.opened.clear();
        else
            picture.opened.push_back(outline[above].key);
    }
    for (const layout::ItemKey key : picture.opened)
        request.open.chosen[key] = true;
}

GraphPicture makePicture(GraphRequest request, const std::atomic<bool>& cancelled) {
    const Document& document = *request.document;
    const ir::GraphId graph = document.program().passes[request.pass].graph;
    std::shared_ptr<const Outline> outline = request.lastOutline;
    if (layout::Focus& focus = request.fold.focus; focus.node != 0) {
        const auto here =
            document.index<ir::Lineage>().counterparts(focus.node, ir::Graph(document.program(), graph));
        focus.node = here.empty() ? 0 : here.back();
    }
    const auto& first = document.index<FirstLook>();
    if (!outline || outline->graph().id() != graph)
        outline = first.outline;
    if (outline->graph().id() != graph || outline->options() != request.fold)
        outline = std::make_shared<const Outline>(document.program(), graph, request.fold);
    if (!request.openChosen)
        request.open = first.open;

    GraphPicture picture{.document = request.document, .open = request.open};
    if (request.fold.focus.node == 0)
        picture.landmark = itemFor(document, *outline, first.group);
    if (request.fold.focus.reach == layout::Focus::Reach::Neighbours)
        request.open.levels = std::max(request.open.levels, layout::OpenState::everything - 1);
    reveal(request, *outline, picture);
    picture.scene = layout::Scene::make(outline, document.index<ir::ValueTypes>(), request.open, &cancelled);
    if (picture.scene)
        picture.marks = marksOf(request, *picture.scene);
    return picture;
}

QThreadPool& layoutThread() {
    static QPointer<QThreadPool> pool;
    if (!pool) {
        pool = new QThreadPool(QCoreApplication::instance());
        pool->setMaxThreadCount(1);
    }
    return *pool;
}

} // namespace

ItemId itemFor(const Document& document, const Outline& outline, ir::NodeId node) {
    ItemId folded = noItem;
    if (node == 0)
        return folded;
    for (const ir::NodeId counterpart : document.index<ir::Lineage>().counterparts(node, outline.graph())) {
        const ItemId item = outline.itemOf(counterpart);
        if (item != noItem && outline.nodeOf(item) == counterpart)
            return item;
        folded = folded == noItem ? item : folded;
    }
    return folded;
}

LayoutJob::~LayoutJob() {
    cancel();
}

void LayoutJob::cancel() {
    if (cancelled_)
        *cancelled_ = true;
    cancelled_.reset();
}

void LayoutJob::start(GraphRequest request) {
    cancel();
    cancelled_ = std::make_shared<std::atomic<bool>>(false);
    QThreadPool& pool = layoutThread();
    pool.start([this, &pool, wanted = std::move(request), cancelled = cancelled_] {
        if (*cancelled)
            return;
        auto picture = std::make_shared<GraphPicture>();
        try {
            *picture = makePicture(wanted, *cancelled);
        } catch (const std::exception& error) {
            picture->error = QString::fromUtf8(error.what());
        }
        // The flag is only ever set on the receiving thread, and always before `this` goes.
        QMetaObject::invokeMethod(&pool, [this, picture, cancelled] {
            if (*cancelled)
                return;
            cancelled_.reset();
            emit finished(*picture);
        });
    });
}

} // namespace fusescope::ui
