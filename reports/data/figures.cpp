#include "reports/data/figures.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/facts/tensor_cores.h"

#include <algorithm>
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
    const analysis::Breakdown& breakdown = overview.breakdown;
    Json steps = Json::array();
    std::size_t at = 0;
    for (run::CallId id = 0; const run::Call& call : overview.run.trace.calls) {
        Json& step = steps.emplace_back(Json{{"name", analysis::stepName(overview.run, ++id)},
                                             {"duration_ns", call.durationNs()},
                                             {"warm_up", !analysis::isSteady(call)},
                                             {"unusual", nullptr},
                                             {"devices", Json::array()}});
        if (at == breakdown.steps.size() || breakdown.steps[at].call != id)
            continue;
        step["warm_up"] = breakdown.steps[at].isWarmUp;
        if (!breakdown.steps[at].oddity.empty())
            step["unusual"] = breakdown.steps[at].oddity;
        for (const analysis::Breakdown::Device& device : breakdown.devices)
            step["devices"].push_back(
                {{"index", device.index == analysis::Breakdown::cpu ? Json() : Json(device.index)},
                 {"parts_ns", partsOf(device.steps[at])}});
        ++at;
    }
    return steps;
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
