#include "reports/data/export.h"

#include "core/analysis/comparison.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/overview.h"
#include "core/analysis/trial.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "reports/data/figures.h"

#include <cmath>

namespace fusescope::reports {
namespace {

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json callsOf(const run::Run& run) {
    const run::Trace& trace = run.trace;
    Json calls = Json::array();
    for (const run::Call& call : trace.calls)
        calls.push_back({{"inputs", call.inputs},
                         {"duration_ns", call.durationNs()},
                         {"passes_ns", call.passesNs},
                         {"compilation_ns", call.compilationNs},
                         {"plans_compiled", call.plansCompiled},
                         {"groups_compiled", call.groupsCompiled},
                         {"groups_run", call.groupsRun},
                         {"guard_failures", Json::array()},
                         {"error", textOrNull(call.error)}});
    const auto launches = analysis::launchesByCall(run);
    for (std::size_t id = 1; id <= calls.size(); ++id) {
        const std::optional<analysis::Launches>& made = launches[id];
        calls[id - 1].update({{"launches", made ? Json(made->kernels) : Json()},
                              {"launches_estimated", made && made->isEstimate},
                              {"waits", made ? Json(made->waits) : Json()}});
    }
    for (const run::GuardOutcome& outcome : trace.guardOutcomes)
        if (outcome.failures > 0)
            calls[static_cast<std::size_t>(outcome.call - 1)]["guard_failures"].push_back(
                {{"property", outcome.property},
                 {"expected", outcome.expected},
                 {"actual", outcome.actual},
                 {"expression", textOrNull(run.program.guards[outcome.guard].expression)}});
    return calls;
}

Json idOrNull(Id id) {
    return id == 0 ? Json() : Json(id);
}

Json plansOf(const ir::Program& program, bool ofSteps) {
    Json plans = Json::array();
    for (ir::PlanId id = 1; id <= program.plans.size(); ++id)
        if (const ir::Plan& plan = program.plans[id]; ir::isOfStep(plan) == ofSteps)
            plans.push_back({{"id", id},
                             {"kind", run::nameOf(plan.kind)},
                             {"name", textOrNull(plan.name)},
                             {"source", textOrNull(ir::locationLabel(program, plan.location))},
                             {"parent", idOrNull(plan.parent)},
                             {"compile_id", plan.name.empty() || ir::isOfStep(plan)
                                                ? Json()
                                                : Json(concat(plan.frame, '/', plan.recompilation))},
                             {"call", idOrNull(plan.call)},
                             {"compile_ns", plan.compileNs},
                             {"error", textOrNull(plan.error)}});
    return plans;
}

Json breaksOf(const analysis::Overview& overview) {
    Json breaks = Json::array();
    for (Id id = 1; id <= overview.breaks.size(); ++id) {
        const ir::GraphBreak& broken = overview.run.program.breaks[id];
        breaks.push_back({{"reason", broken.kind},
                          {"cause", overview.breaks[id].cause},
                          {"source", textOrNull(overview.breaks[id].source)},
                          {"plan", broken.plan},
                          {"resumed", idOrNull(broken.resumed)}});
    }
    return breaks;
}

Json passesOf(const ir::Program& program) {
    Json passes = Json::array();
    for (const ir::PassId id : ir::passesOf(program, ir::mainPlan(program)))
        passes.push_back({{"name", program.passes[id].name},
                          {"changed", ir::passChanged(program, id)},
                          {"nodes", ir::countNodes(program, program.passes[id].graph)}});
    return passes;
}

Json groupsOf(const analysis::Overview& overview) {
    const ir::Program& program = overview.run.program;
    Json groups = Json::array();
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id) {
        const ir::Group& group = program.groups[id];
        groups.push_back(
            {{"id", id},
             {"ops", group.ops},
             {"guard", textOrNull(group.guard != 0 ? program.guards[group.guard].kind : "")},
             {"kernel", textOrNull(group.kernel)},
             {"language", run::nameOf(group.language)},
             {"sources", overview.groups[id].sources},
             {"bytes_read", overview.run.isCompiled() ? Json(group.bytesRead) : Json()},
             {"bytes_written", overview.run.isCompiled() ? Json(group.bytesWritten) : Json()},
             {"plan", group.plan},
             {"direction", textOrNull(std::string(overview.groups[id].direction))},
             {"runs_per_call",
              overview.run.trace.calls.empty() ? Json() : Json(overview.groups[id].runsPerCall)}});
    }
    return groups;
}

Json totalsOf(const analysis::GpuSummary& gpu) {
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
             {"launches", each.launches ? Json(each.launches->kernels) : Json()},
             {"waits", each.launches ? Json(each.launches->waits) : Json()},
             {"warm_up", each.warmUp ? figuresOf(*each.warmUp) : Json()},
             {"compile_ns", numberOrNull(each.compileNs)},
             {"pays_after", numberOrNull(each.paysAfter)},
             {"explanation", textOrNull(each.explanation)},
             {"peak_bytes", numberOrNull(each.peakBytes)},
             {"tensor_core_share", numberOrNull(each.tensorCoreShare)},
             {"tensor_core_unknown_share", each.tensorCoresUnknown},
             {"results_differ", each.isWrong},
             {"largest_error",
              std::isinf(each.largestError.value_or(0)) ? Json("inf") : numberOrNull(each.largestError)}});
    return {{"variants", variants},
            {"winner", comparison.winner ? Json(comparison.variants[*comparison.winner].name) : Json()},
            {"conclusion", comparison.conclusion}};
}

Json trialOf(const analysis::Overview& overview) {
    const run::Run* before = analysis::runBefore(overview.session, overview.run);
    if (before == nullptr)
        return nullptr;
    const analysis::Trial trial(*before, overview.run);
    return {{"before", before - overview.session.data() + 1},
            {"sentence", trial.sentence},
            {"python", textOrNull(trial.python)}};
}

Json findingsJson(const analysis::Overview& overview) {
    Json findings = Json::array();
    for (const analysis::Finding& finding : overview.findings)
        findings.push_back({{"code", finding.code},
                            {"title", finding.title},
                            {"message", finding.message},
                            {"advice", finding.advice},
                            {"source", textOrNull(finding.source)},
                            {"stake_ns", finding.stakeNs},
                            {"nodes", finding.nodes},
                            {"call", idOrNull(finding.call)},
                            {"event", idOrNull(finding.event)},
                            {"setting", finding.setting.first.empty()
                                            ? Json()
                                            : Json::array({finding.setting.first, finding.setting.second})}});
    return findings;
}

} // namespace

void printJsonReport(const sessions::Session& session, const run::Run& run, std::ostream& out) {
    const analysis::Overview overview(run, session.runs);
    const auto gpu = overview.gpu();
    const Json report{{"name", run.name},
                      {"runs", session.runs.size()},
                      {"frontend", textOrNull(nameOf(run.frontend))},
                      {"origin", nameOf(run.origin)},
                      {"device", nameOf(run.device)},
                      {"outcome", nameOf(run.outcome)},
                      {"error", textOrNull(run.error)},
                      {"warnings", std::vector(run.warnings.begin(), run.warnings.end())},
                      {"environment", run.environment},
                      {"calls", callsOf(run)},
                      {"plans", plansOf(run.program, false)},
                      {"step_plans", plansOf(run.program, true)},
                      {"graph_breaks", breaksOf(overview)},
                      {"passes", passesOf(run.program)},
                      {"groups", groupsOf(overview)},
                      {"gpu", gpu ? totalsOf(*gpu) : Json()},
                      {"gpu_devices", gpu ? devicesOf(overview, *gpu) : Json::array()},
                      {"diagnosis", textOrNull(overview.breakdown.headline())},
                      {"steps", stepsOf(overview)},
                      {"modules", modulesOf(overview)},
                      {"ranks", ranksOf(overview.collectives)},
                      {"kernels", kernelsOf(run)},
                      {"roofline", rooflineOf(run)},
                      {"trial", trialOf(overview)},
                      {"findings", findingsJson(overview)},
                      {"comparison", comparisonOf(session)}};
    out << report.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace fusescope::reports
