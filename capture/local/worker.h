#pragma once

#include "capture/local/worker_program.h"
#include "capture/protocol/job.h"
#include "core/support/child_process.h"
#include "core/support/temporary_folder.h"

#include <nlohmann/json_fwd.hpp>

namespace fusescope::capture {

/// The capture cannot go on, but what it has recorded is worth keeping.
class CaptureEnded : public std::runtime_error {
public:
    CaptureEnded(run::Outcome how, const std::string& why) : runtime_error(why), outcome(how) {}

    run::Outcome outcome;
};

inline bool usesCompile(const Job& job) {
    return job.request.settings.frontend == "compile";
}

/// The launcher's end of the protocol. The process is gone once this is.
class Worker {
public:
    explicit Worker(const Job& job);

    /// Loads the model. Of the roles in protocol.h, only "record" takes `output`.
    void open(const char* role, const std::filesystem::path& output = {});
    /// Returns the reply. Throws UserError, or CaptureEnded if the model raised, the worker died, the time
    /// ran out or the capture was cancelled. Only after the first of those can it be asked again.
    nlohmann::json ask(const nlohmann::json& request);
    /// Ends its input, and gives it a moment to exit.
    void close(std::chrono::seconds longest = std::chrono::seconds(2));

    /// From now on it runs against this job's deadline, and prints through its callbacks.
    void workFor(const Job& job);
    const WorkerProgram& program() const { return program_; }
    /// The node that it named as it died.
    ir::NodeId runningNode() const { return runningNode_; }

    /// Called while a request is under way, when the worker's log has a graph to show.
    std::function<void()> onGraph;

private:
    void onPrinted(std::string_view text);
    /// Deals with all but replies and errors.
    nlohmann::json receive(const std::string& line);
    void stopIfDue();
    /// Throws UserError if it ended because its libraries could not be loaded.
    void refuseIfMisfit() const;
    std::string describeExit() const;

    Job job_;
    WorkerProgram program_;
    TemporaryFolder
        caches_; ///< The compilers', so that the user's stay as they are and every capture starts cold.
    ChildProcess process_;
    std::string lastPrinted_;
    bool hasSpoken_ = false;
    ir::NodeId runningNode_ = 0;
};

} // namespace fusescope::capture
