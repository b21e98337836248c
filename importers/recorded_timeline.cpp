// While a program is recorded, PyTorch's profiler writes a trace for some of its calls and steps. This
// merges those traces into the run, and turns the ranges that the recorder put around each node into that
// node's events.

#include "importers/recorded_timeline.h"

#include "core/ir/node_names.h"
#include "core/ir/passes.h"
#include "core/profiler/join.h"
#include "core/profiler/trace_builder.h"
#include "core/run/range_roles.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/graph_replays.h"
#include "importers/importers.h"
#include "importers/loose_events.h"
#include "importers/profiler_checks.h"
#include "importers/run_assembler.h"
#include "importers/trace_event.h"

#include <algorithm>
#include <fstream>

namespace fusescope::importers {
namespace {

/// PyTorch's own range around a plan, which the plan's mark repeats.
constexpr std::string_view planRange = "## Call CompiledFxGraph";

class CallMerger {
public:
    CallMerger(run::Run& run, std::int64_t origin)
        : run_(run), trace_(run.trace), origin_(origin),
          titles_(static_cast<std::size_t>(run.program.nodes.size()) + 1) {
        const ir::Program& program = run.program;
        for (const ir::Node& version : program.versions)
            titles_[version.id] = version.kind;
        for (ir::PlanId plan = 1; plan <= program.plans.size() && run.isCompiled(); ++plan)
            titles_[ir::startOfPlan(program, plan)] = ir::compiledPlanTitle(program, plan);
        for (const ir::Group& group : program.groups)
            if (group.language == ir::Language::Cpp)
                hostKernels_[group.node] = builder_.name(group.kernel);
    }

    void rebaseCalls() {
        for (run::CallId id = 1; id <= trace_.calls.size(); ++id) {
            run::Call& call = trace_.calls[id];
            call.start -= origin_;
            call.end -= origin_;
            call.timelineLeftOut = true;
            returns_.add(call.end);
        }
    }

    /// Of that call, or with 0 of whichever began meanwhile. Nothing if it could not be read.
    std::optional<RecordedSteps::Coverage> add(const std::filesystem::path& file, run::CallId call) {
        std::int64_t cut = std::numeric_limits<std::int64_t>::max();
        std::string why;
        std::ifstream(std::filesystem::path(file).replace_extension(".cut")) >> cut >> why;
        const RecordedSteps::Coverage coverage{cut - origin_, why == "full"};
        try {
            merge(importPytorchTrace(file, [](double) {}).finish(), call, coverage.until);
        } catch (const EmptyTrace&) {
            // A call that did nothing but compile, or raise, has no event.
            return call == 0 ? std::optional(coverage) : std::nullopt;
        } catch (const UserError& error) {
            run_.warnings.add(concat(call != 0 ? concat("Call ", call, " has no timeline: ")
                                               : "A timeline cannot be read: ",
                                     error.what(), '.'));
            return std::nullopt;
        }
        return coverage;
    }

    void addCall(run::CallId id, const std::filesystem::path& file) {
        const std::optional<RecordedSteps::Coverage> coverage = add(file, id);
        trace_.calls[id].timelineLeftOut = !coverage;
        if (coverage && coverage->isFull)
            run_.warnings.add(concat("The timeline of call ", id, " was cut short at its limit of ",
                                     formatCount(run::mostRangesInTimeline), " ops."));
    }

    void warn() const {
        if (withoutCupti_ > 0)
            run_.warnings.add(concat(
                "The GPU's kernels are missing from ", plural(withoutCupti_, "timeline"),
                ", since CUPTI recorded nothing for torch.profiler. It serves one tool at a time, so do not "
                "run this under nsys, ncu or cuda-gdb, and it needs a driver as new as PyTorch's CUDA."));
        if (lost_ > 0)
            run_.warnings.add(concat("torch.profiler lost ", formatCount(lost_), " of the ",
                                     plural(launches_, "kernel"), " launched",
                                     firstLoss_ != 0 ? concat(", the first in call ", firstLoss_) : "",
                                     ", so the GPU was busier than it seems."));
        const auto untimed = trace_.steps.empty()
                                 ? std::ranges::count(trace_.calls, true, &run::Call::timelineLeftOut)
                                 : std::ranges::count(trace_.steps, true, &run::Step::timelineLeftOut);
        if (run_.origin == run::Origin::Record && run_.gpuMeasured && untimed > 0)
            run_.warnings.add(
                concat("Only ", trace_.steps.empty() ? "calls" : "steps",
                       " with a timeline are timed until the GPU has finished them. For the other ",
                       formatCount(untimed), ", the time is what the host took to launch their work."));
    }

    void addPhases(const std::vector<sessions::LoggedPhase>& phases) {
        std::vector<profiler::LooseEvent> events;
        for (const sessions::LoggedPhase& phase : phases) {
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
    void merge(const run::Run& part, run::CallId id, std::int64_t cut) {
        const std::int64_t shift = part.clockStartNs - origin_;
        std::vector<run::EventId> merged{0}; // By the part's ids. A mark that is left out has its parent's.
        const std::vector<bool> isOwn = profilersEvents(part.trace);
        const Losses losses = lossesIn(part.trace, isOwn, cut - shift);
        withoutCupti_ += losses.hasNoCupti ? 1 : 0;
        launches_ += losses.launches;
        lost_ += losses.lost;
        firstLoss_ = firstLoss_ == 0 && losses.lost > 0 ? id : firstLoss_;
        const run::EventId first = trace_.events.size() + 1;
        for (run::Event event : part.trace.events) {
            const std::string& name = part.trace.names[event.name];
            event.parent = merged[event.parent];
            const bool isOnHost = part.trace.tracks[event.track].kind == run::TrackKind::Thread;
            const bool isGraph = name.starts_with(run::graphMark);
            const ir::NodeId marked = markedBy(name);
            const bool isMark = marked != 0;
            // A process that used both compilers has the marks of both in one timeline.
            if (isOwn[merged.size()] || name.starts_with(planRange) ||
                (name.starts_with("fusescope ") && !isMark) || (isOnHost && event.start + shift > cut)) {
                merged.push_back(event.parent);
                continue;
            }
            event.start += shift;
            event.end = isOnHost ? std::min(event.end + shift, cut) : event.end + shift;
            event.call = id != 0                          ? id
                         : !isOnHost && event.parent != 0 ? trace_.events[event.parent].call
                                                          : callBefore(event.start);
            event.node = isMark ? marked : event.parent != 0 ? trace_.events[event.parent].node : 0;
            event.kind = !isMark ? event.kind : isGraph ? run::EventKind::Range : run::EventKind::Node;
            if (event.launch != 0)
                builder_.nameWork(event, name, part.trace.launches[event.launch]);
            else
                event.name = builder_.name(isMark ? titles_[marked] : name);
            event.track = builder_.track(part.trace.tracks[event.track]);
            merged.push_back(trace_.events.add(event));

            if (event.call != 0 && event.kind == run::EventKind::Api && contains(name, "StreamBeginCapture"))
                ++trace_.calls[event.call].graphsRecorded;
            if (hostKernels_.contains(marked))
                addHostKernel(event, merged.back());
        }
        awaitGpu(first);
        run_.gpuMeasured = run_.device != run::Device::Preview && (run_.gpuMeasured || part.gpuMeasured);
        if (part.gpuMeasured) {
            run_.device = run_.device == run::Device::Cpu ? run::Device::Cuda : run_.device;
            run_.environment.try_emplace("gpu", fact(part, "gpu"));
        }
        for (const run::Gpu& gpu : part.trace.gpus)
            if (std::ranges::count(trace_.gpus, gpu.index, &run::Gpu::index) == 0)
                trace_.gpus.add(gpu);
    }

    /// A program's call returns once its work is launched, and is over when the GPU has done that work.
    void awaitGpu(run::EventId first) {
        for (run::EventId at = first; at <= trace_.events.size(); ++at) {
            const run::Event& work = trace_.events[at];
            if (!work.onGpu() || work.call == 0 || work.parent == 0 ||
                trace_.events[work.parent].start > returns_[work.call])
                continue;
            const std::int64_t next =
                trace_.calls.has(work.call + 1) ? trace_.calls[work.call + 1].start : INT64_MAX;
            trace_.calls[work.call].end = std::max(trace_.calls[work.call].end, std::min(work.end, next));
        }
    }

    run::CallId callBefore(std::int64_t time) const {
        return static_cast<run::CallId>(std::ranges::upper_bound(trace_.calls, time, {}, &run::Call::start) -
                                        trace_.calls.begin());
    }

    /// 0 unless it is one of this run's marks.
    ir::NodeId markedBy(std::string_view name) const {
        const bool isOurs = run_.frontend == run::Frontend::TorchScript
                                ? name.starts_with(run::scriptMark)
                                : name.starts_with(run::nodeMark) || name.starts_with(run::graphMark);
        const auto node =
            static_cast<ir::NodeId>(isOurs ? wholeNumber(name.substr(name.rfind(' ') + 1)).value_or(0) : 0);
        return run_.program.nodes.has(node) ? node : 0;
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
    Table<std::int64_t> returns_;     ///< When each call did, on the host.
    std::vector<std::string> titles_; ///< By NodeId.
    std::map<ir::NodeId, run::NameId> hostKernels_;
    std::int64_t withoutCupti_ = 0;
    std::int64_t launches_ = 0;
    std::int64_t lost_ = 0;
    run::CallId firstLoss_ = 0;
};

void tallyCompilations(run::Run& run, const std::vector<sessions::LoggedPhase>& phases, std::int64_t origin) {
    Table<run::Call>& calls = run.trace.calls;
    for (const sessions::LoggedPhase& phase : phases) {
        if (!calls.has(phase.call))
            continue;
        run::Call& call = calls[phase.call];
        const std::int64_t time = std::max<std::int64_t>(phase.end - phase.start - phase.recordingNs, 0);
        // A call that never returned lasted at least this long, and so does one whose backward pass was
        // compiled.
        call.end = std::max(call.end, phase.end - origin);
        if (phase.depth == 0) {
            call.optimized = call.optimized || run.isCompiled();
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

std::optional<std::int64_t> addRecordedTimeline(run::Run& run,
                                                const std::vector<sessions::LoggedPhase>& phases,
                                                const std::filesystem::path& folder,
                                                const RecordedSteps& steps) {
    if (run.trace.calls.empty() && steps.empty())
        return std::nullopt;
    const std::int64_t origin = std::min(run.trace.calls.empty() ? INT64_MAX : run.trace.calls[1].start,
                                         steps.empty() ? INT64_MAX : steps.start());
    CallMerger merger(run, origin);
    merger.rebaseCalls();
    std::map<run::CallId, std::filesystem::path> traces;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder))
        if (const std::string name = entry.path().stem();
            name.starts_with("call-") && entry.path().extension() == ".json")
            traces[toCount(wholeNumber(name.substr(5)).value_or(0))] = entry.path();
    for (const auto& [call, file] : traces)
        if (run.trace.calls.has(call))
            merger.addCall(call, file);
    std::map<int, RecordedSteps::Coverage> read;
    for (const auto& [number, file] : steps.timelines())
        if (const auto coverage = exists(file) ? merger.add(file, 0) : std::nullopt)
            read[number] = *coverage;
    tallyCompilations(run, phases, origin);
    merger.addPhases(phases);
    steps.addTo(run, origin, std::move(read));
    merger.warn();
    linkGraphReplays(run);
    return origin;
}

} // namespace fusescope::importers
