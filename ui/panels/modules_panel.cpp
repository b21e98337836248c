#include "ui/panels/modules_panel.h"

#include "core/analysis/facts/step_work.h"
#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/model/costs.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QPainter>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

struct Totals {
    std::int64_t parameters = 0;
    analysis::NodeCost cost;
    analysis::NodeCost compiled;
};

/// Underlines a cell for the share in its user data.
void paintShare(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) {
    const double width = (option.rect.width() - 8) * index.data(Qt::UserRole).toDouble();
    painter.fillRect(QRectF(option.rect.right() - 3 - width, option.rect.bottom() - 2, width, 2),
                     theme().heat(1));
}

std::vector<Totals> totalsOf(const Document& document) {
    const ir::Program& program = document.program();
    std::vector<Totals> totals(program.modules.size() + 2);
    const std::vector<analysis::ModuleWork> work =
        analysis::workByModule(document.run(), document.overview().scope);
    for (ir::ModuleId module = program.modules.size(); module > 0; --module) {
        const ir::Module& row = program.modules[module];
        totals[module].parameters += row.parameters;
        totals[row.parent].parameters += totals[module].parameters;
        totals[module].cost = work[module].all;
        totals[module].compiled = work[module].compiled;
    }
    return totals;
}

QString describe(const ir::Program& program, ir::ModuleId module, const Totals& totals, const char* unit) {
    const std::string path = ir::modulePath(program, module);
    QStringList lines{qs((path.empty() ? "" : path + ": ") + program.modules[module].type),
                      qs(plural(totals.parameters, "parameter"))};
    if (totals.cost.hostNs > 0)
        lines << duration(totals.cost.hostNs) + " on the CPU in a steady " + unit;
    if (totals.cost.gpuNs > 0)
        lines << duration(totals.cost.gpuNs) +
                     QString(" on the GPU, in %1 launches").arg(totals.cost.launches);
    if (program.modules[module].training)
        lines << "Saved in training mode";
    return plainTooltip(lines.join('\n'));
}

bool holds(const ir::Program& program, ir::ModuleId outer, ir::ModuleId inner) {
    return inner && ir::commonModule(program, outer, inner) == outer;
}

} // namespace

ModulesPanel::ModulesPanel(Selection& selection, const PassChoice& passes)
    : Panel(selection), passes_(passes), tree_(columnTree("Modules", {"Module", "", "Compiled"})) {
    tree_->setRootIsDecorated(true);
    tree_->setTextElideMode(Qt::ElideMiddle); // Like layers differ only at the end.
    decorateColumn(tree_, 1, paintShare);
    stack(this, {tree_});
    connect(tree_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (!item)
            return;
        const ir::ModuleId module = item->data(0, Qt::UserRole).toInt();
        selectFirstNode(module);
        emit moduleChosen(module);
    });
}

void ModulesPanel::rebuild() {
    const QSignalBlocker quiet(tree_);
    const auto& costs = document().index<SteadyCosts>();
    const std::vector<Totals> totals = totalsOf(document());
    const bool timed = costs.total() > 0;
    tree_->clear();
    tree_->headerItem()->setText(1, timed ? costs.name() : "Parameters");
    tree_->setColumnHidden(2, program().stepNodes.empty() || !document().run().isCompiled());
    items_.assign(1, tree_->invisibleRootItem());
    for (ir::ModuleId module = 1; module <= program().modules.size(); ++module) {
        const ir::Module& row = program().modules[module];
        auto* item = new QTreeWidgetItem(items_[row.parent],
                                         {qs(row.name.empty()             ? row.type
                                             : ir::isNamedAfterClass(row) ? row.name
                                                                          : row.name + " · " + row.type)});
        const double time = costs.of(totals[module].cost);
        if (time > 0) {
            item->setText(1, costs.inFigures(time));
            item->setData(1, Qt::UserRole, time / costs.of(totals[1].cost));
            const double compiled = costs.of(totals[module].compiled);
            item->setText(2, compiled > 0 ? qs(formatShare(compiled / time)) : "none");
            item->setTextAlignment(2, Qt::AlignRight | Qt::AlignVCenter);
        } else if (!timed && totals[module].parameters > 0) {
            item->setText(1, qs(formatCount(totals[module].parameters)));
        }
        item->setData(0, Qt::UserRole, module);
        item->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
        item->setToolTip(0, describe(program(), module, totals[module], document().overview().scope.unit()));
        item->setToolTip(1, item->toolTip(0));
        items_.push_back(item);
    }
    constexpr int fewModules = 24;
    tree_->expandToDepth(program().modules.size() > fewModules ? (program().stepNodes.empty() ? 0 : 1)
                                                               : fewModules);
}

void ModulesPanel::follow() {
    const ir::ModuleId module = selection().node() ? ir::moduleOf(program(), selection().node()) : 0;
    const QTreeWidgetItem* current = tree_->currentItem();
    // A module that the user chose stays chosen while the selected node is inside it.
    if (tree_->hasFocus() && current && holds(program(), current->data(0, Qt::UserRole).toInt(), module))
        return;
    showModule(module);
}

void ModulesPanel::showModule(ir::ModuleId module) {
    const QSignalBlocker quiet(tree_);
    if (isVisible())
        tree_->setCurrentItem(module ? items_.at(module) : nullptr);
}

void ModulesPanel::selectFirstNode(ir::ModuleId module) {
    for (const ir::PassId pass : {passes_.after(), passes_.before()}) {
        const ir::Graph graph(program(), passes_.graphOf(pass));
        for (const ir::Node* node : graph.nodes()) {
            if (ir::roleOf(node->kind) == ir::Role::Op &&
                holds(program(), module, program().nodes[node->id].module)) {
                selection().selectNode(node->id);
                return;
            }
        }
    }
}

} // namespace fusescope::ui
