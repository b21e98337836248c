#include "ui/panels/naming.h"

#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::ui {
namespace {

/// Guards by their node and their branch, and each guard's group. A Document's index.
struct GuardIndex {
    explicit GuardIndex(const ir::Program& program) {
        for (ir::GuardId guard = 1; guard <= program.guards.size(); ++guard) {
            byNode.emplace(program.guards[guard].node, guard);
            byNode.emplace(program.guards[guard].branch, guard);
        }
        byNode.erase(0);
        for (ir::GroupId group = 1; group <= program.groups.size(); ++group)
            if (program.groups[group].guard)
                groups.emplace(program.groups[group].guard, group);
    }

    std::unordered_map<ir::NodeId, ir::GuardId> byNode;
    std::unordered_map<ir::GuardId, ir::GroupId> groups;
};

Id lookUp(const std::unordered_map<Id, Id>& map, Id key) {
    const auto found = map.find(key);
    return found == map.end() ? 0 : found->second;
}

ir::GuardId guardFallingBackTo(const Document& document, ir::NodeId node) {
    const ir::Node* row = document.index<ir::Lineage>().latest(node);
    const bool call = row && (row->kind == ir::kind::callFunction || ir::isFallback(row->kind));
    return call && row->block == 1 ? lookUp(document.index<GuardIndex>().byNode, row->parent) : 0;
}

QString sizesInWords(const std::vector<std::int64_t>& sizes) {
    QStringList parts;
    for (const std::int64_t size : sizes) {
        const QString unknown = size == ir::TensorType::unknownSize ? "any" : "s" + QString::number(-size);
        parts << (size < 0 ? unknown : QString::number(size));
    }
    return '[' + parts.join(", ") + ']';
}

} // namespace

ir::GuardId guardAt(const Document& document, ir::NodeId node) {
    const ir::GuardId own = lookUp(document.index<GuardIndex>().byNode, node);
    return own ? own : guardFallingBackTo(document, node);
}

ir::GroupId groupAt(const Document& document, ir::NodeId node) {
    const ir::GroupId own = document.index<ir::Lineage>().groupOf(node);
    return own ? own : lookUp(document.index<GuardIndex>().groups, guardAt(document, node));
}

Role nodeRole(const Document& document, ir::NodeId node) {
    if (guardFallingBackTo(document, node))
        return Role::Fallback;
    if (guardAt(document, node))
        return Role::Guard;
    const ir::Node* row = document.index<ir::Lineage>().latest(node);
    return row ? Theme::roleOf(row->kind) : Role::Op;
}

QString nodeTitle(const Document& document, ir::NodeId node) {
    const auto& lineage = document.index<ir::Lineage>();
    if (const ir::GroupId group = lineage.groupOf(node);
        group && document.program().groups[group].node == node)
        return QString("Fusion group %1").arg(group);
    if (const ir::GuardId guard = guardFallingBackTo(document, node))
        return QString("Fallback of guard %1").arg(guard);
    if (const ir::GuardId guard = guardAt(document, node))
        return QString(document.program().guards[guard].node == node ? "Guard %1" : "Branch on guard %1")
            .arg(guard);
    const ir::Node* row = lineage.latest(node);
    return row ? qs(row->kind) : QString("Node %1").arg(node);
}

Html nodeLink(const Document& document, ir::NodeId node) {
    return html::link(Target::Node, node, nodeTitle(document, node));
}

QString moduleTitle(const ir::Program& program, ir::NodeId node) {
    const ir::ModuleId module = ir::moduleOf(program, node);
    if (!module)
        return {};
    const std::string path = ir::modulePath(program, module);
    const std::string& type = program.modules[module].type;
    return qs(path.empty() ? type : path + " (" + type + ")");
}

QString planTitle(const Document& document, ir::PlanId plan) {
    const ir::Plan& row = document.program().plans[plan];
    switch (row.kind) {
    case ir::PlanKind::Top:
        return document.environment("method").isEmpty() ? "Main plan" : document.environment("method");
    case ir::PlanKind::Fallback:
        if (const ir::GuardId guard = guardAt(document, row.owner))
            return QString("Fallback of guard %1").arg(guard);
        return QString("Fallback (plan %1)").arg(plan);
    case ir::PlanKind::Forward:
        return QString("Forward graph (plan %1)").arg(plan);
    case ir::PlanKind::Backward:
        return QString("Backward graph (plan %1)").arg(plan);
    case ir::PlanKind::Fork:
        return QString("Forked task (plan %1)").arg(plan);
    case ir::PlanKind::Function:
        break;
    }
    return QString("Called function (plan %1)").arg(plan);
}

QString passTitle(const ir::Program& program, ir::PassId pass) {
    const std::vector<ir::PassId> passes = ir::passesOf(program, program.passes[pass].plan);
    const auto number = std::find(passes.begin(), passes.end(), pass) - passes.begin() + 1;
    return QString::number(number) + "  " + qs(program.passes[pass].name);
}

QString reasonInWords(const std::string& reason) {
    const QString words = qs(reason).replace('-', ' ');
    return words.left(1).toUpper() + words.mid(1);
}

std::vector<std::string> inputsOf(const profiler::Run& run) {
    std::vector<std::string> specs;
    for (const profiler::Call& call : run.trace.calls)
        if (run.device != profiler::Device::Imported && !call.inputs.empty() &&
            (specs.empty() || specs.back() != call.inputs))
            specs.push_back(call.inputs);
    return specs;
}

QString typeInWords(const std::string& type) {
    const auto tensor = ir::parseTensorType(type);
    if (!tensor)
        return qs(type);
    QStringList parts{tensor->dtype.empty() ? "any tensor" : qs(ir::shortDtype(tensor->dtype)) + " tensor"};
    if (tensor->sizes)
        parts << "shape " + sizesInWords(*tensor->sizes);
    if (tensor->strides)
        parts << "strides " + sizesInWords(*tensor->strides);
    if (!tensor->device.empty())
        parts << "on " + qs(tensor->device);
    if (tensor->requiresGrad)
        parts << (*tensor->requiresGrad ? "requiring grad" : "not requiring grad");
    return parts.join(", ");
}

QString duration(double nanoseconds) {
    return qs(formatDuration(std::llround(nanoseconds)));
}

} // namespace fusescope::ui
