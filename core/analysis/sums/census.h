#pragma once

#include "core/analysis/sums/walk.h"

#include <map>

namespace fusescope::analysis {

/// A first count of a run's events. It decides which steps are the usual ones, which all other sums need to
/// know before they start.
struct Census {
    /// The events of one call or step.
    struct Count {
        std::int64_t events = 0;
        std::int64_t ops = 0;
        std::int64_t kernels = 0;
        std::int64_t compiledKernels = 0;
        std::int64_t libraryCalls = 0; ///< Kernels that stand for a library's, in preview.
        std::int64_t waits = 0;        ///< See isWaitOfProgram().
        std::int64_t start = INT64_MAX;
        std::int64_t end = INT64_MIN;
        std::int64_t gpuEnd = INT64_MIN;
    };
    /// A kernel of NCCL's, or a range of Gloo's.
    struct Collective {
        run::EventId event = 0;
        run::CallId call = 0;
        run::StepId step = 0;
        run::NameId name = 0;
        run::TrackId track = 0;
        std::int64_t start = 0;
        std::int64_t durationNs = 0;
        std::int64_t hiddenNs = 0; ///< Of that, the time in which its device computed too.

        std::int64_t end() const { return start + durationNs; }
    };
    /// The walk is cut into blocks of this many events.
    static constexpr std::int64_t blockEvents = 32'768;

    Count whole;
    std::vector<Count> calls; ///< By CallId. The first is of the events in none.
    std::vector<Count> steps; ///< Likewise.
    bool hasHostEvents = false;
    /// For each GPU, the processes that launch on it.
    std::map<std::int64_t, std::vector<std::int64_t>> launchers;
    std::vector<Collective> collectives; ///< In order of time.
    /// For each block: when the earliest launch began whose work is in that block or a later one.
    std::vector<std::int64_t> earliestLaunch;
};

/// `alsoVisit` shares its walk.
Census takeCensus(const run::Run& run, const std::function<void(const Seen&)>& alsoVisit);

/// Whether this blocking API call is an op's wait for the GPU. A wait outside every op is a measurement's
/// own, and one after a recording's last call is the program's ending, such as saving the model.
bool isWaitOfProgram(const run::Run& run, const Seen& wait);

} // namespace fusescope::analysis
