// Follows LibTorch's profiling executor as it optimizes. A Request lasts while one executor makes a plan: it
// hears the graph after each pass, records it off the clock, and at the end has the Instrumenter put probes
// into the copy that becomes bytecode.

#include "core/optimizer/executor/plan_recorder.h"

#include "core/codegen/log_tap.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/torchscript/pass_names.h"
#include "core/optimizer/executor/refusals.h"
#include "core/optimizer/executor/startup.h"
#include "core/optimizer/graphs/walk.h"
#include "core/profiler/clock.h"
#include "core/support/text.h"

#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

namespace fusescope::optimizer {

using ir::PassNames;
using profiler::NodeListener;
using profiler::nowNs;

/// One executor's answer to one request for a plan: some passes, then bytecode.
class PlanRecorder::Request : public codegen::LogTap {
public:
    /// The innermost on this thread, or null while LibTorch works on something of its own.
    static thread_local Request* current;

    Request(PlanRecorder& recorder, const void* executor, std::optional<std::size_t> depthLeft)
        : recorder_(recorder), executor_(executor), depthLeft_(depthLeft), lastPassEnd_(clock()) {}

    bool wants(std::string_view file) const override {
        inFuser_ = file == "tensorexpr_fuser.cpp";
        return inFuser_ || file == "profiling_graph_executor_impl.cpp";
    }
    void node(std::string_view heading, const jit::Node& node) override { fuser_.node(heading, node); }
    void message(std::string_view text) override;
    void graph(std::string_view heading, jit::Graph& graph) override;

    void emit(jit::Graph& graph, const Emit& emit);
    bool didWork() const { return plan_ != 0; }

private:
    std::int64_t clock() const { return nowNs() - recorder_.recordingNs_; }
    void begin(jit::Graph& graph, bool isNewPlan);
    /// Ends the timing of a pass, and does work of our own that counts toward no pass.
    void offTheClock(const std::function<void()>& work);
    void record(jit::Graph& graph, const PassNames::Pass& pass);

    PlanRecorder& recorder_;
    const void* executor_;
    std::optional<std::size_t> depthLeft_;
    std::int64_t lastPassEnd_;
    std::int64_t passNs_ = 0;
    ir::PlanId plan_ = 0;
    std::optional<NodeListener::Phase> phase_;
    PassNames names_;
    FuserLog fuser_;
    mutable bool inFuser_ = false;
    bool optimizing_ = false;
    bool reachedFuser_ = false;
    jit::Graph* differentiating_ = nullptr;
};

thread_local PlanRecorder::Request* PlanRecorder::Request::current = nullptr;
thread_local ir::PlanId PlanRecorder::runningRoot = ir::topPlan;

namespace {

/// Sets a variable for the length of a scope.
template <class Value>
class Scoped {
public:
    Scoped(Value& variable, Value value) : variable_(variable), before_(std::exchange(variable, value)) {}
    ~Scoped() { variable_ = before_; }
    Scoped(const Scoped&) = delete;
    Scoped& operator=(const Scoped&) = delete;

private:
    Value& variable_;
    Value before_;
};

} // namespace

void PlanRecorder::Request::begin(jit::Graph& graph, bool isNewPlan) {
    if (!phase_)
        phase_.emplace(recorder_.context_.host, run::phase::passes);
    ir::PlanId& plan = recorder_.plans_[executor_];
    if (isNewPlan || plan == 0) // A new executor may have an old one's address.
        plan = recorder_.planFor(graph, depthLeft_);
    plan_ = plan;
}

void PlanRecorder::Request::graph(std::string_view heading, jit::Graph& graph) {
    const auto pass = inFuser_ ? std::nullopt : names_.after(heading);
    if (!pass)
        return;
    const bool isFirst = pass->name == "Preoptimize";
    if (plan_ == 0)
        begin(graph, isFirst);
    optimizing_ = optimizing_ || pass->stage == ir::Stage::Profiled;
    differentiating_ = pass->name == "CreateAutodiffSubgraphs" ? &graph : nullptr;
    auto& preview = recorder_.preview_;
    // Twice, because constant folding makes new tensors in between.
    const bool places = preview && (pass->stage == ir::Stage::Profiled || pass->name == "CustomPrePasses");
    offTheClock([&] {
        if (places)
            preview->placeOnGpu(graph, plan_);
        const ir::GraphId before = recorder_.lastGraphs_[plan_];
        record(graph, {places && pass->onlyIfChanged ? "PreviewDevices" : pass->name, pass->stage,
                       pass->onlyIfChanged});
        if (plan_ == 1 && (pass->name == "CreateAutodiffSubgraphs" || pass->name == "FuseTensorExprs"))
            recorder_.keepsEarlyPasses_ = false;
        if (plan_ == 1 && recorder_.keepsEarlyPasses_ && recorder_.lastGraphs_[plan_] != before)
            recorder_.earlyPasses_.emplace_back(pass->name, graph.copy());
        if (plan_ == 1 && optimizing_ && pass->name == "CheckInplace" && c10::GradMode::is_enabled())
            recorder_.beforeAutodiff_ = graph.copy();
        if (pass->name == "CustomPrePasses")
            recorder_.startupNs_ += startDynamicShapes(recorder_.program_.plans[plan_].depthLeft);
        if (preview && isFirst)
            preview->noteHostNodes(graph, plan_);
        if (pass->name == "FuseTensorExprs") {
            reachedFuser_ = true;
            fuser_.explain(graph, plan_, recorder_.program_);
        }
    });
}

void PlanRecorder::Request::message(std::string_view text) {
    fuser_.message(text);
    // The executor's next dump comes too late: by then the fallbacks have been copied out with their nodes'
    // old tags.
    if (differentiating_ == nullptr ||
        !(text.starts_with("Finished optimizing diff") || text.starts_with("Could not guard")))
        return;
    const auto isPending = [](const jit::Node* node) {
        return node->kind() == c10::prim::DifferentiableGraph &&
               !node->hasAttribute(c10::attr::ReverseSubgraph);
    };
    if (std::ranges::none_of(allNodes(*differentiating_->block()), isPending))
        offTheClock([&] { record(*std::exchange(differentiating_, nullptr), {"Differentiate"}); });
}

void PlanRecorder::Request::offTheClock(const std::function<void()>& work) {
    const std::int64_t start = nowNs();
    passNs_ = clock() - lastPassEnd_;
    try {
        const NodeListener::Phase phase(recorder_.context_.host, run::phase::recording);
        if (!recorder_.hasFailed_)
            work();
    } catch (const std::exception& error) {
        if (!recorder_.listener_.fault)
            throw;
        recorder_.hasFailed_ = true;
        recorder_.listener_.fault(error);
    }
    recorder_.recordingNs_ += nowNs() - start;
    lastPassEnd_ = clock();
}

void PlanRecorder::Request::record(jit::Graph& graph, const PassNames::Pass& pass) {
    // A program's function is inlined by its executor, which tidies it before it tells of it.
    const bool isInlined = pass.name == "Preoptimize" && recorder_.rootModules_.contains(plan_);
    recorder_.addPass(graph,
                      {.plan = plan_,
                       .name = pass.name,
                       .stage = isInlined ? ir::Stage::Inlined : pass.stage,
                       .durationNs = passNs_},
                      pass.onlyIfChanged);
}

void PlanRecorder::Request::emit(jit::Graph& graph, const Emit& emit) {
    const bool hasDepth = recorder_.program_.plans[plan_].depthLeft > 0;
    const bool isProfiling = hasDepth && !optimizing_;
    if (optimizing_)
        recorder_.context_.tally.optimized();
    Instrumenter instrumenter(recorder_.context_, plan_);
    std::shared_ptr<jit::Graph> instrumented;
    offTheClock([&] {
        record(graph, isProfiling ? PassNames::Pass{"InsertProfiling", ir::Stage::Profiling}
                                  : PassNames::Pass{"Optimized", ir::Stage::Optimized});
        if (!isProfiling && !reachedFuser_)
            FuserLog::explainUnfused(graph, plan_, recorder_.program_);
        instrumented = instrumenter.instrument(graph, isProfiling);
    });
    emit(instrumented ? instrumented : graph.shared_from_this());
}

PlanRecorder::PlanRecorder(const Instrumenter::Context& context, Listener listener)
    : context_(context), listener_(std::move(listener)), program_(context.run.program), graphs_(program_) {
    if (context.groups != GroupExecution::Native)
        preview_.emplace(program_);
}

void PlanRecorder::recordSaved(jit::Graph& graph, int depth) {
    program_.plans.add({.depthLeft = depth});
    Locator::tagReceivers(graph);
    addPass(graph, {.plan = 1, .name = "Saved", .stage = ir::Stage::Saved});
    // The executor would inline a copy before it logs anything; doing it first keeps it as a step.
    const std::int64_t start = nowNs();
    jit::Inline(graph);
    addPass(graph,
            {.plan = 1, .name = "Inlined", .stage = ir::Stage::Inlined, .durationNs = nowNs() - start});
}

ir::PlanId PlanRecorder::addRoot(jit::Graph& graph, const std::string& name, ir::ModuleId module, int depth) {
    const ir::PlanId plan = program_.plans.add({.depthLeft = depth, .name = name});
    rootModules_[plan] = module;
    Locator::tagReceivers(graph);
    addPass(graph, {.plan = plan, .name = "Saved", .stage = ir::Stage::Saved});
    return plan;
}

void PlanRecorder::useGpu() {
    context_.groups = GroupExecution::Native;
    context_.hasGpu = true;
    preview_.reset();
}

void PlanRecorder::keepOnHost(ArgumentPaths parts) {
    if (preview_)
        preview_->keepOnHost(std::move(parts));
}

void PlanRecorder::recordPass(jit::Graph& graph, std::string name, ir::Stage stage, std::int64_t durationNs) {
    const std::lock_guard lock(mutex_);
    const NodeListener::Phase phase(context_.host, run::phase::recording);
    startedRoots_.insert(ir::topPlan);
    if (preview_ && stage == ir::Stage::Profiled)
        preview_->placeOnGpu(graph, 1);
    addPass(graph, {.plan = 1, .name = std::move(name), .stage = stage, .durationNs = durationNs});
}

void PlanRecorder::instrument(jit::Graph& graph, bool isProfiling, const Emit& emit) {
    const std::lock_guard lock(mutex_);
    Instrumenter instrumenter(context_, 1);
    emit(instrumenter.instrument(graph, isProfiling));
}

void PlanRecorder::addPass(jit::Graph& graph, ir::Pass pass, bool onlyIfChanged) {
    ir::GraphId& last = lastGraphs_[pass.plan];
    if (const auto root = rootModules_.find(ir::enclosingPlan(program_, pass.plan, ir::PlanKind::Top));
        root != rootModules_.end())
        graphs_.setRootModule(root->second);
    pass.graph = graphs_.record(graph, pass.plan, last);
    if (std::exchange(last, pass.graph) == pass.graph && onlyIfChanged)
        return;
    // The saved and the inlined graph are recorded while loading, which is in no call.
    if (!startedRoots_.empty())
        pass.call = context_.host.currentCall();
    if (pass.plan == 1 && !startedRoots_.empty())
        listener_.progress(concat("Call ", pass.call, ": ", pass.name));
    program_.passes.add(std::move(pass));
}

/// Finds where a new plan belongs in the tree of plans.
///
/// LibTorch does not say why it made an executor, but the graph tells. The graph of a fallback, a forward or
/// backward pass or a fork is a copy of a subgraph that was recorded earlier, and copies keep their tags. So
/// the first tagged node leads to the node whose subgraph held it. That node's plan is the parent, and its
/// kind says which kind of plan this is. Constants are passed over, since passes move them between graphs. A
/// graph with no such node is that of a function which the model calls.
ir::PlanId PlanRecorder::planFor(jit::Graph& graph, std::optional<std::size_t> depthLeft) {
    if (startedRoots_.insert(runningRoot).second)
        return runningRoot;
    ir::Plan plan{.kind = ir::PlanKind::Function,
                  .parent = runningRoot,
                  .depthLeft = program_.plans[runningRoot].depthLeft};
    if (depthLeft)
        plan.depthLeft = static_cast<int>(*depthLeft);
    for (const jit::Node* node : allNodes(*graph.block())) {
        const Tag* call = node->callstack() ? tagOf((*node->callstack())->source_range()) : nullptr;
        const ir::NodeId id = idOf(*node) != 0 ? idOf(*node) : call != nullptr ? call->id : 0;
        if (id == 0 || node->kind() == c10::prim::Constant || graphs_.homeOf(id).holder == 0)
            continue;
        const GraphRecorder::Home& home = graphs_.homeOf(id);
        const ir::Node& holder = graphs_.latest(home.holder);
        plan.parent = home.plan;
        plan.owner = holder.kind == ir::kind::fallbackGraph ? holder.parent : holder.id;
        plan.kind = holder.kind == ir::kind::differentiable
                        ? (home.reverse ? ir::PlanKind::Backward : ir::PlanKind::Forward)
                    : holder.kind == ir::kind::fallbackGraph || holder.kind == ir::kind::bailoutTemplate
                        ? ir::PlanKind::Fallback
                        : ir::PlanKind::Fork;
        break;
    }
    const ir::PlanId id = program_.plans.add(plan);
    // All the bailouts of a plan share one template, so the graph cannot tell them apart. But a bailout's
    // plan is made at the moment when its guard fails, so its guard is the node that is running now.
    for (ir::GuardId guard = 1; guard <= program_.guards.size(); ++guard) {
        ir::Guard& row = program_.guards[guard];
        if (row.kind == ir::kind::bailOut && row.fallback == 0 && row.node == context_.host.currentNode()) {
            row.fallback = id;
            program_.plans[id] = {ir::PlanKind::Fallback, row.plan, row.node, plan.depthLeft};
        }
    }
    return id;
}

void PlanRecorder::preoptimizing(const std::function<void()>& work) {
    std::optional<NodeListener::Phase> phase;
    if (Request::current == nullptr)
        phase.emplace(context_.host, run::phase::passes);
    work();
}

void PlanRecorder::planRequested(const void* executor, std::optional<std::size_t> depthLeft,
                                 const std::function<void()>& work) {
    if (!jit::getGraphExecutorOptimize()) {
        // LibTorch evaluates default arguments of its own script functions this way.
        const codegen::LogTap silence;
        const Scoped<Request*> none(Request::current, nullptr);
        return work();
    }
    const std::lock_guard lock(mutex_);
    const bool isOutermost = Request::current == nullptr;
    Request request(*this, executor, depthLeft);
    const Scoped<Request*> innermost(Request::current, &request);
    work();
    if (isOutermost && request.didWork()) {
        const NodeListener::Phase phase(context_.host, run::phase::recording);
        listener_.planDone();
    }
}

void PlanRecorder::emitting(const std::shared_ptr<jit::Graph>& graph, const Emit& emit) {
    Request* request = Request::current;
    if (request == nullptr || !request->didWork())
        return emit(graph);
    // Kernels and differentiable subgraphs make bytecode of their own along the way.
    const Scoped<Request*> none(Request::current, nullptr);
    const codegen::LogTap silence;
    request->emit(*graph, emit);
}

bool PlanRecorder::raised(const jit::SourceRange& where) {
    ir::NodeId none = 0;
    if (const Tag* tag = tagOf(where))
        raisedAt_.compare_exchange_strong(none, tag->id);
    return !keepsTracebacks; // A capture makes its own, from the node's whole Python stack.
}

} // namespace fusescope::optimizer
