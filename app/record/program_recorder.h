#pragma once

#include "core/optimizer/executor/plan_recorder.h"
#include "sessions/log/call_file.h"
#include "sessions/log/log_writer.h"

#include <torch/csrc/jit/api/function_impl.h>

namespace fusescope::record {

namespace jit = torch::jit;

/// Records every TorchScript executor of a program that is not ours. A call is a run of a function from
/// outside TorchScript, on any thread. What follows it on that thread, such as its backward pass, belongs to
/// it too.
class ProgramRecorder final : public profiler::NodeListener {
public:
    /// Reads its settings from the environment.
    ProgramRecorder();

    void begin(jit::GraphFunction& function, const jit::Stack& stack);
    /// Also after each later piece of the call.
    void end(const char* error);

    /// Says so once, and leaves the program alone from then on.
    void giveUp(const std::exception& error);
    bool isRecording() const { return !hasStopped_; }

    void beforeFork();
    void afterFork(bool inChild);

    void enterNode(ir::NodeId node, int depth) override;
    ir::NodeId currentNode() const override { return 0; }
    run::CallId currentCall() const override;

private:
    struct Thread;
    struct Root {
        ir::PlanId plan = 0;
        std::string name;
        std::shared_ptr<jit::Graph> graph; ///< Kept, so that no other function's has its address.
    };

    static Thread& thread();
    Interruption beginPhase(const char* name) override;
    void endPhase(Interruption interruption) override;
    void openLog();
    const Root& rootOf(jit::GraphFunction& function, const jit::Stack& stack);
    std::pair<ir::PlanId, Id> identify(jit::GraphFunction& function, const jit::Stack& stack);

    std::filesystem::path home_;
    std::string device_;
    std::atomic<bool> usesGpu_ = false;
    std::pair<run::CallId, run::CallId> asked_;
    run::CallId mostSteps_ = 0;
    run::Run run_;
    optimizer::CallTally tally_;
    std::optional<optimizer::PlanRecorder> plans_;
    std::filesystem::path folder_;
    std::unique_ptr<sessions::LogWriter> log_;
    std::unique_ptr<sessions::CallFile> calls_;
    std::map<const jit::Graph*, Root> roots_;
    std::map<std::string, Id> inputs_;
    std::atomic<int> generation_ = 0; ///< Of the log, which a forked child makes anew. 0 while there is none.
    std::atomic<run::CallId> latestCall_ = 0;
    std::atomic<run::CallId> tracedUntil_ = 0;
    std::atomic<int> timelinesLeft_ = 0;
    std::atomic<bool> hasStopped_ = false;
    int logsMade_ = 0;
};

} // namespace fusescope::record
