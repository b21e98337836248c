#include "importers/graph_replays.h"

#include "core/ir/graph.h"
#include "core/ir/passes.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::importers {
namespace {

/// A node that launches work, with the names of that work.
struct Launcher {
    ir::NodeId node = 0;
    std::multiset<std::string_view> names;
};

class ReplayLinker {
public:
    explicit ReplayLinker(run::Run& run) : program_(run.program), trace_(run.trace) {
        for (const ir::Group& group : program_.groups)
            kernels_[group.node] = group.kernel;
        for (const ir::Pass& pass : program_.passes) {
            if (pass.stage != ir::Stage::Optimized)
                continue;
            const ir::Graph graph(program_, pass.graph);
            for (const ir::Graph::Index index : graph.children())
                order_[graph[0].id].push_back(graph[index].id);
        }
    }

    void link() {
        std::map<run::EventId, std::vector<run::EventId>> byRunOfPlan;
        for (run::EventId id = 1; id <= trace_.events.size(); ++id)
            if (const run::EventId plan = trace_.events[id].onGpu() ? planAround(id) : 0)
                byRunOfPlan[plan].push_back(id);
        for (auto& [plan, work] : byRunOfPlan) {
            std::ranges::stable_sort(work, {}, [&](run::EventId id) { return trace_.events[id].start; });
            learn(work);
            linkReplay(trace_.events[plan].node, work);
        }
    }

private:
    run::EventId planAround(run::EventId id) const {
        while (id != 0 &&
               (trace_.events[id].kind != run::EventKind::Node || !order_.contains(trace_.events[id].node)))
            id = trace_.events[id].parent;
        return id;
    }

    bool isReplayed(const run::Event& work) const { return trace_.launches[work.launch].inGraph; }

    void learn(const std::vector<run::EventId>& work) {
        std::set<ir::NodeId> renewed;
        for (const run::EventId id : work) {
            const run::Event& event = trace_.events[id];
            if (isReplayed(event))
                continue;
            if (renewed.insert(event.node).second)
                launched_[event.node].clear();
            launched_[event.node].insert(trace_.names[event.name]);
        }
    }

    void linkReplay(ir::NodeId plan, const std::vector<run::EventId>& work) {
        std::vector<Launcher> launchers;
        for (const ir::NodeId node : order_.at(plan))
            if (kernels_.contains(node))
                launchers.push_back({node, {kernels_.at(node)}});
            else if (node != plan)
                launchers.push_back({node, launched_[node]});
        auto current = launchers.begin();
        for (const run::EventId id : work) {
            run::Event& event = trace_.events.change(id);
            const std::string_view name = trace_.names[event.name];
            const auto owner = std::find_if(current, launchers.end(),
                                            [&](const Launcher& each) { return each.names.contains(name); });
            if (!isReplayed(event) || owner == launchers.end())
                continue;
            owner->names.erase(owner->names.find(name));
            event.node = owner->node;
            current = owner;
        }
    }

    const ir::Program& program_;
    run::Trace& trace_;
    std::map<ir::NodeId, std::string_view> kernels_;
    std::map<ir::NodeId, std::vector<ir::NodeId>> order_; ///< By the Param that stands for a plan.
    std::map<ir::NodeId, std::multiset<std::string_view>> launched_;
};

} // namespace

void linkGraphReplays(run::Run& run) {
    if (std::ranges::any_of(run.trace.launches, &run::Launch::inGraph))
        ReplayLinker(run).link();
}

} // namespace fusescope::importers
