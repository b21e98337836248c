#include "ui/model/selection.h"

#include "core/analysis/facts/step_work.h"
#include "core/ir/lineage.h"

#include <algorithm>

namespace fusescope::ui {
namespace {

ir::PlanId planShowing(const Document& document, ir::NodeId node, ir::PlanId preferred) {
    const ir::Program& program = document.program();
    ir::PlanId first = 0;
    for (const ir::Pass& pass : program.passes) {
        if (pass.stage == ir::Stage::Step)
            continue;
        const ir::Snapshot& graph = program.graphs[pass.graph];
        if (std::none_of(graph.begin(), graph.end(), [&](Id id) { return program.versions[id].id == node; }))
            continue;
        if (pass.plan == preferred)
            return preferred;
        first = first ? first : pass.plan;
    }
    return first ? first : preferred;
}

} // namespace

void Selection::setDocument(DocumentPtr document) {
    // Views may still point into the old one until they have heard of the new one.
    const DocumentPtr previous = std::exchange(document_, std::move(document));
    state_ = {.plan = document_ && !document_->program().plans.empty()
                          ? analysis::costliestPlan(document_->run())
                          : 0};
    related_.clear();
    back_.clear();
    forward_.clear();
    emit documentChanged();
}

bool Selection::isRelated(ir::NodeId other) const {
    return std::binary_search(related_.begin(), related_.end(), other);
}

Selection::State Selection::withNode(ir::NodeId chosen) const {
    State next = state_;
    next.event = 0;
    next.latest = Node;
    next.node = document_ && document_->program().nodes.has(chosen) ? chosen : 0;
    if (next.node)
        next.plan = planShowing(*document_, next.node, next.plan);
    return next;
}

void Selection::selectNode(ir::NodeId chosen) {
    go(withNode(chosen));
}

void Selection::selectEvent(run::EventId chosen) {
    State next = state_;
    next.event = 0;
    if (document_ && document_->trace().events.has(chosen)) {
        const run::Event& row = document_->trace().events[chosen];
        next = withNode(row.node);
        next.event = chosen;
        next.latest = Event;
        next.call = row.call;
    }
    go(next);
}

void Selection::selectCall(run::CallId chosen) {
    State next = state_;
    next.call = document_ && document_->trace().calls.has(chosen) ? chosen : 0;
    next.range.reset();
    next.latest = next.call ? Call : next.latest;
    if (next.event && document_->trace().events[next.event].call != next.call)
        next.event = 0;
    go(next);
}

void Selection::selectRange(std::optional<TimeRange> chosen) {
    State next = state_;
    next.range = chosen;
    // A drag reports many ranges, and is one step in the history.
    if (state_.range && chosen)
        apply(next);
    else
        go(next);
}

void Selection::selectPlan(ir::PlanId chosen) {
    if (!document_ || !document_->program().plans.has(chosen))
        return;
    State next = state_;
    next.plan = chosen;
    go(next);
}

void Selection::clear() {
    go({.plan = state_.plan});
}

void Selection::back() {
    travel(back_, forward_);
}

void Selection::forward() {
    travel(forward_, back_);
}

void Selection::go(const State& next) {
    if (next == state_)
        return;
    back_.push_back(state_);
    forward_.clear();
    apply(next);
}

void Selection::travel(std::vector<State>& from, std::vector<State>& to) {
    if (from.empty())
        return;
    const State next = from.back();
    from.pop_back();
    to.push_back(state_);
    apply(next);
}

void Selection::apply(const State& next) {
    Changes what;
    what.setFlag(Node, next.node != state_.node);
    what.setFlag(Event, next.event != state_.event);
    what.setFlag(Call, next.call != state_.call);
    what.setFlag(Range, next.range != state_.range);
    what.setFlag(Plan, next.plan != state_.plan);
    const bool moved = next != state_;
    state_ = next;
    if (what.testFlag(Node))
        related_ =
            state_.node ? document_->index<ir::Lineage>().related(state_.node) : std::vector<ir::NodeId>();
    if (moved)
        emit changed(what);
}

} // namespace fusescope::ui
