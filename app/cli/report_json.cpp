#include "app/cli/report.h"

#include "core/analysis/comparison.h"
#include "core/analysis/findings.h"
#include "core/analysis/fusion_summary.h"
#include "core/analysis/gpu_summary.h"
#include "core/ir/passes.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace fusescope::app {
namespace {

using Json = nlohmann::ordered_json;

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json callsOf(const profiler::Trace& trace) {
    Json calls = Json::array();
    for (const profiler::Call& call : trace.calls)
        calls.push_back({{"inputs", call.inputs},
                         {"duration_ns", call.durationNs()},
                         {"passes_ns", call.passesNs},
                         {"compilation_ns", call.compilationNs},
                         {"groups_compiled", call.groupsCompiled},
                         {"groups_run", call.groupsRun},
                         {"guard_failures", Json::array()},
                         {"error", textOrNull(call.error)}});
    for (const profiler::GuardOutcome& outcome : trace.guardOutcomes)
        if (outcome.failures > 0)
            calls[static_cast<std::size_t>(outcome.call - 1)]["guard_failures"].push_back(
                {{"property", outcome.property}, {"expected", outcome.expected}, {"actual", outcome.actual}});
    return calls;
}

Json passesOf(const ir::Program& program) {
    Json passes = Json::array();
    for (const ir::PassId id : ir::passesOf(program, ir::topPlan))
        passes.push_back({{"name", program.passes[id].name},
                          {"changed", ir::passChanged(program, id)},
                          {"nodes", ir::countNodes(program, program.passes[id].graph)}});
    return passes;
}

Json groupsOf(const profiler::Run& run) {
    const ir::Program& program = run.program;
    const Table<double> runs = analysis::groupRunsPerCall(run);
    Json groups = Json::array();
    for (const ir::Group& group : program.groups)
        groups.push_back(
            {{"id", groups.size() + 1},
             {"ops", group.ops},
             {"guard", textOrNull(group.guard != 0 ? program.guards[group.guard].kind : "")},
             {"kernel", textOrNull(group.kernel)},
             {"plan", group.plan},
             {"direction", textOrNull(std::string(analysis::directionOf(program, group)))},
             {"runs_per_call",
              run.trace.calls.empty() ? Json() : Json(runs[static_cast<Id>(groups.size()) + 1])}});
    return groups;
}

Json gpuOf(const profiler::Run& run) {
    if (!run.gpuMeasured)
        return nullptr;
    const analysis::GpuSummary gpu = analysis::summarizeGpu(run.trace);
    return {{"kernels", gpu.kernels},       {"kernel_time_ns", gpu.kernelTimeNs},
            {"attributed", gpu.attributed}, {"memcpys", gpu.memcpys},
            {"memsets", gpu.memsets},       {"busy_ns", gpu.busyNs},
            {"idle_ns", gpu.idleNs}};
}

template <class Number>
Json numberOrNull(const std::optional<Number>& number) {
    return number ? Json(*number) : Json();
}

Json estimateOrNull(const std::optional<analysis::Estimate>& estimate) {
    return estimate ? Json{{"median", estimate->median}, {"low", estimate->low}, {"high", estimate->high}}
                    : Json();
}

Json comparisonOf(const sessions::Session& session) {
    if (!analysis::isComparison(session.runs))
        return nullptr;
    const analysis::Comparison comparison = analysis::compareVariants(session.runs);
    Json variants = Json::array();
    for (const analysis::VariantSummary& each : comparison.variants)
        variants.push_back(
            {{"name", each.name},
             {"problem", textOrNull(each.problem)},
             {"warm_up_ns", numberOrNull(each.warmUpNs)},
             {"steady_ns", estimateOrNull(each.steadyNs)},
             {"speed_up", estimateOrNull(each.speedUp)},
             {"verdict", analysis::nameOf(each.verdict)},
             {"groups", each.groups},
             {"launches", numberOrNull(each.launches)},
             {"peak_bytes", numberOrNull(each.peakBytes)},
             {"tensor_core_share", numberOrNull(each.tensorCoreShare)},
             {"results_differ", each.isWrong},
             {"largest_error",
              std::isinf(each.largestError.value_or(0)) ? Json("inf") : numberOrNull(each.largestError)}});
    return {{"variants", variants},
            {"winner", comparison.winner ? Json(comparison.variants[*comparison.winner].name) : Json()},
            {"conclusion", comparison.conclusion}};
}

Json gpuDevicesOf(const profiler::Run& run) {
    Json devices = Json::array();
    for (const auto& [index, device] : analysis::summarizeGpu(run.trace).devices)
        devices.push_back({{"index", index}, {"busy_ns", device.busyNs}, {"idle_ns", device.idleNs}});
    return devices;
}

Json findingsJson(const profiler::Run& run) {
    Json findings = Json::array();
    for (const analysis::Finding& finding : analysis::findingsOf(run))
        findings.push_back({{"code", finding.code},
                            {"title", finding.title},
                            {"message", finding.message},
                            {"advice", finding.advice},
                            {"source", textOrNull(finding.source)},
                            {"stake_ns", finding.stakeNs},
                            {"nodes", finding.nodes},
                            {"call", finding.call != 0 ? Json(finding.call) : Json()}});
    return findings;
}

} // namespace

void printJsonReport(const sessions::Session& session, const profiler::Run& run, std::ostream& out) {
    const Json report{{"name", run.name},
                      {"runs", session.runs.size()},
                      {"device", sessions::nameOf(run.device)},
                      {"outcome", sessions::nameOf(run.outcome)},
                      {"error", textOrNull(run.error)},
                      {"warnings", std::vector(run.warnings.begin(), run.warnings.end())},
                      {"environment", run.environment},
                      {"calls", callsOf(run.trace)},
                      {"passes", passesOf(run.program)},
                      {"groups", groupsOf(run)},
                      {"gpu", gpuOf(run)},
                      {"gpu_devices", gpuDevicesOf(run)},
                      {"findings", findingsJson(run)},
                      {"comparison", comparisonOf(session)}};
    out << report.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace fusescope::app
