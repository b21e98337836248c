#include "core/analysis/common/rules.h"

#include "core/analysis/facts/gpu_summary.h"
#include "core/support/text.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis::rules {
namespace {

constexpr double worthTelling = 0.02;

struct Waits {
    std::int64_t count = 0;
    std::int64_t totalNs = 0;
    run::EventId longest = 0;
    std::vector<ir::NodeId> nodes;
    std::int64_t idleAfterNs = 0;
    std::int64_t copyingNs = 0;
};

/// The GPU's work in order of time, to tell what a wait was for and what it cost.
class GpuWork {
public:
    explicit GpuWork(const Evidence& evidence) : events_(evidence.trace.events) {
        for (run::EventId id = 1; id <= events_.size(); ++id) {
            const run::Event& work = events_[id];
            if (!work.onGpu() || !evidence.steady.holds(work))
                continue;
            const std::int64_t device = evidence.trace.tracks[work.track].owner;
            byEnd_[device].push_back(id);
            if (const run::EventId launch = launchCall(evidence.trace, work))
                launchedOn_[events_[launch].track][events_[launch].start] = device;
        }
        for (auto& entry : byEnd_)
            std::ranges::sort(entry.second, {}, [&](run::EventId id) { return events_[id].end; });
    }

    void account(const run::Event& wait, Waits& waits) {
        const std::vector<run::EventId>& awaited = byEnd_[deviceOf(wait)];
        auto work = std::ranges::upper_bound(awaited, wait.start, {},
                                             [&](run::EventId id) { return events_[id].end; });
        for (std::int64_t counted = wait.start; work != awaited.end() && events_[*work].end <= wait.end;
             ++work) {
            if (const run::Event& copy = events_[*work]; copy.kind == run::EventKind::Memcpy) {
                waits.copyingNs += copy.end - std::max(copy.start, counted);
                counted = copy.end;
            }
        }
        // Several waits in a row leave one gap, and a call's end is no gap.
        if (work != awaited.end() && events_[*work].call == wait.call && delayed_.insert(*work).second)
            waits.idleAfterNs += std::max<std::int64_t>(events_[*work].start - wait.end, 0);
    }

private:
    /// The one that its thread last launched on.
    std::int64_t deviceOf(const run::Event& wait) {
        const auto& launches = launchedOn_[wait.track];
        const auto after = launches.upper_bound(wait.start);
        if (after != launches.begin())
            return std::prev(after)->second;
        return byEnd_.empty() ? 0 : byEnd_.begin()->first;
    }

    const Table<run::Event>& events_;
    std::map<std::int64_t, std::vector<run::EventId>> byEnd_; ///< For each device.
    std::map<run::TrackId, std::map<std::int64_t, std::int64_t>>
        launchedOn_; ///< A thread's devices, by time.
    std::unordered_set<run::EventId> delayed_;
};

/// A convolution waits for the GPU only while cuDNN times its candidates.
Finding autotuning(const run::Trace& trace, run::NameId op, const Waits& waits) {
    return {
        .code = "not-warmed-up",
        .title = "cuDNN was still timing its algorithms",
        .message =
            concat(trace.names[op], " waited for the GPU ", plural(waits.count, "time"), ", for ",
                   formatDuration(waits.totalNs),
                   " in all. With torch.backends.cudnn.benchmark on, cuDNN tries its algorithms the first "
                   "time that it meets each shape, so these times are not what later calls take."),
        .advice = "Warm up with every shape before profiling. If shapes keep changing, turn benchmark off.",
        .stakeNs = waits.totalNs + waits.idleAfterNs,
        .plan = waits.nodes.empty() ? 0 : 1,
        .nodes = waits.nodes,
        .call = trace.events[waits.longest].call,
        .event = waits.longest,
    };
}

} // namespace

void hostSync(const Evidence& evidence, Findings& findings) {
    if (!evidence.run.gpuMeasured || evidence.breakdown.isTooShort)
        return;
    const run::Trace& trace = evidence.trace;
    std::map<run::NameId, Waits> byOp;
    std::optional<GpuWork> work;
    std::vector<bool> isBlocking{false};
    for (const std::string& name : trace.names)
        isBlocking.push_back(blocksForGpu(name));
    for (run::EventId id = 1; id <= trace.events.size(); ++id) {
        const run::Event& call = trace.events[id];
        if (call.kind != run::EventKind::Api || !isBlocking[call.name] || !evidence.steady.holds(call))
            continue;
        // A wait outside every op is a measurement's own, such as the one that ends each call.
        const run::EventId op = outermostOp(trace, call);
        if (op == 0 || trace.events[call.parent].kind == run::EventKind::Api)
            continue;
        Waits& waits = byOp[trace.events[op].name];
        (work ? *work : work.emplace(evidence)).account(call, waits);
        ++waits.count;
        waits.totalNs += call.durationNs();
        if (waits.longest == 0 || call.durationNs() > trace.events[waits.longest].durationNs())
            waits.longest = id;
        if (call.node != 0 && std::ranges::count(waits.nodes, call.node) == 0)
            waits.nodes.push_back(call.node);
    }
    const GpuSummary gpu = byOp.empty() ? GpuSummary() : summarizeGpu(trace, evidence.steady);
    for (const auto& [name, waits] : byOp) {
        if (static_cast<double>(waits.totalNs) < worthTelling * static_cast<double>(gpu.busyNs + gpu.idleNs))
            continue;
        if (isConvolution(trace.names[name])) {
            findings.push_back(autotuning(trace, name, waits));
            continue;
        }
        const bool forCopies = 2 * waits.copyingNs > waits.totalNs;
        findings.push_back({
            .code = "host-sync",
            .title = concat(trace.names[name], " makes the host wait for the GPU"),
            .message =
                concat(trace.names[name], waits.nodes.empty() ? "" : evidence.at(waits.nodes.front()),
                       " blocked in ", trace.names[trace.events[waits.longest].name], ' ',
                       plural(waits.count, "time"), ", for ", formatDuration(waits.totalNs), " in all.",
                       forCopies ? concat(" For ", formatDuration(waits.copyingNs),
                                          " of that the GPU was copying, not computing.")
                                 : "",
                       " After the waits it stood idle for ", formatDuration(waits.idleAfterNs), '.'),
            .advice = forCopies ? "The copies cost more than the waiting. Copy less, or a step ahead."
                                : "Keep values on the GPU: avoid .item(), conditions on tensors, nonzero and "
                                  "boolean indexing in the hot path.",
            .stakeNs = waits.idleAfterNs,
            .plan = waits.nodes.empty() ? 0 : 1,
            .nodes = waits.nodes,
            .call = trace.events[waits.longest].call,
            .event = waits.longest,
        });
    }
}

} // namespace fusescope::analysis::rules
