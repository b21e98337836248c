#include "core/ir/torchscript/fusion.h"

#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/torchscript/written_graph.h"
#include "core/support/text.h"

#include <algorithm>
#include <unordered_map>

namespace fusescope::ir::text {
namespace {

using Index = Graph::Index;

/// The `prim::If` that a guard decides. nvFuser first joins its guard with other conditions.
Index branchOf(const Graph& graph, Index guard) {
    constexpr int mostConditions = 64;
    Index condition = guard;
    for (int joined = 0; joined < mostConditions && condition != Graph::none; ++joined) {
        const auto users = graph.users(condition);
        condition = Graph::none;
        for (const Index user : users) {
            if (graph[user].kind == kind::branch)
                return user;
            if (isAten(graph[user].kind, "__and__"))
                condition = user;
        }
    }
    return Graph::none;
}

std::vector<std::string> expectedTypes(const Program& program, const Node& guard) {
    std::vector<std::string> types;
    const std::string_view list = attribute(guard, "types");
    if (list.size() > 2)
        for (const std::string_view type : splitList(list.substr(1, list.size() - 2)))
            types.emplace_back(type);
    else if (isClassicGuard(guard.kind) ||
             guard.kind == kind::typeCheck) // Before 1.8, only their outputs say.
        for (const Output& output : guard.outputs)
            types.push_back(program.types[output.type]);
    types.resize(std::min(types.size(), guard.inputs.size()));
    return types;
}

/// NNC names a kernel after its ops. A long name ends in a hash instead, and a repeated one in a number.
bool couldBeKernelOf(std::string_view kernel, const Group& group) {
    constexpr std::size_t longestName = 40;
    constexpr std::size_t keptOfLongName = 19;
    std::string name = "fused";
    for (const std::string& op : group.ops)
        name += concat('_', unqualified(op));
    if (name.size() > longestName)
        return kernel.starts_with(name.substr(0, keptOfLongName));
    return kernel.starts_with(name) &&
           kernel.find_first_not_of("_0123456789", name.size()) == std::string_view::npos;
}

} // namespace

void tieGuardsToGroups(Program& program, GraphId id, NodeId firstNew) {
    const Graph graph(program, id);
    std::unordered_map<Index, NodeId> groupUnder;
    for (Index index = 0; index < graph.size(); ++index)
        if (isGroup(graph[index].kind) && graph[index].block == 0)
            groupUnder.try_emplace(graph.parentOf(index), graph[index].id);
    for (Index guard = 0; guard < graph.size(); ++guard) {
        if (!isGuard(graph[guard].kind) || isClassicGuard(graph[guard].kind))
            continue;
        const Index branch = branchOf(graph, guard);
        if (branch == Graph::none || !groupUnder.contains(branch))
            continue;
        for (const NodeId node : {graph[guard].id, graph[branch].id})
            if (node >= firstNew && node > groupUnder[branch])
                program.nodes[node].origins = {groupUnder[branch]};
    }
}

int addGuardsAndGroups(Program& program, PlanId plan, GraphId id, const std::vector<Group>& kernels) {
    const Graph graph(program, id);
    std::unordered_map<Index, GuardId> guardOfBranch;
    std::vector<Group> groups;
    for (Index index = 0; index < graph.size();) {
        const Node& node = graph[index];
        if (isGuard(node.kind)) {
            const Index branch = isClassicGuard(node.kind) ? index : branchOf(graph, index);
            const GuardId guard =
                program.guards.add({plan, node.id, branch == Graph::none ? 0 : graph[branch].id, node.kind,
                                    expectedTypes(program, node)});
            if (branch != Graph::none)
                guardOfBranch.try_emplace(branch, guard);
        } else if (isFusionGroup(node.kind)) {
            Group& group = groups.emplace_back(Group{plan, node.id, guardOfBranch[graph.parentOf(index)]});
            for (Index member = index + 1; member < graph.endOf(index); ++member)
                if (isAten(graph[member].kind))
                    group.ops.push_back(graph[member].kind);
        }
        index = isFusionGroup(node.kind) || isFallback(node.kind) ? graph.endOf(index) : index + 1;
    }

    int unplaced = 0;
    auto next = groups.begin();
    for (const Group& kernel : kernels) {
        const auto found = std::find_if(next, groups.end(), [&](const Group& group) {
            return kernel.source.empty() ? kernels.size() == groups.size()
                                         : couldBeKernelOf(kernel.kernel, group);
        });
        if (found == groups.end()) {
            ++unplaced;
            continue;
        }
        std::tie(found->kernel, found->loopNest, found->source, found->grid, found->block) =
            std::tie(kernel.kernel, kernel.loopNest, kernel.source, kernel.grid, kernel.block);
        next = found + 1;
    }
    for (Group& group : groups) {
        if (group.source.empty())
            group.error = "The text has none. Open the model, or log >>cuda_codegen as well, on a GPU.";
        program.groups.add(std::move(group));
    }
    return unplaced;
}

} // namespace fusescope::ir::text
