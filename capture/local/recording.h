#pragma once

#include "capture/local/worker.h"
#include "capture/protocol/job.h"
#include "sessions/session.h"

/// The parts of capture::capture(). Each runs its own workers, all against one deadline.
namespace fusescope::capture {

/// Makes the request's calls. If the capture ended before the model had loaded, the run has no modules.
run::Run record(const Job& job);

/// The request's inputs once they are seen to fit, or else those that the worker infers.
std::vector<std::string> chooseInputs(const Job& job, Worker& worker);

/// The inputs of the calls that it took the plan to settle.
std::vector<std::string> warmUpCalls(const run::Run& run);

/// Adds what the machine code of a GPU's library kernels tells, and their hardware counters if the request
/// asks.
void lookInsideKernels(const Job& job, run::Run& run);

/// Notes in the run which model it is of.
void nameAfter(const run::Target& target, run::Run& run);

/// Whether the request names --verify, --expect or --save-io, and so fails if they cannot be done.
bool asksForChecks(const run::Request& request);
/// Whether there is anything to check, asked for or by default.
bool wantsChecks(const run::Request& request);
/// Spares a default capture of TorchScript its second worker, where the one that has just finished recording
/// can show that the results agree. Returns in how many calls they do, or else 0.
int recheckResults(const Job& job, Worker& worker);
/// Notes in the run that so many of its calls were rechecked.
void noteRechecked(const Job& job, int calls, run::Run& run);
/// Checks a completed run's results in a new worker, as the request says, and adds what that finds to the
/// run.
void checkResults(const Job& job, run::Run& run);
/// The same in the worker that has just made these calls under torch.compile. Mismatches go into its log.
void checkCompiledResults(const Job& job, Worker& worker, const std::vector<std::string>& calls,
                          run::Run& run);

/// Makes the calls of a run that raised again with less optimization, and notes which setting lets them
/// through.
void checkRaising(const Job& job, run::Run& run);

/// Records, checks and times each variant.
sessions::Session compare(const Job& job);

/// Cancelling and the deadline end a whole capture. Anything else ends one of its runs.
inline bool endsEverything(run::Outcome outcome) {
    return outcome == run::Outcome::Cancelled || outcome == run::Outcome::TimedOut;
}

} // namespace fusescope::capture
