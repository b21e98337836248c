#include "core/analysis/facts/traffic.h"

#include "core/analysis/facts/arithmetic.h"
#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis {
namespace {

using Index = ir::Graph::Index;

/// Adds up tensors' sizes, and remembers whether any was unknown.
class Scales {
public:
    Scales(const ir::Graph& graph, const ir::ValueTypes& types) : graph_(graph), types_(types) {}

    bool allKnown() const { return allKnown_; }

    double outputs(Index node) {
        double sum = 0;
        for (const ir::Output& output : graph_[node].outputs)
            sum += bytesOf(output);
        return sum;
    }

    /// What the op reads and writes when it runs by itself.
    double moved(Index node) {
        const std::string& kind = graph_[node].kind;
        if (looksUp(kind))
            return inputs(node, 1) + 2 * outputs(node);
        return updatesSome(kind) ? 2 * inputs(node, 1) : inputs(node) + outputs(node);
    }

    /// A tensor that is passed twice is read once.
    double inputs(Index node, std::size_t first = 0) {
        const auto all = graph_.definitions(node);
        std::vector<ir::Graph::Definition> sources(
            all.begin() + static_cast<std::ptrdiff_t>(std::min(first, all.size())), all.end());
        std::set<std::pair<Index, int>> seen;
        double sum = 0;
        while (!sources.empty()) {
            const ir::Graph::Definition source = sources.back();
            sources.pop_back();
            if (source.node == ir::Graph::none || !seen.emplace(source.node, source.output).second)
                continue;
            if (graph_[source.node].kind == ir::kind::listConstruct)
                sources.insert(sources.end(), graph_.definitions(source.node).begin(),
                               graph_.definitions(source.node).end());
            else
                sum += bytesOf(graph_[source.node].outputs[source.output]);
        }
        return sum;
    }

private:
    double bytesOf(const ir::Output& output) {
        const auto tensor = ir::parseTensorType(types_.of(output));
        if (!tensor)
            return 0;
        allKnown_ = allKnown_ && tensor->elements() && tensor->elementBytes() > 0;
        return static_cast<double>(tensor->elements().value_or(0)) * tensor->elementBytes();
    }

    const ir::Graph& graph_;
    const ir::ValueTypes& types_;
    bool allKnown_ = true;
};

} // namespace

std::optional<Traffic> groupTraffic(const ir::Program& program, const ir::ValueTypes& types,
                                    ir::GroupId group) {
    const ir::PassId pass = ir::lastPass(program, program.groups[group].plan);
    return groupTraffic(ir::Graph(program, pass != 0 ? program.passes[pass].graph : 0), types, group);
}

std::optional<Traffic> groupTraffic(const ir::Graph& graph, const ir::ValueTypes& types, ir::GroupId group) {
    const ir::Program& program = graph.program();
    const ir::Group& row = program.groups[group];
    const Index node = graph.indexOf(row.node);
    if (node == ir::Graph::none ||
        (row.guard != 0 && program.guards[row.guard].kind == ir::kind::dynamicGuard))
        return std::nullopt;

    Scales scales(graph, types);
    double fused = 0;
    double unfused = 0;
    for (const Index member : graph.children(node)) {
        const std::string& kind = graph[member].kind;
        if (kind == ir::kind::param || kind == ir::kind::constant)
            fused += scales.outputs(member);
        else if (kind == ir::kind::result)
            fused += scales.inputs(member);
        else if (ir::isAten(kind) && !ir::isView(kind))
            unfused += scales.moved(member);
    }
    // Only the compiler knows how much of each buffer its kernel touches.
    fused = row.bytesWritten > 0 ? static_cast<double>(row.bytesRead) + static_cast<double>(row.bytesWritten)
                                 : fused;
    if (!scales.allKnown() || fused <= 0 || std::max(fused, unfused) > 1e18)
        return std::nullopt;
    return Traffic{static_cast<std::int64_t>(fused), static_cast<std::int64_t>(unfused)};
}

} // namespace fusescope::analysis
