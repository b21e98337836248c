#include "core/layout/wiring.h"

#include "core/ir/kinds.h"

#include <algorithm>
#include <optional>

namespace fusescope::layout {
namespace {

/// More values than this, out of one node or into one, travel as a single line.
constexpr std::size_t mostSeparateWires = 5;

enum class Extra { Bundle, Mutation, Verdict };
Wire extraWire(NodeIndex node, Extra purpose) {
    return -(3 * node + static_cast<int>(purpose) + 1);
}

bool aliasesFirstInput(const ir::Node& node) {
    return !node.inputs.empty() && (ir::isProfile(node.kind) || ir::isView(node.kind));
}

class Wirer {
public:
    Wirer(const ir::Graph& graph, bool showPlumbing)
        : graph_(graph), showPlumbing_(showPlumbing),
          visibility_(showPlumbing ? std::vector(graph.size(), Visibility::Shown) : classifyPlumbing(graph)),
          mutators_(graph.program().values.size() + 1, none) {}

    Wiring run() && {
        for (NodeIndex index = 0; index < graph_.size(); ++index) {
            wiring_.shown.push_back(visibility_[index] == Visibility::Shown && isDrawnBlock(index));
            if (wiring_.shown.back())
                connect(index);
        }
        findHosts();
        return std::move(wiring_);
    }

private:
    /// A differentiable subgraph's reverse graph belongs to the backward plan.
    bool isDrawnBlock(NodeIndex index) const {
        const NodeIndex owner = graph_.parentOf(index);
        return owner == none ||
               (wiring_.shown[owner] && (graph_[index].block == 0 || graph_[owner].kind == ir::kind::branch));
    }

    /// Appends a flow, still without its target, from each shown node that the input leads back to.
    void trace(ir::Graph::Definition input, std::vector<Flow>& found, int depth = 0) const {
        constexpr int deepestPacking = 8;
        if (input.node == none || depth > deepestPacking)
            return;
        const ir::Node& producer = graph_[input.node];
        const ir::Output& output = producer.outputs[input.output];
        if (const NodeIndex mutator = mutators_[output.value]; mutator != none) {
            found.push_back({{mutator}, {}, extraWire(mutator, Extra::Mutation), output, 0, FlowKind::Order});
        } else if (visibility_[input.node] == Visibility::Transparent) {
            const std::size_t first = found.size();
            if (const auto element = packedElement(input))
                return trace(*element, found, depth + 1);
            for (const ir::Graph::Definition& packed : graph_.definitions(input.node))
                trace(packed, found, depth + 1);
            if (found.size() == first + 1 && producer.kind.ends_with("Unpack"))
                unpack(found.back(), producer, output);
        } else if (wiring_.shown[input.node] && !isQuiet(input)) {
            const bool bundled = producer.outputs.size() > mostSeparateWires && producer.blocks.empty() &&
                                 producer.kind != ir::kind::param;
            found.push_back(
                {{input.node, input.output}, {}, bundled ? producer.outputs[0].value : output.value, output});
        }
    }

    /// What an unpacked value was before it was packed, as when a module returns a tuple.
    std::optional<ir::Graph::Definition> packedElement(ir::Graph::Definition part) const {
        const ir::Node& unpacking = graph_[part.node];
        const NodeIndex packing =
            unpacking.kind.ends_with("Unpack") ? graph_.definitions(part.node)[0].node : none;
        if (packing == none || visibility_[packing] != Visibility::Transparent ||
            !graph_[packing].kind.ends_with("Construct") ||
            graph_[packing].inputs.size() != unpacking.outputs.size())
            return std::nullopt;
        return graph_.definitions(packing)[part.output];
    }

    /// An op whose result is unpacked is drawn as giving the parts.
    void unpack(Flow& flow, const ir::Node& unpacking, const ir::Output& part) const {
        const ir::Node& source = graph_[flow.from.node];
        if (source.kind == ir::kind::param)
            return;
        flow.value = part;
        if (source.blocks.empty() && unpacking.outputs.size() <= mostSeparateWires)
            flow.wire = part.value;
    }

    bool isQuiet(ir::Graph::Definition value) const {
        return !showPlumbing_ &&
               (graph_[value.node].kind == ir::kind::bailoutTemplate || isAmbientParam(graph_, value));
    }

    void add(ir::Graph::Definition input, Terminal to, Wire exit = 0) {
        std::vector<Flow>& flows = wiring_.flows;
        const std::size_t first = flows.size();
        trace(input, flows);
        const bool bundled = flows.size() - first > mostSeparateWires;
        for (std::size_t at = first; at < flows.size(); ++at) {
            flows[at].to = to;
            flows[at].exit = exit;
            if (bundled && graph_[flows[at].from.node].blocks.empty())
                flows[at].wire = extraWire(to.node, Extra::Bundle);
        }
    }

    void connect(NodeIndex index) {
        const ir::Node& node = graph_[index];
        const NodeIndex owner = graph_.parentOf(index);
        const auto inputs = graph_.definitions(index);
        const NodeIndex guard = owner == none ? none : guardOf(graph_, owner);
        if (node.kind == ir::kind::result && owner != none) {
            connectResults(index, owner);
        } else if (guard != none && (ir::isGroup(node.kind) || runsFallback(graph_, index))) {
            connectGuarded(index, guard);
        } else if (!node.blocks.empty() && node.kind != ir::kind::branch) {
            connectParams(index);
        } else if (node.kind == ir::kind::bailOut && inputs.size() > 1 && !showPlumbing_) {
            // After its template comes the guarded value, then every value that is live here.
            add(inputs[inputs[0].node != none && isQuiet(inputs[0]) ? 1 : 0], {index});
        } else if (guardOf(graph_, index) == none) {
            for (const ir::Graph::Definition& input : inputs)
                add(input, {index});
            noteMutation(index);
        }
    }

    void noteMutation(NodeIndex index) {
        const ir::Node& node = graph_[index];
        if (node.inputs.empty() || !ir::mutatesFirstInput(node.kind) || node.kind == ir::kind::setAttr)
            return;
        // Later readers take the value from before any profile node or view.
        for (auto input = graph_.definitions(index)[0]; input.node != none;
             input = graph_.definitions(input.node)[0]) {
            mutators_[graph_[input.node].outputs[input.output].value] = index;
            if (!aliasesFirstInput(graph_[input.node]))
                break;
        }
    }

    /// A loop's first result is its condition.
    void connectResults(NodeIndex index, NodeIndex owner) {
        const auto inputs = graph_.definitions(index);
        const std::vector<ir::Output>& outputs = graph_[owner].outputs;
        const std::size_t skipped = graph_[owner].kind == ir::kind::loop ? 1 : 0;
        for (std::size_t slot = 0; slot < outputs.size() && slot + skipped < inputs.size(); ++slot)
            add(inputs[slot + skipped], {index}, outputs[slot].value);
    }

    /// A loop's inputs are its trip count, its first condition, then the values it carries.
    void connectParams(NodeIndex index) {
        const NodeIndex param = index + 1;
        const bool hasParam = param < graph_.endOf(index) && graph_[param].kind == ir::kind::param;
        const bool loop = graph_[index].kind == ir::kind::loop;
        int position = 0;
        for (const ir::Graph::Definition& input : graph_.definitions(index)) {
            const int slot = loop ? std::max(position - 1, 0) : position;
            const bool drawn =
                hasParam && slot < std::ssize(graph_[param].outputs) && !isQuiet({param, slot});
            add(input, drawn ? Terminal{param, slot} : Terminal{index});
            ++position;
        }
    }

    /// A group and its fallback take the same values, so those are drawn into the guard alone.
    void connectGuarded(NodeIndex index, NodeIndex guard) {
        const bool fastPath = graph_[index].block == 0;
        for (const ir::Graph::Definition& input : graph_.definitions(index)) {
            if (input.node > guard)
                add(input, {index});
            else if (input.node != guard && fastPath)
                add(input, {guard});
        }
        wiring_.flows.push_back({{guard},
                                 {index},
                                 extraWire(index, Extra::Verdict),
                                 {},
                                 0,
                                 fastPath ? FlowKind::Passed : FlowKind::Failed});
    }

    void findHosts() {
        std::vector<NodeIndex>& hosts = wiring_.hosts;
        hosts.assign(graph_.size(), none);
        for (NodeIndex index = graph_.size() - 1; index >= 0; --index) {
            const auto users = graph_.users(index);
            const auto hosted =
                std::find_if(users.begin(), users.end(), [&](NodeIndex user) { return hosts[user] != none; });
            hosts[index] = wiring_.shown[index] ? index : hosted == users.end() ? none : hosts[*hosted];
        }
        for (NodeIndex index = 0; index < graph_.size(); ++index) {
            if (wiring_.shown[index])
                continue;
            const auto inputs = graph_.definitions(index);
            const NodeIndex owner = graph_.parentOf(index);
            if (visibility_[index] == Visibility::Transparent && graph_[index].kind.ends_with("Unpack") &&
                inputs[0].node != none)
                hosts[index] = hosts[inputs[0].node];
            else if (hosts[index] == none && owner != none)
                hosts[index] = hosts[owner];
        }
    }

    const ir::Graph& graph_;
    bool showPlumbing_;
    std::vector<Visibility> visibility_;
    std::vector<NodeIndex> mutators_; ///< By ValueId: the last node that changed it in place.
    Wiring wiring_;
};

} // namespace

Wiring wire(const ir::Graph& graph, const FoldOptions& options) {
    Wiring wiring = Wirer(graph, options.showPlumbing).run();
    narrow(wiring, graph, options.focus);
    return wiring;
}

NodeIndex guardOf(const ir::Graph& graph, NodeIndex branch) {
    if (graph[branch].kind != ir::kind::branch || graph[branch].inputs.empty())
        return none;
    const NodeIndex condition = graph.definitions(branch)[0].node;
    const bool guarded = condition != none && ir::isGuard(graph[condition].kind) &&
                         graph.users(condition).front() == branch &&
                         graph.parentOf(condition) == graph.parentOf(branch);
    return guarded ? condition : none;
}

bool runsFallback(const ir::Graph& graph, NodeIndex index) {
    if (graph[index].kind != ir::kind::callFunction || graph[index].inputs.empty())
        return ir::isFallback(graph[index].kind);
    const NodeIndex function = graph.definitions(index)[0].node;
    return function != none && ir::isFallbackFunction(graph[function]);
}

} // namespace fusescope::layout
