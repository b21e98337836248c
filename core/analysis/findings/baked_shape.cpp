#include "core/analysis/findings/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

using Index = ir::Graph::Index;

/// A list of sizes with nothing computed in it, and no -1 to take up a change.
bool isFixedShape(const ir::Graph& graph, Index list) {
    const auto isFixed = [&](Index index) {
        return index != ir::Graph::none && graph[index].kind == ir::kind::constant &&
               ir::attribute(graph[index], "value").find('-') == std::string_view::npos;
    };
    if (list == ir::Graph::none || graph[list].kind != "prim::ListConstruct")
        return isFixed(list);
    return !graph[list].inputs.empty() &&
           std::ranges::all_of(graph.definitions(list), isFixed, &ir::Graph::Definition::node);
}

/// Why this node works for one size only, or nothing.
std::string whyFixed(const ir::Graph& graph, Index index) {
    const ir::Node& node = graph[index];
    const auto inputs = graph.definitions(index);
    if ((node.kind == "aten::view" || node.kind == "aten::reshape") && inputs.size() == 2 &&
        isFixedShape(graph, inputs[1].node))
        return "has a shape made of constants only";
    // Unbinding a few packed tensors, such as q, k and v, is no loop.
    constexpr std::size_t mostPacked = 4;
    if (node.kind == "aten::unbind")
        for (const Index user : graph.users(index))
            if (graph[user].kind == "prim::ListUnpack" && graph[user].outputs.size() > mostPacked)
                return concat("must give exactly ", plural(std::ssize(graph[user].outputs), "piece"),
                              ", as the loop over it was unrolled");
    return {};
}

} // namespace

void bakedShape(const Evidence& evidence, Findings& findings) {
    const ir::Graph graph = tracedGraph(evidence);
    Finding finding{
        .code = "baked-shape", .title = "Tracing froze an input's size into the graph", .plan = 1};
    std::vector<bool> fromInputs(graph.size());
    for (Index index = 0; index < graph.size(); ++index) {
        const auto dependsOnInputs = [&](const ir::Graph::Definition& input) {
            return input.node == 0 ? input.output > 0
                                   : input.node != ir::Graph::none && fromInputs[input.node]; // Not `self`.
        };
        fromInputs[index] = std::ranges::any_of(graph.definitions(index), dependsOnInputs);
        const std::string why = fromInputs[index] ? whyFixed(graph, index) : "";
        if (why.empty())
            continue;
        if (finding.nodes.empty())
            finding.message = concat(graph[index].kind, evidence.at(graph[index].id), ' ', why,
                                     ", so inputs of another size will raise.");
        finding.nodes.push_back(graph[index].id);
    }
    if (finding.nodes.empty())
        return;
    if (finding.nodes.size() > 1)
        finding.message += concat(" There are ", plural(std::ssize(finding.nodes), "such place"), '.');
    finding.advice =
        "Pass x.size(0) along as it is, without int() or len(), and script loops instead of tracing them.";
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
