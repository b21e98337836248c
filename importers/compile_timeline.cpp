#include "importers/compile_timeline.h"

#include "core/ir/node_names.h"
#include "core/profiler/join.h"
#include "core/profiler/trace_builder.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/graph_replays.h"
#include "importers/importers.h"
#include "importers/trace_event.h"

#include <algorithm>
#include <set>

namespace fusescope::importers {
namespace {

// python/fusescope/marks.py makes these ranges.
constexpr std::string_view callMark = "fusescope call";
constexpr std::string_view nodeMark = "fusescope node ";
/// PyTorch's own range around a plan, which the plan's mark repeats.
constexpr std::string_view planRange = "## Call CompiledFxGraph";

class CallMerger {
public:
    explicit CallMerger(run::Run& run)
        : run_(run), trace_(run.trace), origin_(run.trace.calls[1].start),
          titles_(static_cast<std::size_t>(run.program.nodes.size()) + 1) {
        const ir::Program& program = run.program;
        for (const ir::Node& version : program.versions)
            titles_[version.id] = version.kind;
        for (const ir::Pass& pass : program.passes) {
            const ir::NodeId entry = program.versions[program.graphs[pass.graph].front()].id;
            titles_[entry] = ir::compiledPlanTitle(program, pass.plan);
            plans_[entry] = pass.plan;
        }
        for (const ir::Group& group : program.groups) {
            ++groupCounts_[group.plan];
            if (group.language == ir::Language::Cpp)
                hostKernels_[group.node] = builder_.name(group.kernel);
        }
    }

    void addCall(run::CallId id, const std::filesystem::path& file) {
        run::Call& call = trace_.calls[id];
        call.start -= origin_;
        call.end -= origin_;
        try {
            if (std::filesystem::exists(file))
                merge(importPytorchTrace(file, [](double) {}), id);
        } catch (const UserError& error) {
            run_.warnings.add(concat("Call ", id, " has no timeline: ", error.what(), '.'));
        }
    }

    void addPhases(const std::vector<CompilePhase>& phases) {
        std::vector<profiler::LooseEvent> events;
        for (const CompilePhase& phase : phases) {
            const run::TrackId track = builder_.track(
                {run::TrackKind::Thread, run_.process, phase.thread, concat("Thread ", phase.thread)});
            events.push_back({{.start = phase.start - origin_,
                               .end = std::max(phase.start, phase.end) - origin_,
                               .name = builder_.name(phase.name),
                               .track = track,
                               .kind = run::EventKind::Phase}});
        }
        profiler::Joiner(trace_).add(std::move(events));
    }

private:
    void merge(const run::Run& part, run::CallId id) {
        const std::int64_t shift = wholeNumber(fact(part, "start_ns")).value_or(0) - origin_;
        std::vector<run::EventId> merged{0}; // By the part's ids. A mark that is left out has its parent's.
        std::set<ir::PlanId> plansRun;
        for (run::Event event : part.trace.events) {
            const std::string& name = part.trace.names[event.name];
            event.parent = merged[event.parent];
            if (name == callMark || name.starts_with(planRange)) {
                merged.push_back(event.parent);
                continue;
            }
            const auto marked = static_cast<ir::NodeId>(
                name.starts_with(nodeMark) ? wholeNumber(name.substr(nodeMark.size())).value_or(0) : 0);
            const bool isMark = run_.program.nodes.has(marked);
            event.start += shift;
            event.end += shift;
            event.call = id;
            event.node = isMark ? marked : event.parent != 0 ? trace_.events[event.parent].node : 0;
            event.kind = isMark ? run::EventKind::Node : event.kind;
            event.name = builder_.name(isMark ? titles_[marked] : name);
            event.track = builder_.track(part.trace.tracks[event.track]);
            event.launch = event.launch != 0 ? builder_.launch(part.trace.launches[event.launch]) : 0;
            merged.push_back(trace_.events.add(event));

            trace_.calls[id].graphsRecorded +=
                event.kind == run::EventKind::Api && contains(name, "StreamBeginCapture");
            if (plans_.contains(marked) && plansRun.insert(plans_[marked]).second)
                trace_.calls[id].groupsRun += groupCounts_[plans_[marked]];
            if (hostKernels_.contains(marked))
                addHostKernel(event, merged.back());
        }
        run_.gpuMeasured = run_.gpuMeasured || part.gpuMeasured;
        for (const run::Gpu& gpu : part.trace.gpus)
            if (std::ranges::count(trace_.gpus, gpu.index, &run::Gpu::index) == 0)
                trace_.gpus.add(gpu);
    }

    /// PyTorch gives a C++ kernel no event unless it is built differently, and its mark holds nothing else.
    void addHostKernel(run::Event mark, run::EventId id) {
        mark.parent = id;
        mark.kind = run::EventKind::Op;
        mark.name = hostKernels_[mark.node];
        trace_.events.add(mark);
    }

    run::Run& run_;
    run::Trace& trace_;
    profiler::TraceBuilder builder_{trace_};
    std::int64_t origin_;
    std::vector<std::string> titles_;        ///< By NodeId.
    std::map<ir::NodeId, ir::PlanId> plans_; ///< By their Param.
    std::map<ir::PlanId, int> groupCounts_;
    std::map<ir::NodeId, run::NameId> hostKernels_;
};

void tallyCompilations(run::Run& run, const std::vector<CompilePhase>& phases) {
    Table<run::Call>& calls = run.trace.calls;
    for (const CompilePhase& phase : phases) {
        if (!calls.has(phase.call))
            continue;
        run::Call& call = calls[phase.call];
        const std::int64_t time = std::max<std::int64_t>(phase.end - phase.start - phase.recordingNs, 0);
        if (phase.depth == 0) {
            call.optimized = true;
            call.passesNs += time;
            call.recordingNs += phase.recordingNs;
        } else if (phase.name == run::phase::compilation) {
            call.compilationNs += time;
        }
    }
    for (run::CallId id = 1; id <= calls.size(); ++id)
        calls[id].passesNs = std::max<std::int64_t>(calls[id].passesNs - calls[id].compilationNs, 0);
    for (const ir::Plan& plan : run.program.plans)
        if (plan.kind == ir::PlanKind::Frame && plan.call != 0)
            ++calls[plan.call].plansCompiled;
    for (const ir::Group& group : run.program.groups)
        if (group.call != 0)
            ++calls[group.call].groupsCompiled;
}

} // namespace

void addCompileTimeline(run::Run& run, const std::vector<CompilePhase>& phases,
                        const std::filesystem::path& folder) {
    if (run.trace.calls.empty())
        return;
    CallMerger merger(run);
    for (run::CallId id = 1; id <= run.trace.calls.size(); ++id)
        merger.addCall(id, folder / concat("call-", id, ".json"));
    merger.addPhases(phases);
    tallyCompilations(run, phases);
    linkGraphReplays(run);
}

} // namespace fusescope::importers
