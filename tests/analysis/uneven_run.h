#pragma once

#include "core/analysis/sums/division.h"
#include "core/profiler/join.h"
#include "core/profiler/trace_builder.h"
#include "core/support/text.h"

#include <random>
#include <utility>

namespace fusescope::testing {

/// A made-up trace whose habits change as it goes, so that no part of it speaks for the whole: the GPU falls
/// far behind, a loader stalls, the host pauses or waits, and copies overlap kernels. Times are whole
/// microseconds.
inline run::Run unevenRun(unsigned seed, int events) {
    using run::EventKind;
    run::Run made{.name = "uneven",
                  .origin = run::Origin::Trace,
                  .device = run::Device::Imported,
                  .gpuMeasured = true,
                  .outcome = run::Outcome::Completed};
    std::mt19937 random(seed);
    const auto upTo = [&](int most) { return 1 + static_cast<std::int64_t>(random() % most); };
    profiler::TraceBuilder builder(made.trace);
    std::vector<profiler::LooseEvent> loose;
    std::uint64_t correlation = 0;
    const auto add = [&](EventKind kind, const char* name, std::int64_t start, std::int64_t end,
                         int stream = 0) {
        const run::TrackId track = builder.track(stream != 0 ? run::Track{run::TrackKind::Stream, 0, stream}
                                                             : run::Track{run::TrackKind::Thread, 1, 1});
        loose.push_back({{1000 * start, 1000 * end, 0, 0, 0, builder.name(name), track, 0, kind},
                         kind == EventKind::Op || kind == EventKind::Range ? 0 : correlation});
    };
    constexpr std::array kernels{"ampere_sgemm_128x64_nn", "vectorized_elementwise_kernel",
                                 "ncclDevKernel_AllReduce"};
    std::int64_t now = 0;
    std::array<std::int64_t, 2> streamFree{};
    while (std::ssize(loose) < events) {
        const int longestKernel = upTo(4) == 1 ? 60 : 8;
        const bool stalls = upTo(3) == 1;
        const bool waits = upTo(3) == 1;
        for (std::int64_t steps = upTo(8); steps > 0; --steps) {
            const std::int64_t stepStart = now++;
            if (const std::int64_t start = now; stalls)
                add(EventKind::Range, "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", start,
                    now += upTo(30'000));
            for (std::int64_t ops = upTo(2000); ops > 0;
                 --ops, now += upTo(1000) == 1 ? 900 + upTo(200) : upTo(2)) {
                const std::int64_t start = now;
                const bool copies = upTo(20) == 1;
                std::int64_t& free = streamFree.at(copies ? 1 : 0);
                ++correlation;
                add(EventKind::Api, "cudaLaunchKernel", start + 2, now += 2 + upTo(3));
                const std::int64_t begins = std::max(free, now + upTo(4) - 2);
                free = begins + upTo(longestKernel);
                add(copies ? EventKind::Memcpy : EventKind::Kernel,
                    copies ? "Memcpy HtoD" : kernels.at(upTo(3) - 1), begins, free, copies ? 8 : 7);
                if (const std::int64_t asked = now; waits && upTo(300) == 1) {
                    ++correlation;
                    add(EventKind::Api, "cudaStreamSynchronize", asked, now = std::max(now + 1, free));
                }
                if (upTo(2) == 1)
                    add(EventKind::Op, "aten::inner", start + 1, ++now);
                add(EventKind::Op, upTo(2) == 1 ? "aten::this" : "aten::that", start, now += upTo(3));
            }
            made.trace.calls.add(
                {concat("ProfilerStep#", made.trace.calls.size()), 1000 * stepStart, 1000 * now});
        }
    }
    profiler::Joiner(made.trace).add(loose);
    return made;
}

/// What a report should say of such a run, counted event by event and microsecond by microsecond, with
/// nothing of the analysis.
struct PlainCount {
    struct Named {
        std::vector<std::int64_t> times;
        std::int64_t totalNs = 0;
        std::int64_t selfNs = 0;
        std::int64_t gpuNs = 0;
    };

    explicit PlainCount(const run::Trace& trace) : launches(trace.calls.size() + 1), waits(launches) {
        using analysis::Part;
        const std::vector<run::Event> events(trace.events.begin(), trace.events.end());
        ticks_.assign(std::max(std::ranges::max(events, {}, &run::Event::end).end,
                               trace.calls[trace.calls.size()].end) /
                          1000,
                      Part::Dispatching);
        std::int64_t inOpsUntil = -longPauseNs;
        const std::map<std::string, Part> parts{{"ampere_sgemm_128x64_nn", Part::Matrix},
                                                {"vectorized_elementwise_kernel", Part::Elementwise},
                                                {"ncclDevKernel_AllReduce", Part::Communication},
                                                {"Memcpy HtoD", Part::Copies},
                                                {"cudaStreamSynchronize", Part::Waiting}};
        for (const run::Event& event : events) {
            const std::string& name = trace.names[event.name];
            if (parts.contains(name) || event.kind == run::EventKind::Range)
                claim(event.start, event.end, parts.contains(name) ? parts.at(name) : Part::Loading);
            if (event.kind == run::EventKind::Op && event.parent == 0)
                if (const std::int64_t pause = std::exchange(inOpsUntil, event.end);
                    event.start - pause >= longPauseNs)
                    claim(pause, event.start, Part::OutsideOps);
            Named& own = byName[name];
            own.times.push_back(event.durationNs());
            own.totalNs += event.durationNs();
            own.selfNs += event.durationNs();
            if (event.kind == run::EventKind::Op && event.parent != 0)
                byName[trace.names[events[event.parent - 1].name]].selfNs -= event.durationNs();
            launches[event.call] += event.kind == run::EventKind::Kernel ? 1 : 0;
            waits[event.call] += name == "cudaStreamSynchronize" ? 1 : 0;
            if (event.onGpu())
                addWork(trace, events, event);
        }
        claim(inOpsUntil, 1000 * std::ssize(ticks_), Part::OutsideOps);
        claimQueued();
        for (auto& entry : byName)
            std::ranges::sort(entry.second.times);
    }

    analysis::Shares within(std::int64_t from, std::int64_t to) const {
        analysis::Shares shares;
        for (std::int64_t tick = from / 1000; tick < to / 1000; ++tick)
            shares[ticks_[tick]] += 1000;
        return shares;
    }
    std::int64_t busyNs() const {
        return 1000 * std::ranges::count_if(
                          ticks_, [](analysis::Part part) { return part <= analysis::Part::Copies; });
    }

    std::map<std::string, Named> byName;
    std::vector<std::int64_t> launches; ///< By call.
    std::vector<std::int64_t> waits;
    std::int64_t kernels = 0;
    std::int64_t firstWork = INT64_MAX;
    std::int64_t lastWork = 0;

private:
    static constexpr std::int64_t longPauseNs = 1'000'000;

    void claim(std::int64_t start, std::int64_t end, analysis::Part part) {
        for (std::int64_t tick = std::max<std::int64_t>(start, 0) / 1000; tick < end / 1000; ++tick)
            ticks_[tick] = std::min(ticks_[tick], part);
    }
    void addWork(const run::Trace& trace, const std::vector<run::Event>& events, const run::Event& work) {
        kernels += work.kind == run::EventKind::Kernel ? 1 : 0;
        firstWork = std::min(firstWork, work.start);
        lastWork = std::max(lastWork, work.end);
        queued_.emplace_back(events[work.parent - 1].end, work.start);
        for (run::EventId outer = work.parent; outer != 0; outer = events[outer - 1].parent)
            byName[trace.names[events[outer - 1].name]].gpuNs += work.durationNs();
    }
    void claimQueued() {
        std::ranges::sort(queued_);
        for (std::int64_t done = 0; const auto& [start, end] : queued_) {
            claim(std::max(start, done), end, analysis::Part::Queued);
            done = std::max(done, end);
        }
    }

    std::vector<analysis::Part> ticks_;
    std::vector<std::pair<std::int64_t, std::int64_t>> queued_;
};

} // namespace fusescope::testing
