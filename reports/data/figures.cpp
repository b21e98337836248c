#include "reports/data/figures.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/graph.h"
#include "core/ir/source.h"
#include "core/run/trace_steps.h"
#include "reports/data/estimate_json.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

namespace fusescope::reports {
namespace {

Json partsOf(const analysis::Shares& shares) {
    Json::object_t parts;
    parts.reserve(analysis::partCount);
    for (std::size_t part = 0; part < analysis::partCount; ++part)
        parts.emplace_back(wordsFor(static_cast<analysis::Part>(part)).key, shares.ns.at(part));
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

Json objectOf(std::initializer_list<std::pair<const char*, Json>> entries) {
    Json::object_t object;
    object.reserve(entries.size());
    for (const auto& [key, value] : entries)
        object.emplace_back(key, value);
    return object;
}

void forEachStep(const analysis::Overview& overview, const RowSink& sink) {
    const run::Trace& trace = overview.run.trace;
    const analysis::Breakdown& breakdown = overview.breakdown;
    const auto byCall = analysis::launchesByCall(overview.run);
    const bool bySteps = !trace.steps.empty();
    std::size_t next = 0;
    for (Id id = 1; id <= (bySteps ? trace.steps.size() : trace.calls.size()); ++id) {
        const analysis::Steps::Step step =
            bySteps ? overview.steps.all[id]
                    : analysis::Steps::Step{.durationNs = trace.calls[id].durationNs(),
                                            .firstCall = id,
                                            .calls = 1,
                                            .launches = byCall[id]};
        const std::optional<analysis::Launches>& made = step.launches;
        const auto batch =
            !bySteps && overview.run.isImported() ? run::Batch::parse(trace.calls[id].inputs) : std::nullopt;
        Json row = objectOf(
            {{"name", bySteps ? analysis::stepTitle(trace, id, false) : analysis::stepName(overview.run, id)},
             {"kind", bySteps ? Json(trace.steps[id].kind)
                      : batch ? Json(batch->kind)
                              : Json()},
             {"requests", batch ? Json(batch->requests) : Json()},
             {"tokens", batch && batch->tokens > 0 ? Json(batch->tokens) : Json()},
             {"start_ns", bySteps ? trace.steps[id].start : trace.calls[id].start},
             {"end_ns", bySteps ? trace.steps[id].end : trace.calls[id].end},
             {"duration_ns", step.durationNs},
             {"warm_up", bySteps ? trace.steps[id].warmUp : !analysis::isSteady(trace.calls[id])},
             {"call", idOrNull(step.firstCall)},
             {"calls", step.calls},
             {"launches", made ? Json(made->kernels) : Json()},
             {"compiled_launches", made && !overview.run.isImported() ? Json(made->compiled) : Json()},
             {"waits", made ? Json(made->waits) : Json()},
             {"unusual", nullptr},
             {"devices", Json::array()}});
        if (next < breakdown.steps.size() &&
            (bySteps ? breakdown.steps[next].step : breakdown.steps[next].call) == id) {
            row["warm_up"] = breakdown.steps[next].isWarmUp;
            if (!bySteps && overview.run.isImported() && run::isFoundStep(trace.calls[id].inputs))
                row["duration_ns"] = breakdown.devices.front().steps[next].totalNs();
            row["unusual"] = textOrNull(breakdown.steps[next].oddity.inWords());
            for (const analysis::Breakdown::Device& device : breakdown.devices)
                row["devices"].emplace_back(objectOf(
                    {{"index",
                      device.index == analysis::Breakdown::cpu ? Json() : Json(device.index)}}))["parts_ns"] =
                    partsOf(device.steps[next]);
            ++next;
        }
        sink(std::move(row));
    }
}

Json findingsOf(const analysis::Overview& overview) {
    Json findings = Json::array();
    for (const analysis::Finding& finding : overview.findings)
        findings.push_back({{"code", finding.code},
                            {"title", finding.title},
                            {"message", finding.message},
                            {"advice", finding.advice},
                            {"source", textOrNull(finding.source)},
                            {"stake_ns", finding.stakeNs},
                            {"estimate", finding.saving.ns >= 1 ? figuresOf(finding.saving) : Json()},
                            {"nodes", finding.nodes},
                            {"call", idOrNull(finding.call)},
                            {"event", idOrNull(finding.event)},
                            {"setting", finding.setting.first.empty()
                                            ? Json()
                                            : Json::array({finding.setting.first, finding.setting.second})}});
    return findings;
}

Json timesOf(const analysis::Overview& overview, analysis::Subject subject) {
    const run::Run& run = overview.run;
    // On the virtual GPU, a kernel has no time, and an op's is that of computing its values.
    const auto timed = [&](std::int64_t time) { return run.isVirtual() ? Json() : Json(time); };
    Json rows = Json::array();
    for (const analysis::Statistics& row : analysis::sumsOver(run, overview.scope).of(subject))
        rows.push_back({{"name", run.trace.names[row.name]},
                        {"count", row.count},
                        {"total_ns", timed(row.totalNs)},
                        {"self_ns", timed(row.selfNs)},
                        {"gpu_ns", run.gpuMeasured ? Json(row.gpuNs) : Json()},
                        {"median_ns", timed(row.medianNs)},
                        {"p95_ns", timed(row.p95Ns)},
                        {"p99_ns", timed(row.p99Ns)},
                        {"max_ns", timed(row.maxNs)},
                        {"event", row.longest}});
    return rows;
}

Json nodeCostsOf(const analysis::Overview& overview) {
    const run::Run& run = overview.run;
    const analysis::NodeCosts costs = analysis::nodeCosts(run, overview.scope);
    std::map<ir::NodeId, std::string_view> kinds;
    for (const ir::Node& version : run.program.versions)
        if (costs.contains(version.id))
            kinds[version.id] = version.kind;
    Json rows = Json::array();
    for (const auto& [node, kind] : kinds)
        rows.push_back({{"node", node},
                        {"kind", kind},
                        {"module", ir::modulePath(run.program, ir::moduleOf(run.program, node))},
                        {"source", textOrNull(ir::sourceLabel(run.program, node))},
                        {"launches", run.hasLaunches() ? Json(costs.at(node).launches) : Json()},
                        {"gpu_ns", run.gpuMeasured ? Json(std::llround(costs.at(node).gpuNs)) : Json()},
                        {"host_ns", run.isVirtual() ? Json() : Json(std::llround(costs.at(node).hostNs))}});
    return rows;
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
                           {"gpu_ns", run.gpuMeasured ? Json(std::llround(work[id].all.gpuNs)) : Json()},
                           {"host_ns", run.isVirtual() ? Json() : Json(std::llround(work[id].all.hostNs))}});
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
    for (const analysis::Statistics& row : analysis::sumsOver(run, {}).of(analysis::Subject::Kernels))
        if (row.kind == run::EventKind::Kernel)
            kernels.push_back(kernelOf(evidence, run.trace.names[row.name], row.count,
                                       run.isVirtual() ? Json() : Json(row.totalNs)));
    if (run.device != run::Device::Preview || run.isVirtual())
        return kernels;
    std::map<ir::NodeId, std::int64_t> runsOfNode;
    for (const analysis::Sums::Row& row : analysis::sumsOver(run, {}).rows)
        runsOfNode[row.node] += row.kind == run::EventKind::Node ? row.count : 0;
    std::map<std::string, std::int64_t> planned;
    for (const ir::Group& group : run.program.groups)
        if (!group.kernel.empty())
            planned[group.kernel] += runsOfNode[group.node];
    for (const auto& [name, count] : planned)
        kernels.push_back(kernelOf(evidence, name, count, nullptr));
    return kernels;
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
