#include "core/ir/kinds.h"
#include "core/layout/wiring.h"

#include <algorithm>

namespace fusescope::layout {
namespace {

constexpr int neighbourhoodSteps = 2;

/// The node that each one counts as while searching: a guard with its group and fallback is one step, and
/// so is any subgraph. A block's Return counts as its owner.
std::vector<NodeIndex> findAtoms(const ir::Graph& graph) {
    std::vector<NodeIndex> atoms(graph.size(), none);
    for (NodeIndex index = 0; index < graph.size(); ++index) {
        if (atoms[index] != none)
            continue;
        const NodeIndex guard = guardOf(graph, index);
        const bool whole =
            guard != none || ir::isGroup(graph[index].kind) || ir::isFallback(graph[index].kind);
        const bool result = graph[index].kind == ir::kind::result && graph.parentOf(index) != none;
        std::fill(atoms.begin() + index, atoms.begin() + (whole ? graph.endOf(index) : index + 1),
                  result ? graph.parentOf(index) : index);
        if (guard != none)
            atoms[guard] = index;
    }
    return atoms;
}

/// Marks what lies within `steps` of the seed. Profile nodes cost no step.
void search(const ir::Graph& graph, const std::vector<std::vector<NodeIndex>>& next, NodeIndex seed,
            int steps, std::vector<bool>& kept) {
    std::vector<bool> seen(next.size());
    std::vector<NodeIndex> frontier{seed};
    for (; steps > 0 && !frontier.empty(); --steps) {
        std::vector<NodeIndex> reached;
        for (std::size_t at = 0; at < frontier.size(); ++at) {
            for (const NodeIndex node : next[frontier[at]]) {
                if (!seen[node])
                    (ir::isProfile(graph[node].kind) ? frontier : reached).push_back(node);
                seen[node] = kept[node] = true;
            }
        }
        frontier = std::move(reached);
    }
}

} // namespace

void narrow(Wiring& wiring, const ir::Graph& graph, const Focus& focus) {
    const NodeIndex focused = graph.indexOf(focus.node);
    if (focus.reach == Focus::Reach::Everything || focused == none || wiring.hosts[focused] == none)
        return;
    const std::vector<NodeIndex> atoms = findAtoms(graph);
    std::vector<std::vector<NodeIndex>> producers(graph.size());
    std::vector<std::vector<NodeIndex>> consumers(graph.size());
    for (const Flow& flow : wiring.flows) {
        producers[atoms[flow.to.node]].push_back(atoms[flow.from.node]);
        consumers[atoms[flow.from.node]].push_back(atoms[flow.to.node]);
    }

    const NodeIndex seed = atoms[wiring.hosts[focused]];
    const int steps = focus.reach == Focus::Reach::Neighbours ? neighbourhoodSteps : graph.size();
    std::vector<bool> kept(graph.size());
    std::fill(kept.begin() + seed, kept.begin() + graph.endOf(seed), true);
    if (focus.reach != Focus::Reach::Consumers)
        search(graph, producers, seed, steps, kept);
    if (focus.reach != Focus::Reach::Producers)
        search(graph, consumers, seed, steps, kept);
    for (NodeIndex index = graph.size() - 1; index >= 0; --index)
        if (kept[atoms[index]] && graph.parentOf(index) != none)
            kept[graph.parentOf(index)] = true;

    for (NodeIndex index = 0; index < graph.size(); ++index)
        wiring.shown[index] = wiring.shown[index] && kept[atoms[index]];
    for (NodeIndex& host : wiring.hosts)
        host = host != none && wiring.shown[host] ? host : none;
    std::erase_if(wiring.flows, [&](const Flow& flow) {
        return !wiring.shown[flow.from.node] || !wiring.shown[flow.to.node];
    });
}

} // namespace fusescope::layout
