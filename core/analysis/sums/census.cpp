#include "core/analysis/sums/census.h"

#include "core/analysis/names/work_kinds.h"
#include "core/ir/kinds.h"
#include "core/run/library_call.h"
#include "core/support/text.h"

namespace fusescope::analysis {
namespace {

using run::EventKind;

class CensusTaker {
public:
    explicit CensusTaker(const run::Run& run) : run_(run), isEager_(run.program.nodes.size() + 1) {
        census_.calls.resize(run.trace.calls.size() + 1);
        census_.steps.resize(run.trace.steps.size() + 1);
        for (const std::string& name : run.trace.names)
            names_.push_back({blocksForGpu(name), run::isLibraryCall(name),
                              run::isCollectiveEvent(name, run.gpuMeasured)});
        hasCollectives_ = !run.isVirtual() && std::ranges::any_of(names_, &OfName::isCollective);
        for (const ir::StepNode& row : run.program.stepNodes)
            isEager_[row.node] = !row.isGraph;
    }

    void add(const Seen& seen) {
        const run::Event& event = seen.event;
        const OfName name = names_[event.name];
        const bool isKernel = event.kind == EventKind::Kernel;
        const bool waits = event.kind == EventKind::Api && name.blocks && isWaitOfProgram(run_, seen);
        if (census_.whole.events % Census::blockEvents == 0)
            census_.earliestLaunch.push_back(INT64_MAX);
        for (Census::Count* count : {&census_.whole, &census_.calls[event.call], &census_.steps[seen.step]}) {
            ++count->events;
            count->ops += event.kind == EventKind::Op ? 1 : 0;
            count->kernels += isKernel ? 1 : 0;
            count->compiledKernels += isKernel && event.node != 0 && !isEager_[event.node] ? 1 : 0;
            count->libraryCalls += isKernel && name.isLibraryCall ? 1 : 0;
            count->waits += waits ? 1 : 0;
            count->start = std::min(count->start, event.start);
            count->end = std::max(count->end, event.end);
            count->gpuEnd = event.onGpu() ? std::max(count->gpuEnd, event.end) : count->gpuEnd;
        }
        census_.hasHostEvents |= !event.onGpu();
        if (hasCollectives_)
            followCollectives(seen, name.isCollective);
        if (event.onGpu())
            addWork(seen);
    }

    Census finish() {
        std::vector<std::int64_t>& earliest = census_.earliestLaunch;
        for (std::size_t block = earliest.size(); block > 1; --block)
            earliest[block - 2] = std::min(earliest[block - 2], earliest[block - 1]);
        return std::move(census_);
    }

private:
    struct OfName {
        bool blocks = false;
        bool isLibraryCall = false;
        bool isCollective = false;
    };

    struct Device {
        std::int64_t computesUntil = INT64_MIN;
        std::vector<std::size_t> open; ///< Its collectives that may not have ended.
    };

    /// Events come in order of their starts, so each that computes adds only what lies past those before it.
    void followCollectives(const Seen& seen, bool isCollective) {
        const run::Event& event = seen.event;
        if (run_.gpuMeasured ? event.kind != EventKind::Kernel : !isCollective && !computesOnCpu(seen))
            return;
        Device& device = devices_[run_.gpuMeasured ? run::ownerOf(run_.trace, event.track) : 0];
        std::vector<Census::Collective>& all = census_.collectives;
        std::erase_if(device.open, [&](std::size_t at) { return all[at].end() <= event.start; });
        const std::int64_t from = std::max(event.start, device.computesUntil);
        if (isCollective) {
            constexpr std::size_t mostAtOnce = 64;
            if (device.open.size() < mostAtOnce)
                device.open.push_back(all.size());
            all.push_back({seen.id, event.call, seen.step, event.name, event.track, event.start,
                           event.durationNs(), std::min(from, event.end) - event.start});
            return;
        }
        for (const std::size_t at : device.open)
            all[at].hiddenNs += std::max<std::int64_t>(std::min(event.end, all[at].end()) - from, 0);
        device.computesUntil = std::max(device.computesUntil, event.end);
    }

    /// Gloo's own copies are no computing.
    bool computesOnCpu(const Seen& seen) const {
        return seen.event.kind == EventKind::Op && ir::isAten(run_.trace.names[seen.event.name]) &&
               (seen.parent == nullptr || !names_[seen.parent->event.name].isCollective);
    }

    void addWork(const Seen& work) {
        const Seen* launch = work.launch();
        if (launch == nullptr)
            return;
        census_.earliestLaunch.back() = std::min(census_.earliestLaunch.back(), launch->event.start);
        std::vector<std::int64_t>& processes = census_.launchers[run::ownerOf(run_.trace, work.event.track)];
        if (const std::int64_t process = run::ownerOf(run_.trace, launch->event.track);
            std::ranges::count(processes, process) == 0)
            processes.push_back(process);
    }

    const run::Run& run_;
    std::vector<OfName> names_{1};
    std::vector<bool> isEager_;
    bool hasCollectives_ = false;
    std::map<std::int64_t, Device> devices_;
    Census census_;
};

} // namespace

Census takeCensus(const run::Run& run, const std::function<void(const Seen&)>& alsoVisit) {
    CensusTaker census(run);
    walkEvents(run, [&](const Seen& seen) {
        census.add(seen);
        alsoVisit(seen);
    });
    return census.finish();
}

bool isWaitOfProgram(const run::Run& run, const Seen& wait) {
    const run::Trace& trace = run.trace;
    const run::Event& event = wait.event;
    if (wait.parent == nullptr || wait.parent->event.kind != EventKind::Op)
        return false;
    if (!trace.steps.empty())
        return wait.step != 0;
    return run.origin != run::Origin::Record || event.call == 0 || event.call != trace.calls.size() ||
           event.node != 0 || event.start < trace.calls[event.call].end;
}

} // namespace fusescope::analysis
