#include "core/ir/node_names.h"

#include "core/ir/passes.h"
#include "core/support/text.h"

namespace fusescope::ir {
namespace {

Id lookUp(const std::unordered_map<Id, Id>& map, Id key) {
    const auto found = map.find(key);
    return found == map.end() ? 0 : found->second;
}

} // namespace

std::string compiledPlanTitle(const Program& program, PlanId plan) {
    const Plan& row = program.plans[plan];
    if (isOfStep(row))
        return concat(row.kind == PlanKind::Step ? "Eager ops: " : "Eager backward: ", row.name);
    const bool isBackward = row.parent != 0 && row.kind == PlanKind::Backward;
    const PlanId forward = isBackward ? row.parent : plan;
    const PlanId whole = program.plans[forward].parent;
    const Plan& frame = program.plans[whole != 0 ? whole : forward];
    int part = 0;
    for (PlanId other = whole + 1; whole != 0 && other <= forward; ++other)
        part += program.plans[other].parent == whole && program.plans[other].kind == PlanKind::Forward;
    return concat(isBackward ? "Backward of " : "", frame.name, " (", frame.frame, '/', frame.recompilation,
                  ')', part != 0 ? concat(", part ", part) : "");
}

NodeNames::NodeNames(const Program& program, const Lineage& lineage)
    : program_(&program), lineage_(&lineage) {
    for (GuardId guard = 1; guard <= program.guards.size(); ++guard) {
        guards_.emplace(program.guards[guard].node, guard);
        guards_.emplace(program.guards[guard].branch, guard);
    }
    guards_.erase(0);
    for (GroupId group = 1; group <= program.groups.size(); ++group)
        if (program.groups[group].guard)
            groups_.emplace(program.groups[group].guard, group);
}

GuardId NodeNames::guardFallingBackTo(NodeId node) const {
    const Node* row = lineage_->latest(node);
    const bool call = row && (row->kind == kind::callFunction || isFallback(row->kind));
    return call && row->block == 1 ? lookUp(guards_, row->parent) : 0;
}

GuardId NodeNames::guardAt(NodeId node) const {
    const GuardId own = lookUp(guards_, node);
    return own ? own : guardFallingBackTo(node);
}

GroupId NodeNames::groupAt(NodeId node) const {
    const GroupId own = lineage_->groupOf(node);
    return own ? own : lookUp(groups_, guardAt(node));
}

Role NodeNames::role(NodeId node) const {
    if (guardFallingBackTo(node))
        return Role::Fallback;
    if (guardAt(node))
        return Role::Guard;
    const Node* row = lineage_->latest(node);
    if (row && isGraphBreak(*row))
        return Role::Break;
    return row && row->kind != kind::differentiable ? roleOf(row->kind) : Role::Op;
}

std::string NodeNames::title(NodeId node) const {
    if (const GroupId group = lineage_->groupOf(node); group && program_->groups[group].node == node)
        return concat("Fusion group ", group);
    if (const GuardId guard = guardFallingBackTo(node))
        return concat("Fallback of guard ", guard);
    if (const GuardId guard = guardAt(node))
        return concat(program_->guards[guard].node == node ? "Guard " : "Branch on guard ", guard);
    const Node* row = lineage_->latest(node);
    if (row && isGraphBreak(*row))
        return "Graph break";
    if (row && row->kind == kind::param && row->parent == 0 && isFromDynamo(*program_))
        return compiledPlanTitle(*program_, planOf(*program_, node));
    return row ? row->kind : concat("Node ", node);
}

std::string NodeNames::planTitle(PlanId plan, const std::string& method) const {
    const Plan& row = program_->plans[plan];
    if (row.parent != 0 && enclosingPlan(*program_, plan, PlanKind::Frame) != 0)
        return compiledPlanTitle(*program_, plan);
    switch (row.kind) {
    case PlanKind::Top:
        return !row.name.empty() ? row.name : method.empty() ? "Main plan" : method;
    case PlanKind::Fallback:
        if (const GuardId guard = guardAt(row.owner))
            return concat("Fallback of guard ", guard);
        return concat("Fallback (plan ", plan, ')');
    case PlanKind::Forward:
        return concat("Forward graph (plan ", plan, ')');
    case PlanKind::Backward:
        return concat("Backward graph (plan ", plan, ')');
    case PlanKind::Fork:
        return concat("Forked task (plan ", plan, ')');
    case PlanKind::Frame:
    case PlanKind::Eager:
    case PlanKind::Step:
    case PlanKind::StepBackward:
        return compiledPlanTitle(*program_, plan);
    case PlanKind::Function:
        break;
    }
    return concat("Called function (plan ", plan, ')');
}

} // namespace fusescope::ir
