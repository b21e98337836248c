#pragma once

#include "core/analysis/names/work_kinds.h"
#include "core/analysis/sums/scope.h"

#include <array>
#include <memory>

/// Divides each device's time among the Parts.
namespace fusescope::analysis {

/// Nanoseconds for each part. They add up to the wall time of the stretch that they are of.
struct Shares {
    std::array<std::int64_t, partCount> ns{};

    std::int64_t& operator[](Part part) { return ns.at(static_cast<std::size_t>(part)); }
    std::int64_t operator[](Part part) const { return ns.at(static_cast<std::size_t>(part)); }
    Shares& operator+=(const Shares& more);
    Shares operator-(const Shares& less) const;
    std::int64_t totalNs() const;
    std::int64_t computingNs() const;
    /// While the host dispatches, optimizes, waits or runs no op.
    std::int64_t idleForHostNs() const;
    double shareOf(std::int64_t time) const;
    /// Those that have any time, the largest first.
    std::vector<Part> largest() const;
};

/// A program's step, a call or a profiler's step that has a timeline.
struct DividedStep {
    run::CallId call = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
    bool isWarmUp = false;
    run::StepId step = 0; ///< Where the run has steps. `call` is then the first in it, if any is.
    std::int64_t recordingNs = 0;
};
std::vector<DividedStep> stepsToDivide(const run::Run& run);

/// Stands for a GPU's index in a run that has no GPU.
inline constexpr std::int64_t cpuDevice = -1;

/// It is empty for a preview, whose times are no GPU's.
struct Division {
    struct Device {
        std::int64_t index = cpuDevice;
        std::int64_t works = 0;
        Shares whole; ///< From its first work to its last.
        Shares afterWarmUp;
        std::vector<Shares> steps; ///< One for each of stepsToDivide().
        /// For each part, the longest in the usual scope of what eventsOfPart() gives, or 0.
        std::array<run::EventId, partCount> longest{};
    };
    std::vector<Device> devices; ///< Those that did any work.
    /// A trace does not say which of its first steps were warm-up, but they are the slow ones.
    std::int64_t warmUpSteps = 0;
};

/// Takes every event of a run in the order of the walk.
class Divider {
public:
    explicit Divider(const run::Run& run);
    ~Divider();
    void add(const Seen& seen);
    Division finish();

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// The events behind one part in a stretch of time, in the order of their ids. For idle time that no event
/// accounts for, the launches that end it.
std::vector<run::EventId> eventsOfPart(const run::Run& run, std::int64_t device, Part part, std::int64_t from,
                                       std::int64_t to);

} // namespace fusescope::analysis
