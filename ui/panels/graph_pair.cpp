#include "ui/panels/graph_pair.h"

#include "ui/graph/graph_pane.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QApplication>
#include <QComboBox>

namespace fusescope::ui {

GraphPair::GraphPair(Selection& selection, PassChoice& passes)
    : selection_(selection), passes_(passes), plan_(narrowCombo("Plan")), before_(addSide("Before", nullptr)),
      after_(addSide("After", plan_)), active_(after_.pane) {
    setChildrenCollapsible(false);
    setHandleWidth(1);
    setSizes({1000, 1000});
    GraphPane::pair(*before_.pane, *after_.pane);
    plan_->setToolTip("The plan whose passes are shown: a function's, a recompilation's, a fallback's or a "
                      "backward graph's");

    connect(&passes, &PassChoice::changed, this, &GraphPair::showPasses);
    connect(&selection, &Selection::documentChanged, this, [this] {
        plan_->clear();
        const DocumentPtr& document = selection_.document();
        for (ir::PlanId plan = 1; document && plan <= document->program().plans.size(); ++plan)
            plan_->addItem(planTitle(*document, plan));
        plan_->setVisible(plan_->count() > 1);
        showPasses();
    });
    connect(plan_, &QComboBox::activated, this, [this](int row) { selection_.selectPlan(row + 1); });
    connect(before_.pass, &QComboBox::activated, this,
            [this] { passes_.compare(before_.pass->currentData().toInt(), passes_.after()); });
    connect(after_.pass, &QComboBox::activated, this, [this] {
        const ir::PassId pass = after_.pass->currentData().toInt();
        if (passes_.before())
            passes_.compare(passes_.before(), pass);
        else
            passes_.choose(pass);
    });
    connect(qApp, &QApplication::focusChanged, this, [this](QWidget*, QWidget* now) {
        for (GraphPane* pane : {before_.pane, after_.pane})
            if (pane->isAncestorOf(now) && std::exchange(active_, pane) != pane)
                emit activeChanged();
    });
}

GraphPair::~GraphPair() {
    disconnect(qApp, nullptr, this, nullptr); // The focus moves again while the panes are destroyed.
}

GraphPair::Side GraphPair::addSide(const QString& name, QWidget* extra) {
    const Side side{new GraphPane(selection_, nullptr), narrowCombo(name)};
    QFrame* header = headerBar({mutedLabel(name), side.pass}, side.pass);
    if (auto* row = static_cast<QBoxLayout*>(header->layout()); extra) {
        row->setStretch(1, 3);
        row->addWidget(extra, 2);
    }
    auto* column = new QWidget;
    stack(column, {header, side.pane});
    addWidget(column);
    return side;
}

bool GraphPair::isBusy() const {
    return before_.pane->isBusy() || after_.pane->isBusy();
}

void GraphPair::revealModule(ir::ModuleId module) {
    before_.pane->revealModule(module);
    after_.pane->revealModule(module);
}

void GraphPair::showPasses() {
    const ir::PassId first = passes_.before();
    const ir::PassId second = passes_.after();
    plan_->setCurrentIndex(selection_.plan() - 1);
    fill(before_.pass, first);
    fill(after_.pass, second);
    widget(0)->setVisible(first != 0);
    before_.pane->showPass(first);
    after_.pane->showPass(second);
    // Over a whole optimization nearly every node changes, and marks would drown the roles' colours.
    const bool marked = first && !passes_.isOverview();
    before_.pane->compareWith(marked ? second : 0);
    after_.pane->compareWith(marked ? first : 0);
}

void GraphPair::fill(QComboBox* combo, ir::PassId current) const {
    combo->clear();
    for (const ir::PassId pass : passes_.listed())
        combo->addItem(passTitle(selection_.document()->program(), pass), pass);
    combo->setCurrentIndex(combo->findData(current));
}

} // namespace fusescope::ui
