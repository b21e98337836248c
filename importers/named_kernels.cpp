#include "importers/named_kernels.h"

#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/node_names.h"
#include "core/ir/passes.h"
#include "core/support/text.h"
#include "importers/graph_replays.h"

#include <algorithm>
#include <set>

namespace fusescope::importers {
namespace {

using run::EventId;
using run::EventKind;

/// Parents are earlier rows, so one pass reaches everything inside.
void passNodesInwards(run::Trace& trace) {
    for (EventId id = 1; id <= trace.events.size(); ++id)
        if (run::Event& event = trace.events.change(id); event.node == 0 && event.parent != 0)
            event.node = trace.events[event.parent].node;
}

/// "CudaCodeGen::kernel1(CudaCodeGen::Tensor<float, 2>)" gives "kernel1".
std::string_view bareName(std::string_view kernel) {
    return ir::unqualified(kernel.substr(0, kernel.find('(')));
}

/// The outermost op of nvFuser's own around a kernel, which all of a group's kernels share.
EventId groupOpAround(const run::Trace& trace, EventId id) {
    EventId found = 0;
    for (; id != 0; id = trace.events[id].parent)
        found = contains(trace.names[trace.events[id].name], "CudaFusionGroup") ? id : found;
    return found;
}

/// nvFuser may split a group into several kernels. Those that one op launched belong together.
std::vector<std::vector<const ir::Group*>> dumpsByGroup(const run::Trace& trace,
                                                        const std::vector<ir::Group>& dumps) {
    std::map<std::string_view, EventId> firstOps;
    for (EventId id = 1; id <= trace.events.size(); ++id)
        if (trace.events[id].kind == EventKind::Kernel)
            firstOps.try_emplace(bareName(trace.names[trace.events[id].name]), groupOpAround(trace, id));
    std::vector<std::vector<const ir::Group*>> together;
    for (EventId previous = 0; const ir::Group& dump : dumps) {
        const EventId op = firstOps[bareName(dump.kernel)];
        if (op == 0 || op != previous)
            together.emplace_back();
        together.back().push_back(&dump);
        previous = op;
    }
    return together;
}

void giveOutDumps(run::Run& run, const std::vector<ir::Group>& dumps,
                  std::multimap<std::string_view, ir::NodeId>& owners) {
    ir::Program& program = run.program;
    std::vector<ir::GroupId> groups;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id)
        if (std::ranges::find(program.versions, program.groups[id].node, &ir::Node::id)->kind ==
            ir::kind::nvFuserGroup)
            groups.push_back(id);
    const auto together = dumpsByGroup(run.trace, dumps);
    if (together.size() != groups.size() && !dumps.empty())
        run.warnings.add(concat("nvFuser printed kernels for ", plural(std::ssize(together), "group"),
                                " and the graphs have ", groups.size(), ", so which is whose is not known."));
    for (std::size_t at = 0; at < groups.size() && together.size() == groups.size(); ++at) {
        ir::Group& group = program.groups[groups[at]];
        group.kernel = bareName(together[at].front()->kernel);
        group.error.clear();
        for (const ir::Group* dump : together[at]) {
            group.source += concat(group.source.empty() ? "" : "\n", dump->source);
            owners.emplace(bareName(dump->kernel), group.node);
        }
    }
}

/// What a plan launches, in order, by the name that its op has on the timeline.
std::vector<std::pair<std::string_view, ir::NodeId>> launchesOf(const ir::Program& program, ir::PlanId plan) {
    std::vector<std::pair<std::string_view, ir::NodeId>> launches;
    const ir::Graph graph(program, program.passes[ir::lastPass(program, plan)].graph);
    for (const ir::Graph::Index index : graph.children()) {
        const auto group = std::ranges::find(program.groups, graph[index].id, &ir::Group::node);
        launches.emplace_back(group != program.groups.end() ? group->kernel : graph[index].kind,
                              graph[index].id);
    }
    return launches;
}

/// By the compile id of the region around it.
ir::PlanId frameAround(const run::Run& run, EventId id) {
    constexpr std::string_view region = "Torch-Compiled Region: ";
    while (id != 0 && !run.trace.names[run.trace.events[id].name].starts_with(region))
        id = run.trace.events[id].parent;
    for (ir::PlanId plan = 1; plan <= run.program.plans.size() && id != 0; ++plan)
        if (const ir::Plan& row = run.program.plans[plan];
            row.kind == ir::PlanKind::Frame &&
            run.trace.names[run.trace.events[id].name] == concat(region, row.frame, '/', row.recompilation))
            return plan;
    return 0;
}

/// The plans that "## Call CompiledFxGraph KEY ##" may be a run of, in the order in which they take turns.
std::vector<ir::PlanId> plansRunBy(const run::Run& run, EventId id, const PlansByKey& plans) {
    const ir::Program& program = run.program;
    const std::vector<std::string_view> words = split(run.trace.names[run.trace.events[id].name], ' ');
    const auto keyed = plans.find(words.size() > 3 ? words[3] : "");
    if (keyed != plans.end() && keyed->second.size() == 1)
        return {*keyed->second.begin()};
    const ir::PlanId frame = frameAround(run, id);
    std::vector<ir::PlanId> found;
    for (ir::PlanId plan = frame; plan != 0 && plan <= program.plans.size(); ++plan)
        if ((plan == frame || program.plans[plan].parent == frame) &&
            program.plans[plan].kind != ir::PlanKind::Backward &&
            ir::passAt(program, plan, ir::Stage::Optimized) != 0 &&
            (keyed == plans.end() || keyed->second.contains(plan)))
            found.push_back(plan);
    if (!found.empty() || keyed == plans.end())
        return found.empty() && frame != 0 ? std::vector{frame} : found;
    return {keyed->second.rbegin(), keyed->second.rend()}; // A backward pass takes the last part first.
}

/// After a hit in AOTAutograd's cache a backward plan has neither. It is the only one, of those whose forward
/// plan has run, that launches just what these ops are, unless parts of one graph are alike.
std::vector<ir::PlanId> backwardsLaunching(const run::Run& run, const std::vector<EventId>& ops,
                                           const std::set<ir::PlanId>& forwards) {
    const auto isLaunch = [](std::string_view name) {
        return name.starts_with("triton_") || name.ends_with("mm") || contains(name, "convolution");
    };
    std::vector<std::string_view> seen;
    for (const EventId op : ops)
        if (const std::string& name = run.trace.names[run.trace.events[op].name]; isLaunch(name))
            seen.emplace_back(name);
    std::vector<ir::PlanId> fitting;
    for (ir::PlanId plan = 1; plan <= run.program.plans.size(); ++plan) {
        if (const ir::Plan& row = run.program.plans[plan]; row.kind != ir::PlanKind::Backward ||
                                                           !forwards.contains(row.parent) ||
                                                           ir::startOfPlan(run.program, plan) == 0)
            continue;
        std::vector<std::string_view> planned;
        for (const auto& launch : launchesOf(run.program, plan))
            if (isLaunch(launch.first))
                planned.push_back(launch.first);
        if (planned == seen)
            fitting.push_back(plan);
    }
    const auto frameOf = [&](ir::PlanId plan) {
        return ir::enclosingPlan(run.program, plan, ir::PlanKind::Frame);
    };
    if (!std::ranges::all_of(fitting,
                             [&](ir::PlanId plan) { return frameOf(plan) == frameOf(fitting.front()); }))
        return {};
    return {fitting.rbegin(), fitting.rend()};
}

} // namespace

void linkPrintedGroups(run::Run& run, const std::vector<ir::Group>& dumps) {
    run::Trace& trace = run.trace;
    std::multimap<std::string_view, ir::NodeId> owners;
    for (const ir::Group& group : run.program.groups)
        if (!group.kernel.empty())
            owners.emplace(group.kernel, group.node);
    giveOutDumps(run, dumps, owners);
    for (EventId id = 1; id <= trace.events.size(); ++id) {
        const std::string_view name = bareName(trace.names[trace.events[id].name]);
        if (owners.count(name) != 1)
            continue;
        const EventId op = trace.events[id].onGpu() ? groupOpAround(trace, id) : id;
        run::Event& owner = trace.events.change(op != 0 ? op : id);
        owner.node = owners.find(name)->second;
        owner.kind = op != 0 ? EventKind::Node : owner.kind;
    }
    passNodesInwards(trace);
}

void linkLoggedPlans(run::Run& run, const PlansByKey& plans) {
    run::Trace& trace = run.trace;
    std::map<EventId, std::vector<EventId>> inside; // What each run of a plan called directly.
    for (EventId id = 1; id <= trace.events.size(); ++id) {
        if (trace.names[trace.events[id].name].starts_with("## Call CompiledFxGraph"))
            inside[id];
        else if (const auto plan = inside.find(trace.events[id].parent); plan != inside.end())
            plan->second.push_back(id);
    }
    std::map<ir::PlanId, std::pair<run::NameId, std::vector<std::pair<std::string_view, ir::NodeId>>>> known;
    std::set<ir::PlanId> plansRun;
    std::map<std::vector<ir::PlanId>, std::size_t> turns;
    for (auto& [id, ops] : inside) {
        std::vector<ir::PlanId> alike = plansRunBy(run, id, plans);
        if (alike.empty())
            alike = backwardsLaunching(run, ops, plansRun);
        const ir::PlanId plan = alike.empty() ? 0 : alike[turns[alike]++ % alike.size()];
        if (plan == 0 || ir::startOfPlan(run.program, plan) == 0)
            continue;
        plansRun.insert(plan);
        auto& [title, launches] = known[plan];
        if (title == 0) {
            title = trace.names.add(ir::compiledPlanTitle(run.program, plan));
            launches = launchesOf(run.program, plan);
        }
        run::Event& whole = trace.events.change(id);
        whole.kind = EventKind::Node;
        whole.node = launches.front().second;
        whole.name = title;
        auto next = launches.begin();
        for (const EventId op : ops) {
            const std::string_view name = trace.names[trace.events[op].name];
            const auto found =
                std::find_if(next, launches.end(), [&](const auto& each) { return each.first == name; });
            if (found == launches.end())
                continue;
            trace.events.change(op).node = found->second;
            next = found + 1;
        }
    }
    passNodesInwards(trace);
    linkGraphReplays(run);
}

} // namespace fusescope::importers
