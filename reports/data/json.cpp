#include "reports/data/export.h"

#include "core/analysis/comparison.h"
#include "core/analysis/facts/breaks.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/start_up.h"
#include "core/analysis/overview.h"
#include "core/analysis/trial.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/data/estimate_json.h"
#include "reports/data/job_json.h"
#include "reports/data/memory_json.h"
#include "reports/data/ops_json.h"

#include <cmath>

namespace fusescope::reports {
namespace {

void forEachCall(const run::Run& run, const RowSink& sink) {
    const auto launches = analysis::launchesByCall(run);
    std::map<run::CallId, Json> failures;
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes)
        if (outcome.failures > 0)
            failures[outcome.call].push_back(
                {{"property", outcome.property},
                 {"expected", outcome.expected},
                 {"actual", outcome.actual},
                 {"expression", textOrNull(run.program.guards[outcome.guard].expression)}});
    for (run::CallId id = 0; const run::Call& call : run.trace.calls) {
        const std::optional<analysis::Launches>& made = launches[++id];
        sink(objectOf({{"inputs", call.inputs},
                       {"duration_ns", call.durationNs()},
                       {"passes_ns", call.passesNs},
                       {"compilation_ns", call.compilationNs},
                       {"plans_compiled", call.plansCompiled},
                       {"groups_compiled", call.groupsCompiled},
                       {"groups_run", call.groupsRun},
                       {"guard_failures", failures.contains(id) ? failures[id] : Json::array()},
                       {"error", textOrNull(call.error)},
                       {"launches", made ? Json(made->kernels) : Json()},
                       {"launches_estimated", made && made->isEstimate},
                       {"waits", made ? Json(made->waits) : Json()}}));
    }
}

Json cacheOf(const ir::Program& program, ir::PlanId plan) {
    const std::optional<ir::CacheResult> result = analysis::cacheResultOf(program, plan);
    return result ? Json(run::nameOf(*result)) : Json();
}

Json cacheLookupsOf(const ir::Program& program) {
    Json lookups = Json::array();
    for (const ir::CacheLookup& lookup : program.cacheLookups)
        lookups.push_back({{"plan", lookup.plan},
                           {"cache", run::nameOf(lookup.cache)},
                           {"backward", lookup.backward},
                           {"result", run::nameOf(lookup.result)},
                           {"key", textOrNull(lookup.key)},
                           {"reason", textOrNull(lookup.reason)}});
    return lookups;
}

Json startUpOf(const run::Run& run) {
    const analysis::StartUp startUp(run);
    if (startUp.rows.empty())
        return nullptr;
    const auto stagesOf = [](const analysis::StartUp::Times& times) {
        Json stages = Json::object();
        for (std::size_t stage = 0; stage < analysis::stageCount; ++stage)
            stages[run::nameOf(static_cast<ir::CompileStage>(stage))] = times.ns.at(stage);
        return stages;
    };
    Json plans = Json::array();
    for (const analysis::StartUp::Row& row : startUp.rows)
        plans.push_back({{"plan", idOrNull(row.plan)}, {"later", row.isLater}, {"stages_ns", stagesOf(row)}});
    return {{"until_steady_ns", startUp.untilSteadyNs > 0 ? Json(startUp.untilSteadyNs) : Json()},
            {"compile_ns", startUp.whole.totalNs()},
            {"stages_ns", stagesOf(startUp.whole)},
            {"plans", plans}};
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
                             {"cache", cacheOf(program, id)},
                             {"memory", planMemoryOf(program, id)},
                             {"error", textOrNull(plan.error)}});
    return plans;
}

Json breaksOf(const analysis::Overview& overview) {
    Json breaks = Json::array();
    for (Id id = 1; id <= overview.breaks.size(); ++id) {
        const ir::Program& program = overview.run.program;
        const ir::GraphBreak& broken = program.breaks[id];
        std::vector<std::string> stack;
        for (const ir::LocationId frame : analysis::pathTo(program, broken))
            stack.push_back(analysis::placeInPackage(program, frame));
        breaks.push_back(
            {{"reason", broken.kind},
             {"cause", overview.breaks[id].cause},
             {"source", textOrNull(overview.breaks[id].source)},
             {"package",
              textOrNull(std::string(ir::packageAt(program, ir::userFrameAt(program, broken.location))))},
             {"stack", stack},
             {"explanation", textOrNull(ir::explanationOf(broken))},
             {"hints", ir::hintsOf(broken)},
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
             {"estimate", each.estimate ? figuresOf(*each.estimate) : Json()},
             {"groups", each.groups},
             {"launches", each.launches ? Json(each.launches->kernels) : Json()},
             {"waits", each.launches ? Json(each.launches->waits) : Json()},
             {"warm_up", each.warmUp ? figuresOf(*each.warmUp) : Json()},
             {"compile_ns", numberOrNull(each.compileNs)},
             {"pays_after", numberOrNull(each.paysAfter)},
             {"explanation", textOrNull(each.explanation)},
             {"peak_bytes", numberOrNull(each.peakBytes)},
             {"memory_change", textOrNull(each.memoryChange)},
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

/// A key of the report. Its value is worked out only if it is printed, and a long list a row at a time.
struct ReportKey {
    std::string_view name;
    std::function<Json()> value;
    std::function<void(const RowSink&)> forEachRow;
};

std::vector<ReportKey> reportKeys(const sessions::Session& session, const run::Run& run,
                                  const std::function<const analysis::Overview&()>& overview) {
    const auto gpu = [&run]() -> const analysis::GpuSummary& { return analysis::sumsOver(run, {}).gpu; };
    return {
        {"name", [&] { return Json(run.name); }},
        {"runs", [&] { return Json(session.runs.size()); }},
        {"frontend", [&] { return textOrNull(nameOf(run.frontend)); }},
        {"origin", [&] { return Json(nameOf(run.origin)); }},
        {"device", [&] { return Json(nameOf(run.device)); }},
        {"outcome", [&] { return Json(nameOf(run.outcome)); }},
        {"error", [&] { return textOrNull(run.error); }},
        {"warnings", [&] { return Json(std::vector(run.warnings.begin(), run.warnings.end())); }},
        {"environment", [&] { return Json(run.environment); }},
        {"calls", nullptr, [&](const RowSink& sink) { forEachCall(run, sink); }},
        {"plans", [&] { return plansOf(run.program, false); }},
        {"step_plans", [&] { return plansOf(run.program, true); }},
        {"graph_breaks", [&] { return breaksOf(overview()); }},
        {"start_up", [&] { return startUpOf(run); }},
        {"cache_lookups", [&] { return cacheLookupsOf(run.program); }},
        {"passes", [&] { return passesOf(run.program); }},
        {"groups", [&] { return groupsOf(overview()); }},
        {"gpu", [&, gpu] { return run.gpuMeasured ? totalsOf(gpu()) : Json(); }},
        {"gpu_devices", [&, gpu] { return run.gpuMeasured ? devicesOf(overview(), gpu()) : Json::array(); }},
        {"diagnosis", [&] { return textOrNull(overview().breakdown.headline()); }},
        {"steps", nullptr, [&](const RowSink& sink) { forEachStep(overview(), sink); }},
        {"modules", [&] { return modulesOf(overview()); }},
        {"ops", nullptr, [&](const RowSink& sink) { forEachOp(run, sink); }},
        {"utilization", [&] { return utilizationOf(overview()); }},
        {"critical_path", [&] { return criticalPathOf(overview()); }},
        {"ranks", [&] { return ranksOf(*overview().job); }},
        {"collectives", [&] { return collectivesOf(overview().collectives); }},
        {"divergences", [&] { return divergencesOf(*overview().job); }},
        {"kernels", [&] { return kernelsOf(run); }},
        {"roofline", [&] { return rooflineOf(run); }},
        {"memory", [&] { return memoryOf(run); }},
        {"estimate", [&] { return figuresOf(overview().estimate.get()); }},
        {"trial", [&] { return trialOf(overview()); }},
        {"findings", [&] { return findingsOf(overview()); }},
        {"comparison", [&] { return comparisonOf(session); }}};
}

void printValue(const ReportKey& key, std::ostream& out) {
    constexpr auto replace = Json::error_handler_t::replace;
    if (key.value) {
        std::string_view start;
        for (const std::string text = key.value().dump(2, ' ', false, replace);
             const std::string_view line : split(text, '\n'))
            out << std::exchange(start, "\n  ") << line;
        return;
    }
    bool isEmpty = true;
    key.forEachRow([&](const Json& row) {
        out << (std::exchange(isEmpty, false) ? "[\n    " : ",\n    ") << row.dump(-1, ' ', false, replace);
    });
    out << (isEmpty ? "[]" : "\n  ]");
}

} // namespace

void printJsonReport(const sessions::Session& session, const run::Run& run, std::ostream& out,
                     const std::vector<std::string>& only, const run::GpuModel* gpu) {
    std::optional<analysis::Overview> made;
    if (gpu != nullptr)
        made.emplace(run, session.runs, gpu);
    const std::function<const analysis::Overview&()> overview = [&]() -> const analysis::Overview& {
        return made ? *made : made.emplace(run, session.runs);
    };
    std::vector<ReportKey> keys = reportKeys(session, run, overview);
    std::vector<std::string_view> names;
    std::ranges::transform(keys, std::back_inserter(names), &ReportKey::name);
    for (const std::string& name : only)
        if (std::ranges::count(names, name) == 0)
            throw UserError(
                concat("--only: the report has no key '", name, "'. It has: ", join(names, ", "), '.'));
    std::erase_if(
        keys, [&](const ReportKey& key) { return !only.empty() && std::ranges::count(only, key.name) == 0; });
    // A damaged session is refused before half of a report is printed.
    analysis::divisionOf(run);
    for (const char* start = "{\n  \""; const ReportKey& key : keys)
        printValue(key, out << std::exchange(start, ",\n  \"") << key.name << "\": ");
    out << "\n}\n";
}

} // namespace fusescope::reports
