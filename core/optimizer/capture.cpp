#include "core/optimizer/capture.h"

#include "core/codegen/nvrtc_compiler.h"
#include "core/ir/source.h"
#include "core/optimizer/check/checker.h"
#include "core/optimizer/executor/bailout_executor.h"
#include "core/optimizer/executor/settings.h"
#include "core/optimizer/executor/startup.h"
#include "core/optimizer/machine/gpu.h"
#include "core/optimizer/machine/peaks.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/input_guesses.h"
#include "core/optimizer/model/input_search.h"
#include "core/optimizer/model/state_mark.h"
#include "core/optimizer/model/values.h"
#include "core/profiler/host/recorder.h"
#include "core/run/needs_cpu.h"
#include "core/run/strategy.h"
#include "core/support/installation.h"
#include "core/support/text.h"

namespace torch::jit::tensorexpr {
bool& getTEMustUseLLVMOnCPU(); // Declared here, since its header would double this file's build time.
}

namespace fusescope::optimizer {

using run::Device;

struct Capture::State {
    State(run::Settings chosen, Listener given, Purpose purpose);
    void describeEnvironment();
    void startCollector();
    void forward(jit::Stack& stack);
    void claimWeights();
    Checker::Subject subject();

    run::Settings settings;
    Listener listener;
    Machine machine;
    codegen::NvrtcCompiler nvrtc;
    run::Run run;
    profiler::HostRecorder host;
    CallTally tally;
    int depth;
    Model model;
    std::optional<PlanRecorder> plans;
    std::optional<BailoutExecutor> bailouts;
    jit::Code unoptimized;
    std::optional<StateMark> beforeCalls;
    std::int64_t startupNs = 0;
    bool isCollecting = false;
};

Capture::State::State(run::Settings chosen, Listener given, Purpose purpose)
    : settings(std::move(chosen)), listener(std::move(given)), machine(chooseMachine(settings.device)),
      nvrtc(settings.architecture.empty() ? machine.architecture : settings.architecture),
      run{.frontend = run::Frontend::TorchScript,
          .device = machine.isVirtual ? Device::Preview : machine.device},
      host(run, {.ops = settings.recordOps, .hostMemory = !machine.isVirtual, .backward = settings.backward}),
      depth(configureExecutor(settings, machine)), model(settings, machine) {
    checkHooksWork();
    if (purpose == Purpose::Check)
        jit::tensorexpr::getTEMustUseLLVMOnCPU() = false;
    model.describe(run);

    const GroupExecution groups = machine.device != Device::Preview ? GroupExecution::Native
                                  : purpose == Purpose::Check       ? GroupExecution::FusedOnHost
                                                                    : GroupExecution::OpByOp;
    const Instrumenter::Context context{run, host, tally, groups, machine.device == Device::Cuda};
    plans.emplace(context, PlanRecorder::Listener{listener.progress, [this] { listener.commit(run); }});
    plans->recordSaved(*model.graph(), depth);
    if (settings.executor == "bailout")
        bailouts.emplace(model.graph(), *plans, context);
    describeEnvironment();
}

void Capture::State::describeEnvironment() {
    for (const run::Gpu& gpu : machine.gpus)
        run.trace.gpus.add(gpu);
    if (!settings.whyNotGpu.empty())
        run.warnings.add(
            concat("The GPU was not used: ", settings.whyNotGpu,
                   ". This is a preview; the device cpu gives the plan that the model really gets."));
    run::Setup& setup = run.setup;
    setup.torch = FUSESCOPE_TORCH_VERSION;
    for (const std::string& library : settings.libraries)
        setup.libraries.push_back(std::filesystem::absolute(library));
    setup.seed = static_cast<std::int64_t>(settings.seed);
    setup.backward = settings.backward;
    setup.gradMode = model.differentiates();
    setup.applied = settings.variant;
    setup.strategy = run::printStrategy(settings.strategy);
    setup.profiledRuns = settings.profiledRuns;
    setup.nodesOnly = !settings.recordOps;
    setup.bailouts = bailouts.has_value();
    setup.traced = plans->sawTrace();
    setup.tracedBatch = plans->sawTrace() ? tracedBatch(model).value_or(0) : 0;
    setup.virtualGpu = machine.isVirtual ? environmentVariable("FUSESCOPE_GPU") : "";
    setup.noValues = machine.isVirtual && settings.noValues;
    run.environment.merge(machine.description);
    run.environment["fusescope"] = version();
    showInEnvironment(run);
}

void Capture::State::startCollector() {
    if (machine.device != Device::Cuda || std::exchange(isCollecting, true))
        return;
    run.gpuMeasured = !machine.isVirtual;
    synchronize(machine); // CUPTI traces only once CUDA is initialized.
    host.attach(makeGpuCollector());
}

void Capture::State::forward(jit::Stack& stack) {
    if (bailouts)
        return bailouts->run(stack);
    if (!model.variant().has("unoptimized"))
        return model.run(stack);
    if (!unoptimized) {
        const profiler::HostRecorder::Phase phase(host, run::phase::recording);
        plans->recordPass(*model.graph(), "Unoptimized", ir::Stage::Optimized, 0);
        plans->instrument(*model.graph(), false,
                          [&](const auto& graph) { unoptimized = jit::Code(graph, "forward"); });
    }
    jit::InterpreterState(unoptimized).run(stack);
}

void Capture::State::claimWeights() {
    std::map<std::string, ir::ModuleId> modules;
    for (ir::ModuleId id = 1; id <= run.program.modules.size(); ++id)
        modules[ir::modulePath(run.program, id)] = id;
    std::deque<at::Tensor> held;
    std::vector<profiler::CapturedBlocks::Owned> owned;
    for (const auto& [path, module] : model.module().named_modules()) {
        for (const at::Tensor& buffer : module.buffers(false))
            owned.push_back({held.emplace_back(buffer), run::MemoryKind::Other, modules[path]});
        for (const at::Tensor& weight : module.parameters(false)) {
            owned.push_back({held.emplace_back(weight), run::MemoryKind::Parameter, modules[path]});
            if (weight.defined() && weight.is_leaf())
                owned.push_back({held.emplace_back(weight.grad()), run::MemoryKind::Gradient, modules[path]});
        }
    }
    host.blocks().claim(owned);
}

Checker::Subject Capture::State::subject() {
    const auto observed = [this](jit::Stack& stack) {
        observeExecutors(&*plans);
        forward(stack);
    };
    return {settings, machine, model, run.program, tally, observed, *plans, listener.progress};
}

Capture::Capture(const run::Settings& settings, Listener listener, Purpose purpose)
    : state_(std::make_unique<State>(settings, std::move(listener), purpose)) {
    state_->listener.commit(state_->run);
}

Capture::~Capture() = default;

ChosenInputs Capture::chooseInputs() {
    ChosenInputs chosen =
        searchInputs(state_->settings, state_->machine, state_->model, state_->listener.progress);
    state_->run.environment["inputs_chosen"] = chosen.reason;
    return chosen;
}

void Capture::check(const std::string& spec) {
    makeArguments(state_->model, spec, state_->settings.seed);
}

const run::Call& Capture::call(const std::string& spec, int inFullEvery) {
    State& state = *state_;
    run::Run& run = state.run;
    const run::CallId id = run.trace.calls.size() + 1;
    Arguments arguments = makeArguments(state.model, spec, state.settings.seed + id);
    run::Call call{.inputs = std::move(arguments.spec),
                   .opsLeftOut = state.settings.recordOps && id % inFullEvery != 0};
    state.plans->keepOnHost(std::move(arguments.onHost));
    if (id == 1) {
        state.startupNs = startExecutor(state.settings.backward || state.model.differentiates());
        at::manual_seed(state.settings.seed);
        state.beforeCalls.emplace(state.model.module());
    }
    if (state.settings.backward)
        state.model.clearGradients();
    state.startCollector();
    synchronize(state.machine);

    observeExecutors(&*state.plans);
    CallTally::claimThread();
    state.host.beginCall(!call.opsLeftOut);
    try {
        state.model.call(arguments.stack, [&](jit::Stack& stack) { state.forward(stack); });
        synchronize(state.machine);
    } catch (const std::exception& error) {
        call.error = errorText(error);
        const bool isPreview = state.machine.isVirtual;
        if (const std::string op = opWithoutGpuKernel(error);
            !op.empty() && (isPreview || state.settings.device == "auto"))
            throw run::NeedsCpu(op + " has no kernel for a GPU");
        if (isPreview && failsOnlyOnGpu(call.error))
            throw run::NeedsCpu(concat("there it raises ", trim(split(trim(call.error), '\n').back())));
    }
    const std::lock_guard lock(state.plans->mutex());
    if (!call.error.empty()) {
        run.outcome = run::Outcome::Raised;
        run.failedNode = state.plans->raisedAt();
        run.error = concat("Call ", id, " raised ", call.error, tracebackText(run.program, run.failedNode));
    }
    const bool hasBlocks = state.settings.recordOps && !call.opsLeftOut;
    state.host.endCall(std::move(call));
    if (hasBlocks && (id == 1 || state.settings.backward))
        state.claimWeights();
    observeExecutors(nullptr);
    state.tally.settle(id, run.trace.calls[id], run.trace.guardOutcomes);
    state.listener.commit(run);
    return run.trace.calls[id];
}

int Capture::recheck() {
    constexpr int mostForEachInput = 3;
    State& state = *state_;
    // A check's loss gives the backward graph other gradients, and so other plans, than the recorded ones.
    if (state.machine.device == Device::Preview || state.settings.backward || state.bailouts)
        return 0;
    // A call that profiled nothing met only finished plans, so the same inputs take the same path again.
    Checks checks{.againstUnoptimized = true, .findsCauses = false};
    std::map<std::string_view, int> optimizedCalls;
    for (run::CallId id = 0; const run::Call& call : state.run.trace.calls) {
        int& count = optimizedCalls[call.inputs];
        checks.calls.push_back(call.inputs);
        ++id;
        if (call.profiled || ++count > mostForEachInput)
            checks.skipped.insert(id);
    }
    if (std::ranges::any_of(optimizedCalls, [](const auto& each) { return each.second == 0; }))
        return 0;
    Checker checker(state.subject());
    if (checker.isStateful() && !state.beforeCalls.value().isSameAs(StateMark(state.model.module())))
        return 0;
    const Verdict verdict = checker.verify(checks);
    return verdict.mismatches.empty() && verdict.warnings.empty() ? verdict.callsProven : 0;
}

Verdict Capture::verify(const Checks& checks) {
    return Checker(state_->subject()).verify(checks);
}

Verdict Capture::measureError(const std::vector<std::string>& calls) {
    return Checker(state_->subject()).measureError(calls);
}

void Capture::finish() {
    State& state = *state_;
    ir::Program& program = state.run.program;
    const std::lock_guard lock(state.plans->mutex());
    state.host.finish();
    if (state.startupNs > 0) {
        state.run.startupNs = state.startupNs + state.plans->startupNs();
        state.run.environment["startup_ns"] = std::to_string(state.run.startupNs);
    }
    if (state.tally.layoutUnknown && !program.guards.empty())
        state.run.warnings.add("Preview cannot know the strides of masked attention in half precision, which "
                               "depend on the GPU. The guards and kernels that follow it may differ there.");
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id) {
        if (program.groups[id].source.empty())
            continue;
        state.listener.progress(
            concat("Reading PTX and registers: group ", id, " of ", program.groups.size()));
        program.builds.add(state.nvrtc.compile(id, program.groups[id].source));
    }
    state.nvrtc.addMachineCode(program.builds);
    if (state.run.outcome == run::Outcome::Running && state.run.device != Device::Preview &&
        !state.run.trace.calls.empty())
        measurePeaks(state.machine, state.run);
    if (state.run.outcome == run::Outcome::Running)
        state.run.outcome = run::Outcome::Completed;
    state.listener.commit(state.run);
}

} // namespace fusescope::optimizer
