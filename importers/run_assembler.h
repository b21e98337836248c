#pragma once

#include "core/profiler/trace_builder.h"
#include "importers/loose_events.h"
#include "sessions/session.h"

#include <filesystem>

namespace fusescope::importers {

/// Makes a run from a trace's events, which may come in any order and on any clock.
class RunAssembler {
public:
    explicit RunAssembler(const std::filesystem::path& file);

    run::Run& run() { return run_; }
    profiler::TraceBuilder& builder() { return builder_; }
    run::TrackId thread(std::int64_t process, std::int64_t number);
    run::TrackId stream(std::int64_t device, std::int64_t number);
    /// Applies whenever that thread's events come.
    void nameThread(std::int64_t process, std::int64_t number, std::string_view name);

    void add(const profiler::LooseEvent& loose);
    /// A training step or a call, which is also added as an event.
    void addCall(run::Call call) { calls_.push_back(std::move(call)); }
    void addMemory(const MemoryEvent& event) { events_->addMemory(event); }
    /// Kept only if it did any work.
    void addGpu(run::Gpu gpu) { gpus_.push_back(std::move(gpu)); }
    bool empty() const { return events_->size() == 0; }

    /// Call once. `clockStartNs` is the moment that the trace's times count from, if known.
    StreamedRun finish(std::int64_t clockStartNs, const std::shared_ptr<OpRecords>& ops = nullptr);

private:
    void finishCalls(std::int64_t origin);
    void finishTracks();

    run::Run run_;
    profiler::TraceBuilder builder_{run_.trace};
    std::shared_ptr<LooseEvents> events_ = std::make_shared<LooseEvents>();
    std::vector<run::Call> calls_;
    std::vector<run::Gpu> gpus_;
    std::vector<bool> isAutograds_; ///< By TrackId, as each one's first event tells.
    std::map<std::pair<std::int64_t, std::int64_t>, std::string> threadNames_;
};

/// A time beyond this, about the year 2100 on the Unix clock, is taken for damage.
inline constexpr std::int64_t maxTraceTimeNs = 4'100'000'000'000'000'000;

/// A size or count from a trace, made to fit its field.
int toCount(std::int64_t value);
std::int64_t toBytes(std::int64_t value);

} // namespace fusescope::importers
