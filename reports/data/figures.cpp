#include "reports/data/figures.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/ir/source.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

namespace fusescope::reports {
namespace {

Json partsOf(const analysis::Shares& shares) {
    Json parts = Json::object();
    for (std::size_t part = 0; part < analysis::partCount; ++part)
        parts[wordsFor(static_cast<analysis::Part>(part)).key] = shares.ns.at(part);
    return parts;
}

Json kernelOf(const analysis::TensorCoreEvidence& evidence, const std::string& name, std::int64_t count,
              const Json& totalNs) {
    const analysis::TensorCoreUse use = evidence.of(name);
    const bool isKnown = use.used != analysis::TensorCores::Unknown;
    const run::KernelFacts* counters = evidence.countersOf(name);
    const auto percent = [](double value) { return value >= 0 ? Json(value) : Json(); };
    return {{"name", name},
            {"count", count},
            {"total_ns", totalNs},
            {"tensor_cores", isKnown ? Json(use.used == analysis::TensorCores::Yes) : Json()},
            {"evidence", isKnown ? Json(nameOf(use.basis)) : Json()},
            {"tensor_instructions", counters != nullptr && counters->countsTensorInstructions
                                        ? Json(counters->tensorInstructions)
                                        : Json()},
            {"counters", counters == nullptr
                             ? Json()
                             : Json{{"tensor_percent", percent(counters->tensorPercent)},
                                    {"memory_percent", percent(counters->memoryPercent)},
                                    {"compute_percent", percent(counters->computePercent)},
                                    {"occupancy_percent", percent(counters->occupancyPercent)}}}};
}

} // namespace

Json figuresOf(const analysis::WarmUp& warmUp) {
    return {{"compilations", warmUp.compilations},
            {"compile_ns", warmUp.compileNs},
            {"guard_failures", warmUp.guardFailures},
            {"settled_at", warmUp.settledAt != 0 ? Json(warmUp.settledAt) : Json()},
            {"settle_ns", warmUp.settleNs},
            {"worst_call", warmUp.worstCall},
            {"worst_ns", warmUp.worstNs}};
}

Json stepsOf(const analysis::Overview& overview) {
    const run::Trace& trace = overview.run.trace;
    Json steps = Json::array();
    const auto add = [&](const std::string& name, std::int64_t time, bool isWarmUp, const Json& kind,
                         int calls, const std::optional<analysis::Launches>& made) {
        steps.push_back(
            {{"name", name},
             {"kind", kind},
             {"duration_ns", time},
             {"warm_up", isWarmUp},
             {"calls", calls},
             {"launches", made ? Json(made->kernels) : Json()},
             {"compiled_launches", made && !overview.run.isImported() ? Json(made->compiled) : Json()},
             {"waits", made ? Json(made->waits) : Json()},
             {"unusual", nullptr},
             {"devices", Json::array()}});
    };
    for (run::StepId id = 0; const analysis::Steps::Step& step : overview.steps.all) {
        const run::Step& row = trace.steps[++id];
        add(analysis::stepTitle(trace, id, false), step.durationNs, row.warmUp, row.kind, step.calls,
            step.launches);
    }
    const auto launches = analysis::launchesByCall(overview.run);
    for (run::CallId id = 1; id <= trace.calls.size() && trace.steps.empty(); ++id)
        add(analysis::stepName(overview.run, id), trace.calls[id].durationNs(),
            !analysis::isSteady(trace.calls[id]), nullptr, 1, launches[id]);
    const analysis::Breakdown& breakdown = overview.breakdown;
    for (std::size_t at = 0; at < breakdown.steps.size(); ++at) {
        const analysis::Breakdown::Step& divided = breakdown.steps[at];
        Json& step = steps.at((divided.step != 0 ? divided.step : divided.call) - 1);
        step["warm_up"] = divided.isWarmUp;
        if (!divided.oddity.empty())
            step["unusual"] = divided.oddity;
        for (const analysis::Breakdown::Device& device : breakdown.devices)
            step["devices"].push_back(
                {{"index", device.index == analysis::Breakdown::cpu ? Json() : Json(device.index)},
                 {"parts_ns", partsOf(device.steps[at])}});
    }
    return steps;
}

Json modulesOf(const analysis::Overview& overview) {
    const run::Run& run = overview.run;
    const std::vector<analysis::ModuleWork> work = analysis::workByModule(run, overview.scope);
    const auto count = [&](double launches) {
        return !run.hasLaunches()                 ? Json()
               : launches == std::floor(launches) ? Json(std::llround(launches))
                                                  : Json(launches);
    };
    Json modules = Json::array();
    for (ir::ModuleId id = 1; id <= run.program.modules.size(); ++id) {
        const double whole = work[id].all.*analysis::measureOf(run);
        modules.push_back({{"name", ir::modulePath(run.program, id)},
                           {"type", run.program.modules[id].type},
                           {"launches", count(work[id].all.launches)},
                           {"compiled_launches", count(work[id].compiled.launches)},
                           {"compiled_share",
                            whole > 0 ? Json(work[id].compiled.*analysis::measureOf(run) / whole) : Json()},
                           {"gpu_ns", run.gpuMeasured ? Json(std::llround(work[id].all.gpuNs)) : Json()}});
    }
    return modules;
}

Json devicesOf(const analysis::Overview& overview, const analysis::GpuSummary& gpu) {
    const std::vector<analysis::Breakdown::Device>& divided = overview.breakdown.devices;
    Json devices = Json::array();
    for (const auto& [index, time] : gpu.devices) {
        const auto device = std::ranges::find(divided, index, &analysis::Breakdown::Device::index);
        const analysis::Shares shares = device == divided.end() ? analysis::Shares() : device->whole;
        devices.push_back({{"index", index},
                           {"busy_ns", time.busyNs},
                           {"idle_ns", time.idleNs},
                           {"compute_ns", shares.computingNs()},
                           {"communication_ns", shares[analysis::Part::Communication]},
                           {"copies_ns", shares[analysis::Part::Copies]},
                           {"parts_ns", partsOf(shares)}});
    }
    return devices;
}

Json kernelsOf(const run::Run& run) {
    const analysis::TensorCoreEvidence evidence(run);
    Json kernels = Json::array();
    for (const analysis::Statistics& row : analysis::statistics(run.trace, analysis::Subject::Kernels))
        if (run.trace.events[row.longest].kind == run::EventKind::Kernel)
            kernels.push_back(kernelOf(evidence, run.trace.names[row.name], row.count,
                                       run.isVirtual() ? Json() : Json(row.totalNs)));
    if (run.device != run::Device::Preview || run.isVirtual())
        return kernels;
    std::map<ir::NodeId, std::int64_t> runsOfNode;
    for (const run::Event& event : run.trace.events)
        runsOfNode[event.node] += event.kind == run::EventKind::Node ? 1 : 0;
    std::map<std::string, std::int64_t> planned;
    for (const ir::Group& group : run.program.groups)
        if (!group.kernel.empty())
            planned[group.kernel] += runsOfNode[group.node];
    for (const auto& [name, count] : planned)
        kernels.push_back(kernelOf(evidence, name, count, nullptr));
    return kernels;
}

Json ranksOf(const analysis::Collectives& collectives) {
    Json ranks = Json::array();
    for (const analysis::Collectives::Rank& rank : collectives.ranks)
        ranks.push_back({{"name", rank.name},
                         {"run", rank.run + 1},
                         {"waited_ns", rank.waitedNs},
                         {"came_last", rank.cameLast},
                         {"straggler", collectives.straggler == ranks.size()}});
    return ranks.size() > 1 ? ranks : Json::array();
}

Json rooflineOf(const run::Run& run) {
    const analysis::Roofline roofline(run);
    if (roofline.points.empty())
        return nullptr;
    Json points = Json::array();
    for (const analysis::Roofline::Point& point : roofline.points) {
        const bool isTimed = point.bound != analysis::Roofline::Bound::Untimed;
        points.push_back({{"node", point.node},
                          {"group", point.group != 0 ? Json(point.group) : Json()},
                          {"label", point.label},
                          {"flops", point.operations},
                          {"bytes", point.bytes},
                          {"unfused_bytes", point.unfusedBytes > 0 ? Json(point.unfusedBytes) : Json()},
                          {"runs_per_call", point.runsPerCall},
                          {"time_ns", isTimed ? Json(point.ns) : Json()},
                          {"bound", isTimed ? Json(nameOf(point.bound)) : Json()},
                          {"share_of_roof", isTimed ? Json(point.shareOfRoof) : Json()}});
    }
    return {{"bytes_per_second", roofline.isTimed() ? Json(roofline.bytesPerSecond) : Json()},
            {"flops_per_second", roofline.operationsPerSecond},
            {"summary", roofline.summary},
            {"points", points}};
}

} // namespace fusescope::reports
