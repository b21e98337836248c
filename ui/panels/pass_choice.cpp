#include "ui/panels/pass_choice.h"

#include "core/ir/diff.h"
#include "core/ir/passes.h"

#include <QScopedValueRollback>

#include <algorithm>
#include <unordered_set>

namespace fusescope::ui {

PassChanges::PassChanges(const ir::Program& program) {
    for (ir::PassId pass = 1; pass <= program.passes.size(); ++pass) {
        const ir::PassId previous = ir::previousPass(program, pass);
        ir::Diff diff;
        if (previous && ir::passChanged(program, pass))
            diff = ir::diff(program, program.passes[previous].graph, program.passes[pass].graph);
        counts_.add({static_cast<int>(diff.added.size()), static_cast<int>(diff.removed.size()),
                     static_cast<int>(diff.changed.size() + diff.moved.size())});
    }
}

PassChoice::PassChoice(Selection& selection) : selection_(selection) {
    // Silently: every view hears of a new document itself, and some would still hold the old one.
    connect(&selection, &Selection::documentChanged, this,
            [this] { std::tie(before_, after_) = overview(); });
    connect(&selection, &Selection::changed, this, [this](Selection::Changes what) {
        if (what.testFlag(Selection::Plan))
            chooseOverview();
    });
}

ir::GraphId PassChoice::graphOf(ir::PassId pass) const {
    return pass ? program().passes[pass].graph : 0;
}

std::pair<ir::PassId, ir::PassId> PassChoice::overview() const {
    const ir::PlanId plan = selection_.plan();
    return plan ? std::pair(ir::passBeforeFusion(program(), plan), ir::lastPass(program(), plan))
                : std::pair(0, 0);
}

bool PassChoice::isOverview() const {
    return overview() == std::pair(before_, after_);
}

std::vector<ir::PassId> PassChoice::listed() const {
    if (!selection_.plan())
        return {};
    std::vector<ir::PassId> passes = ir::passesOf(program(), selection_.plan());
    std::erase_if(passes, [this](ir::PassId pass) {
        return !unchanged_ && !ir::passChanged(program(), pass) &&
               program().passes[pass].stage == ir::Stage::Step && pass != before_ && pass != after_;
    });
    return passes;
}

void PassChoice::compare(ir::PassId first, ir::PassId second) {
    if (first == before_ && second == after_)
        return;
    before_ = first;
    after_ = second;
    emit changed();
}

void PassChoice::choose(ir::PassId pass) {
    selection_.selectPlan(program().passes[pass].plan);
    // The graph that it started from, under the name of the pass that made that graph.
    ir::PassId previous = ir::previousPass(program(), pass);
    while (previous && !ir::passChanged(program(), previous) &&
           program().passes[previous].stage == ir::Stage::Step)
        previous = ir::previousPass(program(), previous);
    compare(previous, pass);
}

void PassChoice::chooseOverview() {
    const auto passes = overview();
    compare(passes.first, passes.second);
}

void PassChoice::step(int direction) {
    const std::vector<ir::PassId> passes = listed();
    if (passes.empty())
        return;
    // The overview stands before the first pass and after the last.
    if (isOverview() && before_ != passes.front() && ir::previousPass(program(), after_) != before_) {
        choose(direction > 0 ? passes.front() : passes.back());
        return;
    }
    const auto next = std::find(passes.begin(), passes.end(), after_) - passes.begin() + direction;
    if (next >= 0 && next < std::ssize(passes))
        choose(passes[next]);
}

void PassChoice::setListsUnchanged(bool listed) {
    unchanged_ = listed;
    emit changed();
}

void PassChoice::selectChange(int direction) {
    if (!before_)
        return;
    std::vector<ir::NodeId> nodes;
    std::unordered_set<ir::NodeId> seen{0};
    const ir::Graph first(program(), graphOf(before_));
    const ir::Graph second(program(), graphOf(after_));
    for (const ir::DiffLine& line : ir::diffLines(first, second, {.sources = false}))
        if (line.change != ir::Change::None && seen.insert(line.line.node).second)
            nodes.push_back(line.line.node);
    if (nodes.empty())
        return;
    const auto count = std::ssize(nodes);
    const auto at = std::find(nodes.begin(), nodes.end(), selection_.node()) - nodes.begin();
    const auto start = direction > 0 ? 0 : count - 1;
    const QScopedValueRollback selecting(selectingChange_, true);
    selection_.selectNode(nodes[at == count ? start : (at + direction + count) % count]);
}

} // namespace fusescope::ui
