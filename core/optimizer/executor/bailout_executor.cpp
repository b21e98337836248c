#include "core/optimizer/executor/bailout_executor.h"

#include "core/optimizer/graphs/walk.h"
#include "core/profiler/clock.h"

#include <torch/csrc/jit/passes/bailout_graph.h>
#include <torch/csrc/jit/passes/constant_pooling.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/guard_elimination.h>
#include <torch/csrc/jit/passes/insert_guards.h>
#include <torch/csrc/jit/passes/peephole.h>

namespace fusescope::optimizer {

namespace {

/// Today's profiler also watches optional tensors, which a prim::Guard cannot take.
void dropOptionalProfiles(jit::Graph& graph) {
    for (jit::Node* node : allNodes(*graph.block())) {
        if (node->kind() == c10::prim::profile && !isTensor(*node->input())) {
            node->output()->replaceAllUsesWith(node->input());
            node->destroy();
        }
    }
}

} // namespace

void BailoutExecutor::run(jit::Stack& stack) {
    if (!profile_ || (!optimized_ && profile_->profiling_count_ == 0)) {
        const profiler::NodeListener::Phase phase(context_.host, run::phase::passes);
        profile_ ? optimize() : startProfiling();
    }
    jit::InterpreterState(code_).run(stack);
}

void BailoutExecutor::startProfiling() {
    const auto instrument = [&] {
        profile_ = jit::ProfilingRecord::instrumentGraph(graph_);
        graph_ = profile_->graph();
    };
    pass("InsertProfiling", instrument, ir::Stage::Profiling);
    emit(true);
}

void BailoutExecutor::optimize() {
    const auto takeProfile = [&] {
        graph_ = graph_->copy();
        jit::ProfilingRecord::removeProfileCounter(graph_->block());
        dropOptionalProfiles(*graph_);
    };
    pass("Profiled", takeProfile, ir::Stage::Profiled);
    pass("InsertGuards", [&] { jit::InsertGuards(graph_); });
    pass("EliminateRedundantGuards", [&] { jit::EliminateRedundantGuards(graph_); });
    pass("InsertBailOuts", [&] { jit::InsertBailOuts(graph_); });
    pass("PeepholeOptimize", [&] { jit::PeepholeOptimize(graph_); });
    pass("ConstantPropagation", [&] { jit::ConstantPropagation(graph_); });
    pass("ConstantPooling", [&] { jit::ConstantPooling(graph_); });
    pass("EliminateDeadCode", [&] { jit::EliminateDeadCode(graph_); });
    pass(
        "Optimized", [] {}, ir::Stage::Optimized);
    emit(false);
    optimized_ = true;
    context_.tally.optimized();
}

void BailoutExecutor::pass(const char* name, const std::function<void()>& work, ir::Stage stage) {
    const std::int64_t start = profiler::nowNs();
    work();
    plans_.recordPass(*graph_, name, stage, profiler::nowNs() - start);
}

void BailoutExecutor::emit(bool isProfiling) {
    const auto depth = static_cast<std::size_t>(context_.run.program.plans[1].depthLeft);
    plans_.instrument(*graph_, isProfiling, [&](const std::shared_ptr<jit::Graph>& graph) {
        code_ = jit::Code(graph, "forward", depth);
    });
}

} // namespace fusescope::optimizer
