// Stacks and tensors were noted in one step only, since that takes longer than a small op does. The other
// steps of its kind run much the same ops in the same order, so theirs are matched to those by name. Where
// the two part, as when a router picks other experts, matching goes on at the nearest place where they agree
// again.

#include "importers/eager_graph.h"

#include "core/ir/kinds.h"
#include "core/run/range_roles.h"
#include "core/run/steps.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <span>

namespace fusescope::importers {
namespace {

using run::RangeRole;

struct NotedOp {
    std::string name;
    ir::LocationId location = 0;
    ir::ModuleId module = 0;
    int forward = -1; ///< The op that it is the derivative of.
    int flags = 0;
    std::vector<int> inputs;
    std::vector<int> outputs;

    ir::NodeId node = 0;
    bool isGraph = false;
};

struct NotedValue {
    std::string type;
    std::string weight; ///< Its name in its module, if it is a parameter or a buffer.
};

/// The ops of the forward pass and around it, or those of the backward pass.
class Drawing {
public:
    Drawing(ir::Program& program, const std::vector<NotedValue>& values)
        : program_(program), values_(values), ids_(values.size()) {}

    bool isWorthAPlan() const { return hasEagerOp_; }

    /// `drawsSources` is for a model's own ops, whose weights and inputs say something.
    void add(const NotedOp& op, ir::Node node, bool drawsSources) {
        // Autograd makes one of these of each result that it saves.
        if (ir::isAten(op.name, "detach") && op.inputs.size() == 1 && op.outputs.size() == 1) {
            ids_.at(op.outputs[0]) = ids_.at(op.inputs[0]);
            program_.versions.add(std::move(node));
            return;
        }
        for (const int input : op.inputs) {
            if (ids_.at(input) == 0 && drawsSources)
                addSource(input, op.module);
            if (ids_[input] != 0 && std::ranges::count(node.inputs, ids_[input]) == 0)
                node.inputs.push_back(ids_[input]);
        }
        for (const int output : op.outputs)
            node.outputs.push_back(outputFor(output));
        hasEagerOp_ = hasEagerOp_ || !op.isGraph;
        body_.push_back(program_.versions.add(std::move(node)));
    }

    ir::PlanId finish(ir::Plan plan) {
        ir::Snapshot graph{program_.versions.add(
            {.id = program_.nodes.add({}), .kind = concat(ir::kind::param), .outputs = inputs_})};
        graph.insert(graph.end(), body_.begin(), body_.end());
        graph.push_back(
            program_.versions.add({.id = program_.nodes.add({}), .kind = concat(ir::kind::result)}));
        const ir::PlanId id = program_.plans.add(std::move(plan));
        program_.passes.add({id, "as it ran", ir::Stage::Eager, program_.graphs.add(std::move(graph))});
        return id;
    }

private:
    void addSource(int value, ir::ModuleId module) {
        const NotedValue& source = values_[value];
        // A Python number reaches an op as a tensor with no size, on the CPU.
        if (source.weight.empty() && !contains(source.type, "(device=cpu)"))
            inputs_.push_back(outputFor(value));
        else if (!source.weight.empty())
            body_.push_back(
                program_.versions.add({.id = program_.nodes.add({.module = module}),
                                       .kind = concat(ir::kind::getAttr),
                                       .attributes = {{"name", nlohmann::json(source.weight).dump()}},
                                       .outputs = {outputFor(value)}}));
    }

    ir::Output outputFor(int value) {
        ir::TypeId& type = types_[values_.at(value).type];
        type = type != 0 ? type : program_.types.add(values_[value].type);
        return {ids_[value] = program_.values.add(concat(program_.values.size() + 1)), type};
    }

    ir::Program& program_;
    const std::vector<NotedValue>& values_;
    std::vector<ir::ValueId> ids_;
    std::map<std::string_view, ir::TypeId> types_;
    std::vector<ir::Output> inputs_;
    ir::Snapshot body_;
    bool hasEagerOp_ = false;
};

class StepGraph {
public:
    StepGraph(ir::Program& program, std::vector<NotedOp>& ops, const std::vector<NotedValue>& values)
        : program_(program), ops_(ops), forward_(program, values), backward_(program, values),
          makers_(values.size()) {
        for (NotedOp& op : ops)
            add(op);
    }

    void finish(const std::string& kind) {
        if (!forward_.isWorthAPlan() && !backward_.isWorthAPlan())
            return;
        const ir::PlanId step = forward_.finish({.kind = ir::PlanKind::Step, .name = kind});
        if (backward_.isWorthAPlan())
            backward_.finish({.kind = ir::PlanKind::StepBackward, .parent = step, .name = kind});
    }

private:
    void add(NotedOp& op) {
        const RangeRole role = run::roleOfRange(op.name);
        const NotedOp* forward = op.forward >= 0 ? &ops_.at(op.forward) : nullptr;
        const bool isDerivative = forward != nullptr && (op.flags & run::Recomputes) == 0;
        if (isDerivative)
            std::tie(op.location, op.module) = std::pair(forward->location, forward->module);
        else if ((op.flags & run::InBackward) != 0 && op.module == 0 && !op.inputs.empty())
            op.module = makers_.at(op.inputs.front());
        op.flags |= forward != nullptr ? forward->flags & run::InCompiledCall : 0;
        op.isGraph = role == RangeRole::Graph || op.name == "CompiledFunctionBackward" ||
                     (isDerivative && forward->isGraph);
        for (const int output : op.outputs)
            makers_.at(output) = op.module;
        // Under a backend that leaves it to autograd, a graph's backward pass is many ops.
        if (op.isGraph && isDerivative && std::exchange(lastDerived_, forward) == forward) {
            op.node = lastGraph_;
            return;
        }
        op.node = program_.nodes.add({forward != nullptr && forward->node != 0 && isDerivative
                                          ? std::vector{forward->node}
                                          : std::vector<ir::NodeId>(),
                                      program_.locations.has(op.location) ? op.location : 0,
                                      program_.modules.has(op.module) ? op.module : 1});
        lastGraph_ = op.isGraph && isDerivative ? op.node : lastGraph_;
        program_.stepNodes.add({op.node, op.isGraph, (op.flags & run::InCompiledCall) != 0});
        ir::Node node{.id = op.node, .kind = op.isGraph ? concat(ir::kind::compiledGraph) : op.name};
        if (role == RangeRole::Function && !op.isGraph)
            program_.versions.add(std::move(node));
        else if ((op.flags & run::InBackward) != 0)
            backward_.add(op, std::move(node), false);
        else
            forward_.add(op, std::move(node), !backward_.isWorthAPlan() && !op.isGraph);
    }

    ir::Program& program_;
    std::vector<NotedOp>& ops_;
    Drawing forward_;
    Drawing backward_;
    std::vector<ir::ModuleId> makers_; ///< By value.
    const NotedOp* lastDerived_ = nullptr;
    ir::NodeId lastGraph_ = 0;
};

/// The events of each step of that kind that the tracer would have listed, in order.
std::map<run::StepId, std::vector<run::EventId>> listedEvents(const run::Trace& trace,
                                                              const std::string& kind) {
    std::map<run::StepId, std::vector<run::EventId>> listed;
    std::vector<bool> hides{false};
    for (const run::Event& event : trace.events) {
        const bool isGraph = event.kind == run::EventKind::Range && event.node != 0;
        const RangeRole role = isGraph                              ? RangeRole::Graph
                               : event.kind == run::EventKind::Node ? RangeRole::Own
                               : event.kind == run::EventKind::Op ? run::roleOfRange(trace.names[event.name])
                                                                  : RangeRole::Other;
        const run::StepId step = !hides[event.parent] && run::isListed(role) ? run::stepOf(trace, event) : 0;
        if (step != 0 && trace.steps[step].kind == kind)
            listed[step].push_back(static_cast<run::EventId>(hides.size()));
        hides.push_back(hides[event.parent] || run::hidesOps(role));
    }
    for (auto& entry : listed)
        std::ranges::stable_sort(entry.second, {}, [&](run::EventId id) { return trace.events[id].start; });
    return listed;
}

/// Pairs of places in the two, in order.
std::vector<std::pair<std::size_t, std::size_t>> alignNames(std::span<const std::string_view> first,
                                                            std::span<const std::string_view> second) {
    constexpr std::size_t farthest = 400;
    constexpr std::size_t agreeing = 4;
    const auto agreeAt = [&](std::size_t a, std::size_t b) {
        return a < first.size() && b < second.size() &&
               std::ranges::equal(first.subspan(a, std::min(agreeing, first.size() - a)),
                                  second.subspan(b, std::min(agreeing, second.size() - b)));
    };
    const auto skipsFrom = [&](std::size_t a, std::size_t b) {
        for (std::size_t both = 1; both <= farthest; ++both)
            for (std::size_t skip = 0; skip <= both; ++skip)
                if (agreeAt(a + skip, b + both - skip))
                    return std::pair(skip, both - skip);
        return std::pair(farthest / 2, farthest / 2);
    };
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (std::size_t a = 0, b = 0; a < first.size() && b < second.size();) {
        const auto [skipA, skipB] = first[a] == second[b] ? std::pair(1UL, 1UL) : skipsFrom(a, b);
        if (first[a] == second[b])
            pairs.emplace_back(a, b);
        a += skipA;
        b += skipB;
        // Of a first step that accumulates gradients, only the first pass was noted.
        if (a >= first.size() && b + first.size() * 9 / 10 <= second.size())
            a = 0;
    }
    return pairs;
}

void putEventsOnNodes(run::Trace& trace, const std::string& kind, const std::vector<NotedOp>& ops) {
    std::vector<std::string_view> noted;
    noted.reserve(ops.size());
    for (const NotedOp& op : ops)
        noted.push_back(op.name.starts_with(run::graphMark) ? run::graphMark : std::string_view(op.name));
    for (const auto& [step, events] : listedEvents(trace, kind)) {
        std::vector<std::string_view> names;
        for (const run::EventId id : events)
            names.push_back(trace.events[id].kind == run::EventKind::Range
                                ? run::graphMark
                                : std::string_view(trace.names[trace.events[id].name]));
        for (const auto& [op, event] : alignNames(noted, names))
            trace.events.change(events[event]).node = ops[op].node;
    }
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (run::Event& event = trace.events.change(id); event.node == 0 && event.parent != 0)
            event.node = trace.events[event.parent].node;
}

} // namespace

void addEagerGraph(run::Run& run, const std::string& kind, const std::filesystem::path& file) {
    const nlohmann::json noted = nlohmann::json::parse(std::ifstream(file));
    std::vector<NotedOp> ops;
    for (const nlohmann::json& op : noted.at("ops"))
        ops.push_back({op.at(0), op.at(1), op.at(2), op.at(3), op.at(4), op.at(5), op.at(6)});
    std::vector<NotedValue> values;
    for (const nlohmann::json& value : noted.at("values"))
        values.push_back({value.at(0), value.at(1)});
    StepGraph(run.program, ops, values).finish(kind);
    putEventsOnNodes(run.trace, kind, ops);
}

} // namespace fusescope::importers
