#include "ui/panels/passes_panel.h"

#include "core/analysis/facts/recompilations.h"
#include "core/ir/passes.h"
#include "core/support/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QCheckBox>
#include <QHeaderView>
#include <QTreeWidget>
#include <QTreeWidgetItemIterator>

namespace fusescope::ui {
namespace {

Id idOf(const QTreeWidgetItem* item) {
    return item->data(0, Qt::UserRole).toInt();
}

void makeCurrent(QTreeWidget* tree, Id id) {
    const QSignalBlocker quiet(tree);
    for (QTreeWidgetItemIterator item(tree); *item; ++item)
        if (idOf(*item) == id)
            tree->setCurrentItem(*item);
}

void showCount(QTreeWidgetItem* item, int column, const char* sign, int count, const QColor& color) {
    item->setText(column, count ? sign + QString::number(count) : QString());
    item->setForeground(column, color);
    item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
}

QString countsInWords(const Document& document, ir::PassId pass) {
    const ir::Program& program = document.program();
    const PassChanges::Counts& counts = document.index<PassChanges>().of(pass);
    std::string text = plural(ir::countNodes(program, program.passes[pass].graph), "node");
    if (!ir::passChanged(program, pass))
        text += ", none changed";
    else if (ir::previousPass(program, pass))
        text +=
            concat(": ", counts.added, " added, ", counts.removed, " removed, ", counts.changed, " changed");
    if (program.passes[pass].durationNs > 0)
        text += ". It took " + formatDuration(program.passes[pass].durationNs);
    return qs(text + ".");
}

} // namespace

PassesPanel::PassesPanel(Selection& selection, PassChoice& passes)
    : Panel(selection), passes_(passes), plans_(columnTree("Plans", {"Plan", "Groups"})),
      list_(columnTree("Passes", {"Pass", "+", "−", "~"})), purpose_(new QLabel), unchanged_(new QCheckBox) {
    list_->headerItem()->setToolTip(1, "Nodes added");
    list_->headerItem()->setToolTip(2, "Nodes removed");
    list_->headerItem()->setToolTip(3, "Nodes changed or moved");
    for (QTreeWidget* tree : {plans_, list_})
        tree->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
    plans_->setRootIsDecorated(true);
    purpose_->setTextFormat(Qt::RichText);
    purpose_->setWordWrap(true);
    purpose_->setAlignment(Qt::AlignTop);
    purpose_->setMinimumHeight(5 * fontMetrics().height());
    auto* footer = new QWidget;
    QVBoxLayout* notes = stack(footer, {purpose_, unchanged_});
    notes->setContentsMargins(10, 8, 10, 6);
    notes->setSpacing(4);
    QVBoxLayout* layout = stack(this, {plans_, list_, footer});
    layout->setStretch(0, 1);
    layout->setStretch(1, 2);
    layout->setStretch(2, 0);

    connect(&passes, &PassChoice::changed, this, &PassesPanel::refresh);
    connect(unchanged_, &QCheckBox::toggled, &passes, &PassChoice::setListsUnchanged);
    connect(plans_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (item)
            choosePlanRow(idOf(item));
    });
    connect(list_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (item && idOf(item))
            passes_.choose(idOf(item));
        else if (item)
            passes_.chooseOverview();
    });
}

void PassesPanel::rebuild() {
    constexpr int mostRows = 8;
    const QSignalBlocker quiet(plans_);
    plans_->clear();
    listed_.clear();
    std::vector<int> groups(program().plans.size() + 1);
    for (const ir::Group& group : program().groups)
        ++groups[group.plan];
    const std::vector<analysis::Recompilation> causes = analysis::recompilationsOf(document().run());
    std::vector<QTreeWidgetItem*> items{plans_->invisibleRootItem()};
    for (ir::PlanId plan = 1; plan <= program().plans.size(); ++plan) {
        const ir::Plan& row = program().plans[plan];
        auto* item = new QTreeWidgetItem(items[row.parent], {planTitle(document(), plan)});
        item->setData(0, Qt::UserRole, plan);
        item->setIcon(0, theme().icon(row.kind == ir::PlanKind::Fallback || row.kind == ir::PlanKind::Eager
                                          ? Role::Fallback
                                      : row.recompilation > 0 ? Role::Guard
                                                              : Role::Op));
        const QString depth = "\n" + qs(plural(row.depthLeft, "specialization")) + " left";
        const auto cause = std::ranges::find(causes, plan, &analysis::Recompilation::plan);
        item->setToolTip(0,
                         plainTooltip(item->text(0) +
                                      (cause != causes.end() ? qs("\nRecompiled: " + cause->inWords())
                                       : document().run().isText() || ir::isFromDynamo(program()) ? ""
                                                                                                  : depth)));
        addBreaksOf(plan);
        showCount(item, 1, "", groups[plan], theme().colors().muted);
        items.push_back(item);
    }
    plans_->expandAll();
    const Id rows = program().plans.size() + program().breaks.size();
    plans_->setVisible(rows > 1);
    plans_->setMaximumHeight(plans_->header()->sizeHint().height() + 4 +
                             std::min(rows, mostRows) * std::max(plans_->sizeHintForRow(0), 0));
}

/// A break's row lies between the plan that it ends and the one that goes on, and has its id negated.
void PassesPanel::addBreaksOf(ir::PlanId plan) {
    for (Id id = 1; id <= program().breaks.size(); ++id) {
        if (program().breaks[id].plan != plan)
            continue;
        const analysis::Overview::Break& summary = document().overview().breaks[id];
        auto* item = new QTreeWidgetItem(plans_, {qs("Break at " + summary.source)});
        item->setData(0, Qt::UserRole, -id);
        item->setIcon(0, theme().icon(Role::Break));
        item->setForeground(0, theme().colors(Role::Break).text);
        item->setToolTip(0, plainTooltip(qs(summary.cause)));
    }
}

void PassesPanel::choosePlanRow(Id id) {
    const ir::PlanId plan = id > 0 ? id : program().breaks[-id].plan;
    if (ir::isFromDynamo(program())) // Details then tells of the break, or of the plan.
        selection().selectNode(id > 0 ? 0 : ir::endOfPlan(program(), plan));
    selection().selectPlan(plan);
}

void PassesPanel::follow() {
    if (listed_.empty() || listed_ != passes_.listed())
        listPasses();
    const Id current = plans_->currentItem() ? idOf(plans_->currentItem()) : 0;
    if (current >= 0 || program().breaks[-current].plan != selection().plan())
        makeCurrent(plans_, selection().plan());
    const bool overview = passes_.isOverview() && list_->topLevelItemCount() > std::ssize(listed_);
    makeCurrent(list_, overview ? 0 : passes_.after());
    describeChoice();
}

void PassesPanel::listPasses() {
    const QSignalBlocker quiet(list_);
    const Colors& colors = theme().colors();
    listed_ = passes_.listed();
    // The rows are reused, since this may run inside a click on one of them.
    const bool optimized = ir::passAt(program(), selection().plan(), ir::Stage::Optimized) != 0;
    std::vector<ir::PassId> rows = listed_;
    if (optimized)
        rows.insert(rows.begin(), 0);
    while (list_->topLevelItemCount() > std::ssize(rows))
        delete list_->topLevelItem(list_->topLevelItemCount() - 1);
    for (int row = 0; row < std::ssize(rows); ++row) {
        const ir::PassId pass = rows[row];
        auto* item = row < list_->topLevelItemCount() ? list_->topLevelItem(row) : new QTreeWidgetItem(list_);
        const auto counts = pass ? document().index<PassChanges>().of(pass) : PassChanges::Counts();
        const bool landmark = !pass || program().passes[pass].stage != ir::Stage::Step;
        QFont font = list_->font();
        font.setWeight(landmark ? QFont::DemiBold : QFont::Normal);
        item->setFont(0, font);
        item->setData(0, Qt::UserRole, pass);
        item->setText(0, pass ? passTitle(program(), pass) : "Before and after fusion");
        item->setToolTip(0, pass ? plainTooltip(item->text(0) + "\n" + passPurpose(program().passes[pass]))
                                 : "");
        item->setForeground(0, landmark || ir::passChanged(program(), pass) ? colors.text : colors.muted);
        showCount(item, 1, "+", counts.added, colors.added);
        showCount(item, 2, "−", counts.removed, colors.removed);
        showCount(item, 3, "~", counts.changed, colors.changed);
    }
}

void PassesPanel::describeChoice() {
    const std::vector<ir::PassId> all = ir::passesOf(program(), selection().plan());
    const auto idle = std::count_if(all.begin(), all.end(), [this](ir::PassId pass) {
        return !ir::passChanged(program(), pass) && program().passes[pass].stage == ir::Stage::Step;
    });
    const QSignalBlocker quiet(unchanged_);
    unchanged_->setChecked(passes_.listsUnchanged());
    unchanged_->setText(QString("Show %1 that changed nothing").arg(idle));
    unchanged_->setVisible(idle > 0);
    Html text;
    if (list_->currentItem() && !idOf(list_->currentItem()))
        text =
            Html(document().run().isCompiled() ? "The ops that Inductor was given beside the kernels and "
                                                 "library calls that it made of them. "
                                               : "The profiled graph beside the one that later calls run. ") +
            html::muted("Press ] and [ to step through the passes.");
    else if (const ir::PassId pass = passes_.after())
        text = Html(passPurpose(program().passes[pass]) + " ") + html::muted(countsInWords(document(), pass));
    purpose_->setText(text.markup());
}

} // namespace fusescope::ui
