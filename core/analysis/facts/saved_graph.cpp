#include "core/analysis/facts/saved_graph.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis {
namespace {

/// A recorded program has one for each function that it called.
ir::Snapshot inlinedGraphs(const ir::Program& program) {
    ir::Snapshot all;
    for (ir::PlanId plan = 1; plan <= program.plans.size(); ++plan)
        if (const ir::PassId pass = plan == ir::topPlan || program.plans[plan].kind == ir::PlanKind::Top
                                        ? ir::passAt(program, plan, ir::Stage::Inlined)
                                        : 0)
            std::ranges::copy(program.graphs[program.passes[pass].graph], std::back_inserter(all));
    return all;
}

} // namespace

SavedGraph::SavedGraph(const ir::Program& program)
    : Graph(program, inlinedGraphs(program)), origins_(program.nodes.size() + 1, none) {
    // Origins are older than what was made from them, so one pass in order settles every node.
    for (ir::NodeId node = 1; node <= program.nodes.size(); ++node) {
        origins_[node] = indexOf(node);
        for (const ir::NodeId origin : program.nodes[node].origins)
            origins_[node] = origins_[node] == none ? origins_[origin] : origins_[node];
    }
}

std::vector<SavedGraph::Index> SavedGraph::originsOf(ir::NodeId node) const {
    std::vector<Index> found;
    std::vector<ir::NodeId> pending{node};
    std::set<ir::NodeId> seen;
    for (std::size_t next = 0; next < pending.size(); ++next) {
        if (contains(pending[next]))
            found.push_back(indexOf(pending[next]));
        else
            std::ranges::copy_if(program().nodes[pending[next]].origins, std::back_inserter(pending),
                                 [&](ir::NodeId origin) { return seen.insert(origin).second; });
    }
    return found;
}

SavedGraph::Index SavedGraph::input(Index index, std::size_t position) const {
    const auto inputs = definitions(index);
    return position < inputs.size() ? inputs[position].node : none;
}

std::string_view SavedGraph::constantInput(Index index, std::size_t position) const {
    const Index source = input(index, position);
    if (source == none || (*this)[source].kind != ir::kind::constant)
        return {};
    return (*this)[source].attributes.empty() ? "None" : ir::attribute((*this)[source], "value");
}

bool SavedGraph::holdsTensors(const Definition& value) const {
    if (value.node == none)
        return false;
    // A traced tensor's type is printed as "Float(2, 4, strides=…)".
    const std::string& type = program().types[(*this)[value.node].outputs[value.output].type];
    // The model and its modules are objects too, but a weight is a source of its own.
    if (type.starts_with("__torch__."))
        return value.node != 0 && (*this)[value.node].kind != ir::kind::getAttr;
    return type.find("Tensor") != std::string::npos ||
           (type.find('(') != std::string::npos && type[0] != '(');
}

/// What a branch's or a loop's output, or a loop's state, stands for.
void SavedGraph::addSources(const Definition& value, std::vector<Definition>& pending) const {
    const bool isState = (*this)[value.node].kind == ir::kind::param;
    const Index control = isState ? parentOf(value.node) : value.node;
    const bool isLoop = (*this)[control].kind == ir::kind::loop;
    const std::size_t position = value.output - (isState ? 1 : 0); // A loop's counter comes first.
    const auto add = [&](Index user, std::size_t input) {
        if (input < definitions(user).size())
            pending.push_back(definitions(user)[input]);
    };
    if (isLoop)
        add(control, position + 2); // After the trip count and the condition.
    for (int block = 0; block < std::ssize((*this)[control].blocks); ++block)
        if (const std::vector<Index> body = children(control, block);
            !body.empty() && (*this)[body.back()].kind == ir::kind::result)
            add(body.back(), position + (isLoop ? 1 : 0));
}

SavedGraph::Index SavedGraph::nearestBefore(std::vector<Index> starts, const Test& isWanted,
                                            const Test& ends) const {
    std::erase(starts, none);
    if (const auto start = std::ranges::find_if(starts, isWanted); start != starts.end())
        return *start;
    std::vector<Definition> pending;
    for (const Index start : starts)
        std::ranges::copy(definitions(start), std::back_inserter(pending));
    std::set<std::pair<Index, int>> seen;
    for (std::size_t next = 0; next < pending.size(); ++next) {
        const Definition value = pending[next];
        if (!holdsTensors(value) || !seen.emplace(value.node, value.output).second)
            continue;
        for (const Index user : users(value.node)) // What was appended to it, or written into it.
            if (ir::mutatesFirstInput((*this)[user].kind) && input(user, 0) == value.node)
                std::ranges::copy(definitions(user).subspan(1), std::back_inserter(pending));
        const std::string& kind = (*this)[value.node].kind;
        if (ir::roleOf(kind) == ir::Role::Control ||
            (kind == ir::kind::param && parentOf(value.node) != none))
            addSources(value, pending);
        else if (isWanted(value.node))
            return value.node;
        else if (!ends || !ends(value.node))
            std::ranges::copy(definitions(value.node), std::back_inserter(pending));
    }
    return none;
}

std::vector<SavedGraph::Index> SavedGraph::loopsAround(Index index) const {
    std::vector<Index> loops;
    for (index = index == none ? none : parentOf(index); index != none; index = parentOf(index))
        if ((*this)[index].kind == ir::kind::loop)
            loops.insert(loops.begin(), index);
    return loops;
}

} // namespace fusescope::analysis
