#include "core/analysis/torchscript/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis::rules {
namespace {

using Index = ir::Graph::Index;

bool isReshape(const ir::Node& node) {
    return ir::isAten(node.kind, "view") || ir::isAten(node.kind, "reshape");
}

/// A list of sizes with nothing computed in it, and no -1 to take up a change.
bool isFixedShape(const ir::Graph& graph, Index list) {
    const auto isFixed = [&](Index index) {
        return index != ir::Graph::none && graph[index].kind == ir::kind::constant &&
               ir::attribute(graph[index], "value").find('-') == std::string_view::npos;
    };
    if (list == ir::Graph::none || graph[list].kind != ir::kind::listConstruct)
        return isFixed(list);
    return !graph[list].inputs.empty() &&
           std::ranges::all_of(graph.definitions(list), isFixed, &ir::Graph::Definition::node);
}

/// Why this node works for one size only, or nothing.
std::string whyFixed(const ir::Graph& graph, Index index) {
    const ir::Node& node = graph[index];
    const auto inputs = graph.definitions(index);
    if (isReshape(node) && inputs.size() == 2 && isFixedShape(graph, inputs[1].node))
        return "has a shape made of constants only";
    // Unbinding a few packed tensors, such as q, k and v, is no loop.
    constexpr std::size_t mostPacked = 4;
    if (ir::isAten(node.kind, "unbind"))
        for (const Index user : graph.users(index))
            if (graph[user].kind == ir::kind::listUnpack && graph[user].outputs.size() > mostPacked)
                return concat("must give exactly ", plural(std::ssize(graph[user].outputs), "piece"),
                              ", as the loop over it was unrolled");
    return {};
}

/// The texts of a list's elements, empty for those that are computed. Nothing if the list itself is.
std::vector<std::string_view> elementsOf(const SavedGraph& graph, Index index, std::size_t position) {
    const Index list = graph.input(index, position);
    std::vector<std::string_view> elements;
    if (list != ir::Graph::none && graph[list].kind == ir::kind::listConstruct) {
        for (std::size_t each = 0; each < graph[list].inputs.size(); ++each)
            elements.push_back(graph.constantInput(list, each));
    } else if (const std::string_view text = graph.constantInput(index, position); text.starts_with('[')) {
        for (const std::string_view element : split(text.substr(1, text.size() - 2), ','))
            elements.push_back(trim(element));
    }
    return elements;
}

/// Whether the first dimension of its result is that of its first input. In doubt it is not.
bool keepsFirstDimension(const SavedGraph& graph, Index index) {
    static const std::set<std::string_view> reordering{"t",      "index",  "einsum", "unbind",
                                                       "repeat", "expand", "stack"};
    static const std::set<std::string_view> alongDimensions{
        "select", "slice",     "narrow",  "sum",       "mean",    "max", "min",         "amax",
        "amin",   "transpose", "squeeze", "unsqueeze", "flatten", "cat", "index_select"};
    const std::string_view name = ir::unqualified(graph[index].kind);
    const std::vector<std::string_view> list = elementsOf(graph, index, 1);
    if (isReshape(graph[index]))
        return !list.empty() && list.front().empty();
    if (name == "permute")
        return !list.empty() && list.front() == "0";
    if (!alongDimensions.contains(name))
        return !reordering.contains(name);
    if (name == "slice" && graph.constantInput(index, 2) == "0" && graph.constantInput(index, 3).size() > 10)
        return true; // It ends at the largest integer: `x[:]`.
    const auto isLater = [](std::string_view dimension) {
        return !dimension.empty() && dimension != "0" && dimension != "None";
    };
    return list.empty() ? isLater(graph.constantInput(index, 1)) &&
                              (name != "transpose" || isLater(graph.constantInput(index, 2)))
                        : std::ranges::all_of(list, isLater);
}

/// A reshape that names the traced batch outright, and so lets its -1 take up any other batch.
bool foldsBatch(const SavedGraph& graph, Index index, const std::string& batch) {
    const std::vector<std::string_view> sizes = elementsOf(graph, index, 1);
    if (!isReshape(graph[index]) || sizes.empty() || sizes.front() != batch ||
        std::ranges::count(sizes, "-1") == 0)
        return false;
    Index source = graph.input(index, 0);
    while (source > 0 && keepsFirstDimension(graph, source))
        source = graph.input(source, 0);
    return source == 0;
}

} // namespace

void bakedShape(const Evidence& evidence, Findings& findings) {
    if (!evidence.run.setup.traced)
        return;
    const SavedGraph& graph = evidence.saved;
    const std::string batch =
        evidence.run.setup.tracedBatch > 0 ? std::to_string(evidence.run.setup.tracedBatch) : "";
    Finding finding{
        .code = "baked-shape", .title = "Tracing froze an input's size into the graph", .plan = 1};
    std::vector<bool> fromInputs(graph.size());
    for (Index index = 0; index < graph.size(); ++index) {
        const auto dependsOnInputs = [&](const ir::Graph::Definition& input) {
            return input.node == 0 ? input.output > 0
                                   : input.node != ir::Graph::none && fromInputs[input.node]; // Not `self`.
        };
        fromInputs[index] = std::ranges::any_of(graph.definitions(index), dependsOnInputs);
        if (!fromInputs[index])
            continue;
        const bool isSilent = !batch.empty() && foldsBatch(graph, index, batch);
        const std::string why = isSilent
                                    ? concat("has the traced batch, ", batch, ", as a constant beside a -1")
                                    : whyFixed(graph, index);
        if (why.empty())
            continue;
        if (finding.nodes.empty()) {
            finding.message =
                concat(graph[index].kind, evidence.at(graph[index].id), ' ', why,
                       isSilent ? ", so another batch is regrouped into the wrong shape, with no error here."
                                : ", so inputs of another size will raise.");
            finding.isFailure = isSilent;
        }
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
