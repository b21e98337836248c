#include "core/optimizer/executor/hooks.h"

#include "core/codegen/interpose.h"
#include "core/codegen/log_tap.h"
#include "core/support/error.h"

#include <torch/csrc/jit/runtime/graph_executor.h>

// Mangled names, because a private member and a constructor cannot be defined here and also called
// through a pointer. `this` is the first parameter, and a std::string passed by value arrives as a pointer.
#define GET_OPTIMIZED_PLAN                                                                                   \
    "_ZN5torch3jit26ProfilingGraphExecutorImpl19getOptimizedPlanForERSt6vectorIN3c106IValueESaIS4_"          \
    "EESt8optionalImE"
#define CONSTRUCT_CODE                                                                                       \
    "_ZN5torch3jit4CodeC1ERKSt10shared_ptrINS0_5GraphEENSt7__cxx1112basic_stringIcSt11char_"                 \
    "traitsIcESaIcEEEm"
#define PREOPTIMIZE "_ZN5torch3jit16preoptimizeGraphERSt10shared_ptrINS0_5GraphEEb"
#define FORMAT_STACK_TRACE "_ZN5torch3jit18format_stack_traceERSoRKSt6vectorINS0_10StackEntryESaIS3_EE"

namespace fusescope::optimizer {

const jit::ExecutionPlan* getOptimizedPlan(void* executor, jit::Stack& stack,
                                           std::optional<std::size_t> depthLeft) __asm__(GET_OPTIMIZED_PLAN);
void constructCode(void* code, const std::shared_ptr<jit::Graph>& graph, std::string* name,
                   std::size_t depthLeft) __asm__(CONSTRUCT_CODE);
void preoptimize(std::shared_ptr<jit::Graph>& graph, bool disableAutocast) __asm__(PREOPTIMIZE);
void formatStackTrace(std::ostream& out,
                      const std::vector<jit::StackEntry>& entries) __asm__(FORMAT_STACK_TRACE);

namespace {

std::atomic<ExecutorObserver*> current = nullptr;

class HookCheck : public ExecutorObserver, codegen::LogTap {
public:
    void planRequested(const void* /*executor*/, std::optional<std::size_t> /*depthLeft*/,
                       const std::function<void()>& work) override {
        heardPlan_ = true;
        work();
    }
    void emitting(const std::shared_ptr<jit::Graph>& graph, const Emit& emit) override {
        heardCode_ = true;
        emit(graph);
    }
    void preoptimizing(const std::function<void()>& work) override { work(); }
    bool raised(const jit::SourceRange& /*where*/) override { return false; }
    bool wants(std::string_view file) const override { return file == "profiling_graph_executor_impl.cpp"; }
    void graph(std::string_view /*heading*/, jit::Graph& /*graph*/) override { heardGraph_ = true; }
    bool heardAll() const { return heardPlan_ && heardCode_ && heardGraph_; }

private:
    bool heardPlan_ = false;
    bool heardCode_ = false;
    bool heardGraph_ = false;
};

} // namespace

const jit::ExecutionPlan* getOptimizedPlan(void* executor, jit::Stack& stack,
                                           std::optional<std::size_t> depthLeft) {
    static auto* const original = codegen::original(getOptimizedPlan, GET_OPTIMIZED_PLAN);
    const jit::ExecutionPlan* plan = nullptr;
    const auto work = [&] { plan = original(executor, stack, depthLeft); };
    if (ExecutorObserver* observer = current)
        observer->planRequested(executor, depthLeft, work);
    else
        work();
    return plan;
}

void constructCode(void* code, const std::shared_ptr<jit::Graph>& graph, std::string* name,
                   std::size_t depthLeft) {
    static auto* const original = codegen::original(constructCode, CONSTRUCT_CODE);
    const auto emit = [&](const std::shared_ptr<jit::Graph>& chosen) {
        original(code, chosen, name, depthLeft);
    };
    if (ExecutorObserver* observer = current)
        observer->emitting(graph, emit);
    else
        emit(graph);
}

void preoptimize(std::shared_ptr<jit::Graph>& graph, bool disableAutocast) {
    static auto* const original = codegen::original(preoptimize, PREOPTIMIZE);
    const auto work = [&] { original(graph, disableAutocast); };
    if (ExecutorObserver* observer = current)
        observer->preoptimizing(work);
    else
        work();
}

void formatStackTrace(std::ostream& out, const std::vector<jit::StackEntry>& entries) {
    static auto* const original = codegen::original(formatStackTrace, FORMAT_STACK_TRACE);
    ExecutorObserver* observer = current;
    if (observer != nullptr && !entries.empty() ? !observer->raised(entries.back().range) : keepsTracebacks)
        original(out, entries);
}

void observeExecutors(ExecutorObserver* observer) {
    current = observer;
}

void checkHooksWork() {
    const auto identity = std::make_shared<jit::Graph>();
    identity->registerOutput(identity->addInput());
    HookCheck check;
    ExecutorObserver* const before = current.exchange(&check);
    jit::Stack stack;
    jit::GraphExecutor(identity, "check").getPlanFor(stack);
    current = before;
    if (!check.heardAll())
        throw UserError(
            "This build of LibTorch does not let Fusescope watch its executor: it was linked with "
            "-Bsymbolic, or its profiling executor is off. Use a torch wheel from PyPI.");
}

} // namespace fusescope::optimizer
