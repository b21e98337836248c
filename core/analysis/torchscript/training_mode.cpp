#include "core/analysis/torchscript/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace fusescope::analysis::rules {
namespace {

using Index = ir::Graph::Index;

/// The inputs that decide whether an op behaves as in training.
struct Switch {
    std::size_t flag;
    std::size_t subject; ///< It has no effect when this is 0 or None: a probability, or running statistics.
};

constexpr Switch dropout{2, 1};

std::optional<Switch> switchOf(const SavedGraph& saved, Index index) {
    const ir::Node& node = saved[index];
    const std::string_view name = ir::unqualified(node.kind);
    if (contains(name, "dropout") && node.inputs.size() == 3)
        return dropout;
    if (name == "batch_norm")
        return Switch{5, 3};
    if (name == "lstm" || name == "gru" || name == "rnn_tanh" || name == "rnn_relu")
        // A packed sequence's batch sizes come before the parameters, and move the rest along.
        return node.inputs.size() > 3 && saved.holdsTensors(saved.definitions(index)[3]) ? Switch{7, 6}
                                                                                         : Switch{6, 5};
    return std::nullopt;
}

bool isUnset(std::string_view constant) {
    return constant == "None" || constant == "0" || constant == "0.";
}

bool readsTrainingAsTrue(const SavedGraph& saved, Index index) {
    const ir::Program& program = saved.program();
    return index != ir::Graph::none && saved[index].kind == ir::kind::getAttr &&
           ir::attribute(saved[index], "name") == "training" && !program.modules.empty() &&
           program.modules[std::max(program.nodes[saved[index].id].module, 1)].training;
}

enum class Reach { Never, Sometimes, Always };

/// By the branches around it. F.dropout has one for `inplace`, which is a constant.
Reach reachOf(const SavedGraph& saved, Index index) {
    Reach reach = Reach::Always;
    for (Index outer = saved.parentOf(index); outer != ir::Graph::none;
         index = std::exchange(outer, saved.parentOf(outer))) {
        const std::string_view condition =
            saved[outer].kind == ir::kind::branch ? saved.constantInput(outer, 0) : "";
        if (condition == (saved[index].block == 0 ? "0" : "1"))
            return Reach::Never;
        if (saved[outer].kind == ir::kind::branch && condition.empty())
            reach = Reach::Sometimes;
    }
    return reach;
}

struct Affected {
    std::vector<ir::NodeId> byMode;     ///< They read a module's `training`, and it is true.
    std::vector<ir::NodeId> byConstant; ///< They are on, whatever the mode.
};

Affected findAffected(const SavedGraph& saved, bool isTraced) {
    Affected affected;
    for (Index index = 0; index < saved.size(); ++index) {
        const std::optional<Switch> inputs = switchOf(saved, index);
        const Reach reach = reachOf(saved, index);
        if (reach == Reach::Never || (inputs && isUnset(saved.constantInput(index, inputs->subject))))
            continue;
        if (std::ranges::any_of(saved.definitions(index),
                                [&](const auto& input) { return readsTrainingAsTrue(saved, input.node); }))
            affected.byMode.push_back(saved[index].id);
        else if (inputs && saved.constantInput(index, inputs->flag) == "1" &&
                 (isTraced || (inputs->flag == dropout.flag && reach == Reach::Always)))
            affected.byConstant.push_back(saved[index].id);
    }
    return affected;
}

} // namespace

void trainingMode(const Evidence& evidence, Findings& findings) {
    if (evidence.run.setup.backward)
        return;
    const bool isTraced = evidence.run.setup.traced;
    Affected affected = findAffected(evidence.saved, isTraced);
    const bool isBaked = affected.byMode.empty();
    std::vector<ir::NodeId>& nodes = isBaked ? affected.byConstant : affected.byMode;
    if (nodes.empty())
        return;
    // A module's own checks also branch on the mode, but its op is what the user knows.
    const auto hasSwitch = [&](ir::NodeId node) {
        return switchOf(evidence.saved, evidence.saved.indexOf(node)).has_value();
    };
    const bool isOp = std::ranges::any_of(nodes, hasSwitch);
    if (isOp)
        std::erase_if(nodes, std::not_fn(hasSwitch));
    findings.push_back({
        .code = "training-mode",
        .title = !isBaked   ? "The model was saved in training mode"
                 : isTraced ? "The model was traced in training mode"
                            : "Dropout is on in every mode",
        .message =
            concat(isOp ? evidence.kindOf(nodes.front()) : "The code", evidence.at(nodes.front()),
                   " runs as in training",
                   nodes.size() > 1 ? concat(", as in ", plural(std::ssize(nodes) - 1, "other place")) : "",
                   isOp ? ", so a sample's result varies with chance or with its batch." : ".",
                   isBaked ? " The graph holds that as a constant, which eval() cannot change." : ""),
        .advice = isBaked && !isTraced ? "Pass training=self.training to the function, whose default is True."
                                       : "Call model.eval() before scripting or tracing it for inference.",
        .isFailure = isOp,
        .plan = 1,
        .nodes = nodes,
    });
}

} // namespace fusescope::analysis::rules
