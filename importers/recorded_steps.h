#pragma once

#include "core/run/run.h"
#include "sessions/log/step_record.h"

#include <filesystem>

namespace fusescope::importers {

/// The steps of a Python program's log. Beside steps.bin, that has timeline-N.json for each timeline,
/// ops-N.json for each record whose eager ops were noted, and steps.jsonl with these tables:
///
///     callees   name, is_script     what the steps' first calls were of
///     ends      timeline, end_ns    a timeline that had to end inside a step
///     refusals  step, why           the first record that went without a timeline for each reason
class RecordedSteps {
public:
    /// How much of a timeline was read.
    struct Coverage {
        std::int64_t until = INT64_MAX; ///< On the run's clock.
        bool isFull = false;            ///< It reached the limit of events.
    };

    /// The time is on the Unix clock, or 0.
    explicit RecordedSteps(std::filesystem::path folder, std::int64_t ranOutOfMemoryAt = 0,
                           bool wasStopped = false);

    bool empty() const { return parts_.empty(); }
    /// On the Unix clock.
    std::int64_t start() const { return records_.front().start; }
    /// Whether any step is of a module that is not TorchScript's.
    bool hasEagerModel() const;
    /// The files that the steps expect, by their numbers.
    std::map<int, std::filesystem::path> timelines() const;

    /// Once the run has its calls and events. `read` lacks the timelines that were lost.
    void addTo(run::Run& run, std::int64_t origin, std::map<int, Coverage> read) const;
    /// For each kind of step, the file of its best record of eager ops.
    std::map<std::string, std::filesystem::path> graphs(const run::Trace& trace) const;

private:
    struct Callee {
        std::string name;
        bool isScript = false;
    };
    /// The records of one step.
    struct Parts {
        std::size_t first = 0;
        std::size_t last = 0;
        sessions::StepRecord whole;
    };

    bool isCutShort(const sessions::StepRecord& step) const;
    std::vector<std::string> kinds() const;
    run::StepId stepOfRecord(std::size_t record) const;
    void warn(run::Run& run, const std::map<int, Coverage>& read) const;

    std::filesystem::path folder_;
    std::int64_t ranOutOfMemoryAt_;
    bool wasStopped_;
    std::vector<sessions::StepRecord> records_;
    std::vector<Parts> parts_;
    Table<Callee> callees_;
    std::map<int, std::int64_t> ends_;
    std::vector<std::pair<std::size_t, std::string>> refusals_;
};

} // namespace fusescope::importers
