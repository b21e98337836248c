#include "core/analysis/facts/roofline.h"

#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/facts/op_costs.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/facts/traffic.h"
#include "core/analysis/names/work_kinds.h"
#include "core/analysis/sums/cache.h"
#include "core/analysis/sums/scope.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iomanip>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fusescope::analysis {
namespace {

/// Work that the device could do in less than this is not worth the launch or the dispatch that it takes.
constexpr double launchNs = 5000;

/// TorchScript knows a plan's shapes only from the call that profiled it, and other inputs may pass through
/// its library calls.
Scope callsWithShapesOf(const run::Run& run, ir::PlanId plan, Scope steady) {
    const ir::PassId profiling = run.isCompiled() ? 0 : ir::passAt(run.program, plan, ir::Stage::Profiling);
    if (const run::CallId first = profiling != 0 ? run.program.passes[profiling].call : 0)
        std::erase_if(steady.calls, [&](run::CallId call) {
            return run.trace.calls[call].inputs != run.trace.calls[first].inputs;
        });
    return steady;
}

/// Each node's own time in some calls, and how often it ran.
struct NodeTimes {
    NodeTimes(const run::Run& run, const Scope& scope)
        : runs(countRuns(run, scope)), ns(runs.size()), onTensorCores(runs.size()) {
        const run::Trace& trace = run.trace;
        const TensorCoreEvidence evidence(run);
        for (const Sums::Row& row : sumsOver(run, scope).rows) {
            // TorchScript puts a derivative's kernels on the forward node, though outside that node's event.
            if (row.kind != (run.gpuMeasured ? run::EventKind::Kernel : run::EventKind::Node) ||
                (!row.inNode && !run.isCompiled()))
                continue;
            ns[row.node] += static_cast<double>(row.ns);
            onTensorCores[row.node] =
                onTensorCores[row.node] ||
                (run.gpuMeasured && evidence.of(trace.names[row.name]).used == TensorCores::Yes);
        }
    }

    std::vector<std::int64_t> runs;
    std::vector<double> ns;
    std::vector<bool> onTensorCores;
};

/// Inductor's schedule shows a library call with the buffers that it reads, and the pass before with the
/// shapes that it is given.
ir::GraphId graphWithShapes(const run::Run& run, ir::PlanId plan, ir::GraphId last) {
    const ir::PassId lowered = ir::passAt(run.program, plan, ir::Stage::Scheduled);
    const ir::PassId before = lowered != 0 ? ir::previousPass(run.program, lowered) : 0;
    return before != 0 ? run.program.passes[before].graph : last;
}

std::optional<Roofline::Point> pointOfGroup(const ir::Graph& graph, const ir::Graph& shaped,
                                            ir::GroupId group, const ir::ValueTypes& types) {
    const ir::Group& row = graph.program().groups[group];
    const auto work = groupArithmetic(graph, shaped, row, types);
    const auto traffic = groupTraffic(graph, types, group);
    if (!work || (!traffic && row.bytesWritten == 0))
        return std::nullopt;
    Roofline::Point point{*work, row.node, group, concat("Group ", group)};
    point.bytes =
        static_cast<double>(row.bytesWritten > 0 ? row.bytesRead + row.bytesWritten : traffic->fusedBytes);
    point.unfusedBytes = traffic ? std::max(static_cast<double>(traffic->unfusedBytes), point.bytes) : 0;
    return point;
}

std::optional<Roofline::Point> pointOfLibraryCall(const ir::Graph& shaped, const ir::Node& node,
                                                  const ir::ValueTypes& types) {
    const auto work = matrixArithmetic(shaped, node.id, types);
    const std::string module = ir::modulePath(shaped.program(), ir::moduleOf(shaped.program(), node.id));
    if (!work)
        return std::nullopt;
    return Roofline::Point{*work, node.id, 0,
                           concat(ir::unqualified(node.kind), module.empty() ? "" : " in ", module)};
}

void judge(const Roofline& roofline, bool onTensorCores, Roofline::Point& point) {
    const auto& peaks = roofline.operationsPerSecond;
    const auto peak =
        peaks.find(point.dtype == "f32" && onTensorCores && peaks.contains("tf32") ? "tf32" : point.dtype);
    if (peak == peaks.end() || point.ns <= 0)
        return;
    const double movingNs = point.bytes / roofline.bytesPerSecond * 1e9;
    const double computingNs = point.operations / peak->second * 1e9;
    point.shareOfRoof = std::max(movingNs, computingNs) / point.ns;
    point.bound = std::max(movingNs, computingNs) < launchNs ? Roofline::Bound::Launching
                  : movingNs > computingNs                   ? Roofline::Bound::Memory
                                                             : Roofline::Bound::Arithmetic;
}

std::string trafficSaved(const std::vector<Roofline::Point>& points) {
    double fused = 0;
    double unfused = 0;
    for (const Roofline::Point& point : points) {
        fused += point.unfusedBytes > 0 ? point.bytes * point.runsPerCall : 0;
        unfused += point.unfusedBytes * point.runsPerCall;
    }
    return unfused <= 0
               ? ""
               : concat("In a call the groups read and write ", formatBytes(std::llround(fused)),
                        ", where their ops one by one would move ", formatBytes(std::llround(unfused)),
                        ": fusion saves ", formatShare(1 - fused / unfused), '.');
}

/// No fusion makes a matrix op shorter, and at best it makes everything else free.
std::string gainLeft(const run::Run& run, const Scope& steady) {
    const run::Trace& trace = run.trace;
    double matrixNs = 0;
    double totalNs = 0;
    for (const Sums::Row& row : sumsOver(run, steady).rows)
        if (run.gpuMeasured ? row.kind == run::EventKind::Kernel &&
                                  (row.inMatrixOp ||
                                   (row.node != 0 && partOfKernel(trace.names[row.name]) == Part::Matrix))
                            : row.isOuterMatrixOp)
            matrixNs += static_cast<double>(row.ns);
    for (const run::CallId call : steady.calls)
        totalNs += static_cast<double>(trace.calls[call].durationNs());
    if (matrixNs < totalNs / 100)
        return "Next to none of a call is in matmuls or convolutions, so nothing but memory and "
               "launches limits what fusion can gain.";
    return concat("Matmuls, convolutions and attention take ", formatShare(std::min(matrixNs / totalNs, 1.0)),
                  " of a call. If fusion made all the rest free, it would be at most ", std::fixed,
                  std::setprecision(2), std::max(totalNs / matrixNs, 1.0), " times as fast.");
}

} // namespace

Roofline::Roofline(const run::Run& run)
    : isOfOps(run.origin == run::Origin::Trace || (run.frontend == run::Frontend::Eager && run.gpuMeasured)) {
    isOfOps ? addOps(run) : addPlans(run);
}

Roofline Roofline::ofPlans(const run::Run& run) {
    Roofline roofline;
    roofline.addPlans(run);
    return roofline;
}

void Roofline::addOps(const run::Run& run) {
    const Scope scope = usualScope(run);
    const OpCosts costs(run, scope);
    for (const OpCosts::Op& op : costs.ops) {
        if (!op.work || op.nodes.empty() || op.work->bytes <= 0 || op.part == Part::Communication ||
            op.part == Part::Copies)
            continue;
        const auto runs = static_cast<double>(op.runs);
        Point& point = points.emplace_back(Point{
            *op.work, op.nodes.front(), 0, concat(ir::unqualified(op.name), '(', op.inputsInWords(), ')')});
        point.runsPerCall = runs / static_cast<double>(scope.count(run.trace));
        point.ns = static_cast<double>(op.ns) / runs;
        point.alike = op.nodes;
        point.source = ir::sourceLabel(run.program, point.node) +
                       (op.lines > 1 ? concat(" and ", op.lines - 1, " more") : "");
        point.lostNs = op.lostNs();
        if (op.floorNs == 0 || op.ns == 0)
            continue;
        point.shareOfRoof = static_cast<double>(op.floorNs) / static_cast<double>(op.ns);
        point.bound = static_cast<double>(op.floorNs) / runs < launchNs ? Bound::Launching
                      : op.isBoundByMemory                              ? Bound::Memory
                                                                        : Bound::Arithmetic;
        bytesPerSecond = costs.peaks->bytesPerSecond();
        operationsPerSecond[point.dtype] = costs.peaks->operationsPerSecond(point.dtype);
    }
    if (!points.empty() && costs.gpu != nullptr)
        summary =
            costs.peaks != nullptr
                ? concat("The roofs are those of the ",
                         costs.gpu->name == "AMD GPU" ? costs.peaks->words : costs.gpu->name,
                         "'s data sheet, and traffic counts each tensor once. "
                         "Good kernels reach 60% to 90% of a roof.")
                : concat("The peaks of the ", costs.gpu->name, " are not known, so its ops have no roof.");
}

void Roofline::addPlans(const run::Run& run) {
    const ir::Program& program = run.program;
    const Scope steady = steadyCalls(run.trace);
    if (steady.calls.empty() || program.passes.empty())
        return;
    for (const run::Peak& peak : run.trace.peaks)
        if (peak.perSecond > 0 && std::isfinite(peak.perSecond))
            (peak.of == "memory" ? bytesPerSecond : operationsPerSecond[peak.of]) = peak.perSecond;
    const ir::ValueTypes types(program);
    std::map<ir::NodeId, ir::GroupId> groups;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id)
        groups[program.groups[id].node] = id;
    std::map<std::vector<run::CallId>, NodeTimes> timesByCalls;
    const std::vector<std::int64_t> steadyRuns = countRuns(run, steady);

    for (ir::PlanId plan = 1; plan <= program.plans.size(); ++plan) {
        const ir::PassId last = ir::lastPass(program, plan);
        const Scope scope = callsWithShapesOf(run, plan, steady);
        if (last == 0 || scope.calls.empty())
            continue;
        const NodeTimes& times = timesByCalls.try_emplace(scope.calls, run, scope).first->second;
        const ir::Graph graph(program, program.passes[last].graph);
        const ir::Graph shaped(program, graphWithShapes(run, plan, graph.id()));
        for (ir::Graph::Index index = 0; index < graph.size(); ++index) {
            const ir::Node& node = graph[index];
            const bool isGroup = groups.contains(node.id);
            if (times.runs[node.id] > 0 && (isGroup || multipliesMatrices(node.kind))) {
                std::optional<Point> point = isGroup ? pointOfGroup(graph, shaped, groups[node.id], types)
                                                     : pointOfLibraryCall(shaped, node, types);
                if (point && point->bytes > 0 && find(node.id) == nullptr) {
                    point->runsPerCall =
                        static_cast<double>(steadyRuns[node.id]) / static_cast<double>(steady.calls.size());
                    point->ns = run.device == run::Device::Preview
                                    ? 0
                                    : times.ns[node.id] / static_cast<double>(times.runs[node.id]);
                    if (bytesPerSecond > 0)
                        judge(*this, times.onTensorCores[node.id], *point);
                    points.push_back(std::move(*point));
                }
            }
            // A group's members are the group's, and a differentiable subgraph has plans of its own.
            index = ir::isGroup(node.kind) ? graph.endOf(index) - 1 : index;
        }
    }
    std::ranges::stable_sort(points, std::greater(), [](const Point& point) {
        return std::pair(point.ns * point.runsPerCall, point.bytes * point.runsPerCall);
    });
    const ModuleWork work =
        program.stepNodes.empty() ? ModuleWork() : workByModule(run, usualScope(run)).front();
    if (!points.empty() && 2 * (work.compiled.*measureOf(run)) < work.all.*measureOf(run))
        summary = concat("These are only the compiled graphs' nodes, and most of a step's ",
                         measureInWords(run), run.isVirtual() ? " are" : " is", " outside those.");
    else if (!points.empty())
        summary = run.device == run::Device::Preview || run.setup.nodesOnly ? trafficSaved(points)
                                                                            : gainLeft(run, steady);
}

const Roofline::Point* Roofline::find(ir::NodeId node) const {
    const auto found = std::ranges::find_if(points, [node](const Point& point) {
        return point.node == node || std::ranges::count(point.alike, node) > 0;
    });
    return found == points.end() ? nullptr : &*found;
}

std::string Roofline::Point::verdict() const {
    if (bound == Bound::Untimed)
        return {};
    if (bound == Bound::Launching)
        return concat("Bound by launching: the device could do this much work in under ",
                      formatDuration(launchNs), '.');
    if (shareOfRoof > 1)
        return bound == Bound::Memory
                   ? "Bound by memory, and faster than that, since its tensors are in a cache."
                   : "Bound by arithmetic, and faster than a plain matmul.";
    return concat("Bound by ", nameOf(bound), ", at ", formatShare(shareOfRoof),
                  " of what the device can do.");
}

const char* nameOf(Roofline::Bound bound) {
    return std::array{"", "memory", "arithmetic", "launching"}.at(static_cast<std::size_t>(bound));
}

std::string formatOperations(double operations) {
    std::string text = formatBytes(std::llround(std::min(operations, 1e18)));
    return text.replace(text.size() - 1, 1, "FLOP");
}

} // namespace fusescope::analysis
