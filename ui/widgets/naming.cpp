#include "ui/widgets/naming.h"

#include "core/ir/node_names.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::ui {
namespace {

/// A Document's index.
struct Names : ir::NodeNames {
    explicit Names(const Document& document) : NodeNames(document.program(), document.index<ir::Lineage>()) {}
};

QString sizesInWords(ir::TensorType::Sizes sizes) {
    std::ranges::replace(sizes, std::string("*"), "any");
    return qs(concat('[', join(sizes, ", "), ']'));
}

} // namespace

ir::GuardId guardAt(const Document& document, ir::NodeId node) {
    return document.index<Names>().guardAt(node);
}

ir::GroupId groupAt(const Document& document, ir::NodeId node) {
    return document.index<Names>().groupAt(node);
}

Role nodeRole(const Document& document, ir::NodeId node) {
    if (const Names& names = document.index<Names>(); names.guardAt(node))
        return names.role(node) == ir::Role::Fallback ? Role::Fallback : Role::Guard;
    const ir::Node* row = document.index<ir::Lineage>().latest(node);
    return !row ? Role::Op : ir::isGraphBreak(*row) ? Role::Break : Theme::roleOf(row->kind);
}

QString nodeTitle(const Document& document, ir::NodeId node) {
    return qs(document.index<Names>().title(node));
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
    return qs(document.index<Names>().planTitle(plan, document.run().setup.method));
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

std::vector<std::string> inputsOf(const run::Run& run) {
    constexpr std::size_t mostRecorded = 12;
    std::vector<std::string> specs;
    for (const run::Call& call : run.trace.calls)
        if (!run.isImported() && !call.inputs.empty() &&
            (run.origin == run::Origin::Record
                 ? specs.size() < mostRecorded && std::ranges::count(specs, call.inputs) == 0
                 : specs.empty() || specs.back() != call.inputs))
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
