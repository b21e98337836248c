#include "core/analysis/facts/op_costs.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"

#include <cmath>

namespace fusescope::analysis {
namespace {

/// One node's events, or those of one op's name that have no node.
struct Counted {
    Tally work;
    std::int64_t runs = 0;
    std::int64_t replayed = 0;
    std::int64_t longestRowNs = -1;
    Part part = Part::OtherKernels;
    run::NameId outerOp = 0;
    bool avoidsTensorCores = false;
};

struct Description {
    std::string_view name;
    std::vector<ir::TensorType> inputs;
    std::optional<Arithmetic> work;
};

/// What each node's op is given and must do, from its graph or from the trace.
class Describer {
public:
    explicit Describer(const run::Run& run) : run_(run), versions_(run.program.nodes.size() + 1) {
        for (const ir::Node& version : run.program.versions)
            versions_[version.id] = &version;
        for (const ir::Group& group : run.program.groups)
            groups_[group.node] = &group;
    }

    const ir::Node* versionOf(ir::NodeId node) const { return versions_[node]; }

    Description of(ir::NodeId node) {
        const ir::Node& version = *versions_[node];
        if (run_.origin == run::Origin::Trace)
            return {version.kind, ir::recordedInputs(version), tracedArithmetic(version, run_.program)};
        const auto group = groups_.find(node);
        Description found{group != groups_.end() && !group->second->kernel.empty() ? group->second->kernel
                                                                                   : version.kind};
        if (!types_)
            readGraphs();
        const auto place = graphs_.find(node);
        if (place == graphs_.end() || !types_)
            return found;
        const ir::Graph& graph = *place->second;
        const ir::Graph::Index index = graph.indexOf(node);
        for (const ir::Graph::Definition& source : graph.definitions(index))
            if (source.node != ir::Graph::none)
                if (const auto tensor =
                        ir::parseTensorType(types_->of(graph[source.node].outputs[source.output])))
                    found.inputs.push_back({tensor->dtype, tensor->sizes});
        const auto planned = planned_.find(node);
        found.work = planned != planned_.end()          ? planned->second
                     : multipliesMatrices(version.kind) ? matrixArithmetic(graph, node, *types_)
                                                        : plainArithmetic(graph, index, *types_);
        return found;
    }

private:
    void readGraphs() {
        const ir::Program& program = run_.program;
        types_.emplace(program);
        for (ir::PlanId plan = 1; plan <= program.plans.size(); ++plan)
            if (const ir::PassId last = ir::lastPass(program, plan)) {
                const auto graph = std::make_shared<const ir::Graph>(program, program.passes[last].graph);
                for (const ir::Node* node : graph->nodes())
                    graphs_[node->id] = graph;
            }
        for (const Roofline::Point& point : Roofline::ofPlans(run_).points)
            planned_[point.node] = static_cast<const Arithmetic&>(point);
    }

    const run::Run& run_;
    std::vector<const ir::Node*> versions_;
    std::map<ir::NodeId, const ir::Group*> groups_;
    std::optional<ir::ValueTypes> types_;
    std::unordered_map<ir::NodeId, std::shared_ptr<const ir::Graph>> graphs_;
    std::unordered_map<ir::NodeId, Arithmetic> planned_;
};

/// By node, or else by the name of the op, negated.
std::map<Id, Counted> countByNode(const run::Run& run, const Sums& sums, const Describer& describer,
                                  OpCosts& costs) {
    const run::Trace& trace = run.trace;
    const TensorCoreEvidence evidence(run);
    std::map<std::pair<run::NameId, run::NameId>, std::pair<Part, bool>> judged;
    std::map<Id, Counted> counted;
    for (const Sums::Row& row : sums.rows) {
        const ir::Node* version = row.node != 0 ? describer.versionOf(row.node) : nullptr;
        if (!row.onGpu()) {
            const bool isRun = row.kind == run::EventKind::Node ||
                               (row.kind == run::EventKind::Op &&
                                (version == nullptr || version->kind == trace.names[row.name]));
            if (!isRun || (version == nullptr && !run.hasLaunches()))
                continue;
            Counted& own = counted[version != nullptr ? row.node : -row.name];
            own.runs = version != nullptr && own.runs > 0 && run.origin != run::Origin::Trace
                           ? std::max(own.runs, row.count)
                           : own.runs + row.count;
            if (!run.hasLaunches() && row.kind == run::EventKind::Op) {
                own.work += row;
                own.part = partOfOp(version->kind).value_or(Part::OtherKernels);
                costs.totalNs += row.ns;
            }
            continue;
        }
        const auto [known, isNew] = judged.try_emplace({row.name, row.op});
        if (isNew)
            known->second =
                row.kind != run::EventKind::Kernel
                    ? std::pair(Part::Copies, false)
                    : std::pair(partOfKernel(trace.names[row.name],
                                             row.op != 0 ? trace.names[row.op] : std::string_view()),
                                evidence.of(trace.names[row.name]).used == TensorCores::No);
        const bool hasOp = version != nullptr || row.op != 0;
        costs.totalNs += row.ns;
        costs.withoutOpNs += !hasOp && row.inGraphs == 0 ? row.ns : 0;
        const bool mayMultiply =
            known->second.first == Part::Matrix || known->second.first == Part::OtherKernels;
        costs.matrixNs += mayMultiply && (hasOp || row.inGraphs > 0) ? row.ns : 0;
        if (!hasOp)
            continue;
        Counted& own = counted[version != nullptr ? row.node : -row.op];
        own.work += row;
        own.replayed += row.inGraphs;
        if (row.ns > own.longestRowNs) {
            std::tie(own.part, own.avoidsTensorCores) = known->second;
            own.longestRowNs = row.ns;
            own.outerOp = row.outerOp;
        }
    }
    return counted;
}

std::int64_t runsOf(const Counted& own, const ir::Node* version) {
    const std::int64_t each =
        version != nullptr ? wholeNumber(ir::attribute(*version, ir::launchesInRun)).value_or(1) : 1;
    const std::int64_t runs = own.runs + own.replayed / std::max<std::int64_t>(each, 1);
    return runs > 0 ? runs : own.work.count;
}

void judge(const GpuPeaks& peaks, OpCosts::Op& op) {
    constexpr double longestNs = 1e17;
    const double rate = op.work ? peaks.operationsPerSecond(op.work->dtype) : 0;
    if (!op.work || rate == 0 || op.part == Part::Communication || op.part == Part::Copies)
        return;
    const double movingNs = op.work->bytes / peaks.bytesPerSecond() * 1e9;
    const double computingNs = op.work->operations / rate * 1e9;
    op.isBoundByMemory = movingNs > computingNs;
    op.floorNs =
        std::llround(std::min(std::max(movingNs, computingNs) * static_cast<double>(op.runs), longestNs));
}

} // namespace

OpCosts::OpCosts(const run::Run& run, const Scope& scope) {
    gpu = run.gpuMeasured && !run.trace.gpus.empty() ? &run.trace.gpus[1] : nullptr;
    peaks = gpu != nullptr ? peaksOf(*gpu) : nullptr;
    Describer describer(run);
    std::map<std::string, std::size_t> positions;
    std::map<std::string, Id> lines;
    for (const auto& [key, own] : countByNode(run, sumsOver(run, scope), describer, *this)) {
        if (own.work.count == 0)
            continue;
        const ir::Node* version = key > 0 ? describer.versionOf(key) : nullptr;
        Description told = key > 0 ? describer.of(key) : Description{run.trace.names[-key]};
        std::string identity(told.name);
        for (const ir::TensorType& input : told.inputs)
            identity += ir::printTensorType({input.dtype, input.sizes});
        if (told.work && told.work->dtype == "f32" && own.part == Part::Matrix && !own.avoidsTensorCores)
            told.work->dtype = "tf32";
        identity += told.work ? std::to_string(told.work->operations) + told.work->dtype : "";
        const auto [position, isNew] = positions.try_emplace(identity, ops.size());
        if (isNew)
            ops.push_back({{}, told.name, std::move(told.inputs), told.work, own.part});
        Op& op = ops[position->second];
        const Cost cost{runsOf(own, version), own.work.count, own.work.ns, 0, own.work.longest};
        op.runs += cost.runs;
        op.launches += cost.launches;
        op.ns += cost.ns;
        op.example = op.example != 0 ? op.example : cost.example;
        if (key > 0) {
            op.nodes.push_back(key);
            const Id line = lines.try_emplace(ir::sourceLabel(run.program, key), lines.size()).first->second;
            nodes[key] = {cost, 0, line, own.outerOp != 0 ? run.trace.names[own.outerOp] : op.name};
        }
    }
    for (Op& op : ops)
        if (peaks != nullptr)
            judge(*peaks, op);
    std::ranges::stable_sort(ops, std::greater(),
                             [](const Op& op) { return std::tuple(op.lostNs(), op.ns, op.launches); });
    for (std::size_t at = 0; Op & op : ops) {
        op.lines = sortByLine(op.nodes);
        op.example = op.nodes.empty() ? op.example : nodes[op.nodes.front()].example;
        for (const ir::NodeId id : op.nodes) {
            nodes[id].op = at;
            nodes[id].floorNs = op.floorNs / op.runs * nodes[id].runs;
        }
        ++at;
    }
}

int OpCosts::sortByLine(std::vector<ir::NodeId>& some) const {
    std::map<Id, std::int64_t> byLine;
    for (const ir::NodeId node : some)
        byLine[nodes.at(node).line] += nodes.at(node).ns;
    std::ranges::stable_sort(some, std::greater(), [&](ir::NodeId id) {
        const Node& node = nodes.at(id);
        return std::pair(byLine[node.line], node.ns);
    });
    return static_cast<int>(byLine.size());
}

std::optional<double> OpCosts::utilization(std::int64_t wallNs) const {
    double atPeakNs = 0;
    std::int64_t knownNs = 0;
    for (const Op& op : ops)
        if (op.part == Part::Matrix && op.floorNs > 0 && op.work) {
            atPeakNs += op.work->operations * static_cast<double>(op.runs) /
                        peaks->operationsPerSecond(op.work->dtype) * 1e9;
            knownNs += op.ns;
        }
    constexpr double leastKnown = 0.8;
    if (knownNs == 0 || static_cast<double>(knownNs) < leastKnown * static_cast<double>(matrixNs) ||
        wallNs <= withoutOpNs)
        return std::nullopt;
    return atPeakNs / static_cast<double>(wallNs - withoutOpNs);
}

std::string OpCosts::Op::inputsInWords() const {
    std::vector<std::string> types;
    for (const ir::TensorType& input : inputs)
        types.push_back(ir::shortType(ir::printTensorType(input)));
    return join(types, ", ");
}

} // namespace fusescope::analysis
