#include "core/analysis/compile/rules.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

/// An op of ATen's names its arguments, and a Python function's are known by keyword or by position.
std::string_view argument(const ir::Node& node, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names)
        if (const std::string_view value = ir::attribute(node, name); !value.empty())
            return value;
    return {};
}

bool isZero(std::string_view number) {
    return number == "0" || number == "0.0";
}

bool runsAsInTraining(const ir::Node& node) {
    if (!ir::isAten(node.kind) && !node.kind.starts_with("torch::"))
        return false;
    const std::string_view name = ir::unqualified(node.kind);
    if (contains(name, "dropout")) {
        const std::string_view flag = argument(node, {"train", "training", "arg2"});
        const bool isOnByDefault = !ir::isAten(node.kind) && name.starts_with("dropout");
        return (flag.empty() ? isOnByDefault : flag == "True") && !isZero(argument(node, {"p", "arg1"}));
    }
    // Stochastic depth draws its mask with this, for a probability that is a constant.
    if (name.starts_with("bernoulli"))
        return !argument(node, {"p", "arg1"}).empty();
    if (name == "scaled_dot_product_attention") {
        const std::string_view probability = argument(node, {"dropout_p", "arg4"});
        return !probability.empty() && !isZero(probability);
    }
    // Without running statistics it takes its batch's in every mode.
    constexpr std::size_t withRunningStatistics = 5;
    return contains(name, "batch_norm") && node.inputs.size() == withRunningStatistics &&
           argument(node, {"training", "arg5"}) == "True";
}

} // namespace

void compiledInTraining(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    if (evidence.run.setup.backward || evidence.run.origin != run::Origin::Capture)
        return;
    std::vector<ir::NodeId> nodes;
    for (const ir::Pass& pass : program.passes)
        if (pass.stage == ir::Stage::Dynamo && program.plans[pass.plan].recompilation == 0)
            for (const ir::VersionId version : program.graphs[pass.graph])
                if (runsAsInTraining(program.versions[version]))
                    nodes.push_back(program.versions[version].id);
    if (nodes.empty())
        return;
    // AOTInductor's and TVM's variants export a Python model, which has been put in eval mode by then.
    const bool isExported =
        evidence.run.frontend == run::Frontend::Export && evidence.run.setup.compiler.empty();
    findings.push_back({
        .code = "training-mode",
        .title = isExported ? "The model was exported in training mode"
                            : "An op runs as in training in every mode",
        .message =
            concat(evidence.kindOf(nodes.front()), evidence.at(nodes.front()), " runs as in training",
                   nodes.size() > 1 ? concat(", as in ", plural(std::ssize(nodes) - 1, "other place")) : "",
                   ", so a sample's result varies with chance or with its batch.",
                   isExported ? " The program holds that as a constant, which eval() cannot change." : ""),
        .advice =
            isExported
                ? "Call model.eval(), and export it again."
                : "Pass training=self.training to the function, or a probability of 0 when not training.",
        .isFailure = true,
        .nodes = nodes,
    });
}

} // namespace fusescope::analysis::rules
