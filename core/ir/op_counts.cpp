#include "core/ir/op_counts.h"

#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/tensor_type.h"

#include <algorithm>
#include <map>

namespace fusescope::ir {

std::vector<OpCount> countOps(const Program& program) {
    const PassId last = lastPass(program, topPlan);
    const Graph graph(program, last == 0 ? 0 : program.passes[last].graph);
    const auto isTensor = [&](const Output& output) {
        const std::string& type = program.types[output.type];
        return parseTensorType(type) || type.find("Tensor") != std::string::npos;
    };
    std::map<std::string, OpCount> byKind;
    Graph::Index groupEnd = 0;
    for (Graph::Index index = 0; index < graph.size();) {
        const Node& node = graph[index];
        if (isFusionGroup(node.kind))
            groupEnd = std::max(groupEnd, graph.endOf(index));
        if (computes(node.kind) && std::ranges::any_of(node.outputs, isTensor)) {
            const std::string kind =
                node.kind == kind::pythonOp ? '^' + std::string(attribute(node, "name")) : node.kind;
            OpCount& count = byKind.try_emplace(kind, OpCount{kind}).first->second;
            if (index < groupEnd)
                ++count.fused;
            else
                count.unfused.push_back(node.id);
        }
        index = isFallback(node.kind) ? graph.endOf(index) : index + 1;
    }
    std::vector<OpCount> counts;
    for (auto& [kind, count] : byKind)
        counts.push_back(std::move(count));
    std::ranges::stable_sort(counts, std::greater(),
                             [](const OpCount& count) { return count.unfused.size(); });
    return counts;
}

} // namespace fusescope::ir
