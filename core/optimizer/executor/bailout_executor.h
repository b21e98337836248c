#pragma once

#include "core/optimizer/executor/plan_recorder.h"

#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/runtime/profiling_record.h>

namespace fusescope::optimizer {

/// The design of PyTorch 1.5: guards become bailouts, which leave the optimized graph for good when they
/// fail. No executor does this any more, but LibTorch still has the passes and its interpreter runs them.
class BailoutExecutor {
public:
    BailoutExecutor(std::shared_ptr<jit::Graph> inlined, PlanRecorder& plans,
                    const Instrumenter::Context& context)
        : graph_(std::move(inlined)), plans_(plans), context_(context) {}

    void run(jit::Stack& stack);

private:
    void startProfiling();
    void optimize();
    void pass(const char* name, const std::function<void()>& work, ir::Stage stage = ir::Stage::Step);
    void emit(bool isProfiling);

    std::shared_ptr<jit::Graph> graph_;
    PlanRecorder& plans_;
    Instrumenter::Context context_;
    std::unique_ptr<jit::ProfilingRecord> profile_;
    jit::Code code_;
    bool optimized_ = false;
};

} // namespace fusescope::optimizer
