#include "importers/graph_captures.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

/// Only Inductor's kernels have the names of their ops, so those and the count are all there is to check.
bool fits(const ir::Program& program, const CapturedGraph& graph, std::span<const std::string_view> work) {
    return std::ranges::equal(graph.launches, work, [&](const auto& launch, std::string_view name) {
        const std::string_view kind =
            launch.second != 0 ? program.versions[launch.second].kind : std::string_view();
        return !kind.starts_with("triton_") || name.starts_with(kind);
    });
}

bool areAlike(const ir::Program& program, const CapturedGraph& first, const CapturedGraph& second) {
    return std::ranges::equal(first.launches, second.launches, [&](const auto& a, const auto& b) {
        if (a.second == 0 || b.second == 0)
            return a.second == b.second;
        return program.versions[a.second].kind == program.versions[b.second].kind &&
               program.versions[a.second].attributes == program.versions[b.second].attributes &&
               program.nodes[a.second].module == program.nodes[b.second].module;
    });
}

} // namespace

const CapturedGraph* graphReplayed(const ir::Program& program, std::span<const CapturedGraph> graphs,
                                   std::span<const std::string_view> work, std::int64_t tokens) {
    std::vector<const CapturedGraph*> fitting;
    for (const CapturedGraph& graph : graphs)
        if ((graph.tokens == 0 || graph.tokens >= tokens) && fits(program, graph, work))
            fitting.push_back(&graph);
    if (fitting.empty())
        return nullptr;
    // A server pads a batch to the smallest graph that takes it.
    const CapturedGraph* smallest = *std::ranges::min_element(fitting, {}, &CapturedGraph::tokens);
    const bool isSure = std::ranges::all_of(fitting, [&](const CapturedGraph* other) {
        return (tokens > 0 && smallest->tokens > 0 && other->tokens > smallest->tokens) ||
               areAlike(program, *smallest, *other);
    });
    return isSure ? smallest : nullptr;
}

} // namespace fusescope::importers
