#include "app/record/program_recorder.h"

#include "app/record/timeline.h"
#include "app/record/timeline_budget.h"
#include "core/ir/tensor_type.h"
#include "core/run/strategy.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "core/support/thread_id.h"
#include "core/support/whole_number.h"

#include <c10/util/hash.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

#include <sys/prctl.h>
#include <unistd.h>

#include <dlfcn.h>
#include <fstream>
#include <iostream>

namespace fusescope::record {
namespace {

constexpr std::size_t mostKindsOfInput = 10'000;

/// PyTorch names the processes of a DataLoader.
bool isDataLoader() {
    std::array<char, 16> name{};
    ::prctl(PR_GET_NAME, name.data());
    return name.data() == std::string_view("pt_data_worker");
}

/// For Python, its script.
std::string programName() {
    std::ifstream words("/proc/self/cmdline");
    for (std::string word; std::getline(words, word, '\0');)
        if (word.ends_with(".py") && std::string_view(program_invocation_short_name).starts_with("python"))
            return std::filesystem::path(word).filename();
    return program_invocation_short_name;
}

c10::ArrayRef<c10::IValue> argumentsOf(jit::GraphFunction& function, const jit::Stack& stack) {
    return jit::last(stack, std::min(stack.size(), function.num_inputs()));
}

bool hasSizes(const c10::IValue& value) {
    return value.isTensor() && value.toTensor().defined() && !value.toTensor().is_nested();
}

std::string specOf(const c10::IValue& value) {
    if (!hasSizes(value))
        return value.tagKind();
    return concat(ir::shortDtype(c10::toString(value.toTensor().scalar_type())), '[',
                  join(value.toTensor().sizes(), ","), ']');
}

/// The fuser follows the GPU's rules only with this library loaded, and a program for the CPU may not link
/// it.
void loadCudaBackend() {
    if (Dl_info library{}; ::dladdr(reinterpret_cast<void*>(&jit::getFusionStrategy), &library) != 0)
        ::dlopen(std::filesystem::path(library.dli_fname).replace_filename("libtorch_cuda.so").c_str(),
                 RTLD_LAZY);
}

bool isOnGpu(const c10::IValue& value) {
    return value.isTensor() && value.toTensor().is_cuda();
}

} // namespace

struct ProgramRecorder::Thread {
    struct OpenPhase {
        sessions::LoggedPhase row;
        std::int64_t innerNs = 0; ///< In the phases directly inside it.
        bool wasProfiling = false;
    };

    int generation = 0;
    sessions::CallFile::Slot slot;
    run::Call tallied;
    bool isTraced = false;
    std::unordered_map<std::size_t, std::pair<ir::PlanId, Id>>
        known; ///< Roots and inputs, by a hash of the function and sizes.
    std::vector<OpenPhase> phases;
};

ProgramRecorder::Thread& ProgramRecorder::thread() {
    thread_local Thread own;
    return own;
}

ProgramRecorder::ProgramRecorder()
    : home_(environmentVariable("FUSESCOPE_RECORD")),
      device_(environmentVariable("FUSESCOPE_RECORD_DEVICE")) {
    std::istringstream(environmentVariable("FUSESCOPE_RECORD_CALLS")) >> asked_.first >> asked_.second >>
        mostSteps_;
    const bool isPreview = device_ == "preview";
    if (isPreview)
        loadCudaBackend();
    run_ = {.name = programName(),
            .frontend = run::Frontend::TorchScript,
            .origin = run::Origin::Record,
            .device = isPreview ? run::Device::Preview : run::Device::Cpu};
    run_.setup.torch = FUSESCOPE_TORCH_VERSION;
    run_.program.modules.add({.type = "program"});
    using optimizer::GroupExecution;
    plans_.emplace(
        optimizer::Instrumenter::Context{
            run_, *this, tally_, isPreview ? GroupExecution::OpByOp : GroupExecution::Native, !isPreview},
        optimizer::PlanRecorder::Listener{[](const std::string&) {},
                                          [this] {
                                              try {
                                                  if (isRecording() && generation_ != 0)
                                                      log_->commit(run_);
                                              } catch (const std::exception& error) {
                                                  giveUp(error);
                                              }
                                          },
                                          [this](const std::exception& error) { giveUp(error); }});
}

void ProgramRecorder::giveUp(const std::exception& error) {
    if (hasStopped_.exchange(true))
        return;
    optimizer::observeExecutors(nullptr);
    std::cerr << "fusescope: Recording has stopped, and the program goes on. "
              << split(error.what(), '\n').front() << '\n';
}

void ProgramRecorder::openLog() {
    const std::lock_guard lock(plans_->mutex());
    if (generation_ != 0)
        return;
    std::string name = home_ / concat(::getpid(), "-XXXXXX");
    if (::mkdtemp(name.data()) == nullptr)
        throw std::system_error(errno, std::generic_category(), name);
    folder_ = name;
    log_ = std::make_unique<sessions::LogWriter>(folder_);
    calls_ = std::make_unique<sessions::CallFile>(folder_ / "calls.bin");
    run_.process = ::getpid();
    run_.rank = static_cast<int>(wholeNumber(environmentVariable("RANK")).value_or(-1));
    log_->commit(run_);
    log_->restart(); // A forked child has its parent's plans, and none of its calls.
    inputs_.clear();
    latestCall_ = 0;
    tracedUntil_ = timelinesInARow;
    timelinesLeft_ = mostTimelines;
    generation_ = ++logsMade_;
    optimizer::observeExecutors(&*plans_);
}

void ProgramRecorder::beforeFork() {
    plans_->mutex().lock();
}

void ProgramRecorder::afterFork(bool inChild) {
    if (!inChild)
        return plans_->mutex().unlock();
    // A recursive mutex knows its owner by a thread id, which the child does not share.
    std::construct_at(&plans_->mutex());
    generation_ = 0;
    optimizer::observeExecutors(nullptr);
    timeline::abandon();
}

const ProgramRecorder::Root& ProgramRecorder::rootOf(jit::GraphFunction& function, const jit::Stack& stack) {
    Root& root = roots_[function.graph().get()];
    if (root.plan != 0)
        return root;
    const auto arguments = argumentsOf(function, stack);
    ir::ModuleId module = 1;
    root = {.name = function.name(), .graph = function.graph()};
    if (!arguments.empty() && arguments.front().isModule()) {
        const jit::Module self = arguments.front().toModule();
        const std::string type = self.type()->name() ? self.type()->name()->name() : "Module";
        const auto kin = std::ranges::count_if(run_.program.modules, [&](const ir::Module& each) {
            return each.parent == 1 && each.type == type;
        });
        const std::string name = kin > 0 ? concat(type, '#', kin + 1) : type;
        module = optimizer::addModules(self, {.parent = 1, .name = name}, run_.program);
        root.name = concat(name, '.', root.name);
    }
    std::vector<run::StrategyStep> strategy;
    int depth = 0;
    for (const auto& [behavior, count] : jit::getFusionStrategy()) {
        strategy.push_back({behavior == jit::FusionBehavior::DYNAMIC, static_cast<int>(count)});
        depth += static_cast<int>(count);
    }
    run_.setup.strategy = run::printStrategy(strategy);
    root.plan = plans_->addRoot(*root.graph, root.name, module, depth);
    run_.setup.traced = plans_->sawTrace();
    return root;
}

std::pair<ir::PlanId, Id> ProgramRecorder::identify(jit::GraphFunction& function, const jit::Stack& stack) {
    const auto arguments = argumentsOf(function, stack);
    std::size_t key = std::hash<const void*>()(function.graph().get());
    for (const c10::IValue& value : arguments) {
        key = c10::hash_combine(
            key, hasSizes(value) ? static_cast<std::size_t>(value.toTensor().scalar_type()) + 1 : 0);
        for (const std::int64_t size : hasSizes(value) ? value.toTensor().sizes() : c10::IntArrayRef())
            key = c10::hash_combine(key, static_cast<std::size_t>(size) * 0x9e3779b97f4a7c15U);
    }
    auto& known = thread().known;
    if (const auto found = known.find(key); found != known.end())
        return found->second;

    const std::lock_guard lock(plans_->mutex());
    const std::size_t rootsBefore = roots_.size();
    const Root& root = rootOf(function, stack);
    const bool findsGpu = !usesGpu_ && std::ranges::any_of(arguments, isOnGpu);
    if (findsGpu) {
        usesGpu_ = true;
        run_.device = run_.device == run::Device::Cpu ? run::Device::Cuda : run_.device;
        plans_->useGpu();
    }
    if (findsGpu || roots_.size() > rootsBefore)
        log_->commit(run_);
    std::vector<std::string> specs;
    for (const c10::IValue& value : arguments)
        if (!value.isModule())
            specs.push_back(specOf(value));
    const std::string text =
        concat(root.name, '(', inputs_.size() < mostKindsOfInput ? join(specs, ", ") : "...", ')');
    Id& inputs = inputs_[text];
    inputs = inputs != 0 ? inputs : log_->addInputs(text);
    if (known.size() < mostKindsOfInput)
        known[key] = {root.plan, inputs};
    return {root.plan, inputs};
}

void ProgramRecorder::begin(jit::GraphFunction& function, const jit::Stack& stack) {
    // A program may outlive the recording, whose folder is then gone.
    if (std::error_code ignored;
        generation_ == 0 && (isDataLoader() || !std::filesystem::exists(home_, ignored))) {
        hasStopped_ = true;
        return;
    }
    if (generation_ == 0)
        openLog();
    Thread& own = thread();
    if (own.generation != generation_)
        own = {.generation = generation_};
    timeline::stop();
    if (!timeline::isLed() && mostSteps_ != 0 && latestCall_ >= mostSteps_)
        std::exit(0); // NOLINT(concurrency-mt-unsafe): the user has asked for the program to end.
    optimizer::CallTally::claimThread();
    const auto [root, inputs] = identify(function, stack);
    optimizer::PlanRecorder::runningRoot = root;
    own.slot = calls_->add(inputs);
    own.tallied = {};
    const run::CallId call = latestCall_ = own.slot.call;
    const bool isAsked = call >= asked_.first && call <= asked_.second;
    if (timeline::isLed()) {
        own.isTraced = timeline::isLeadersOn();
        return;
    }
    own.isTraced = (isAsked || (call <= tracedUntil_ && timelinesLeft_ > 0)) &&
                   timeline::start(folder_ / concat("call-", call, ".json"), usesGpu_ && device_ != "cpu");
    timelinesLeft_ -= own.isTraced && !isAsked ? 1 : 0;
    if (own.isTraced && latestCall_ == call) // Calls must stay in order of their starts.
        own.slot.record->start = sessions::unixNs();
}

void ProgramRecorder::end(const char* error) {
    Thread& own = thread();
    if (own.generation != generation_ || own.slot.call == 0)
        return;
    sessions::CallRecord& record = *own.slot.record;
    record.end = sessions::unixNs();
    timeline::mark(0, 0);
    Table<run::GuardOutcome> outcomes;
    tally_.settle(own.slot.call, own.tallied, outcomes, own.isTraced);
    record.groupsRun = own.tallied.groupsRun;
    record.flags = (own.tallied.profiled ? sessions::CallRecord::Profiled : 0) |
                   (own.tallied.optimized ? sessions::CallRecord::Optimized : 0);
    if (record.flags != 0) {
        tracedUntil_ = latestCall_ + timelinesInARow;
        timeline::noteOptimization();
    }
    if (!outcomes.empty())
        log_->addOutcomes(outcomes);
    if (error != nullptr)
        log_->addError(own.slot.call, std::string(split(trim(error), '\n').back()));
    timeline::linger();
}

void ProgramRecorder::enterNode(ir::NodeId node, int depth) {
    timeline::mark(node, depth);
}

run::CallId ProgramRecorder::currentCall() const {
    return thread().generation == generation_ && thread().slot.call != 0 ? thread().slot.call
                                                                         : latestCall_.load();
}

profiler::NodeListener::Interruption ProgramRecorder::beginPhase(const char* name) {
    timeline::mark(0, 0);
    auto& phases = thread().phases;
    phases.push_back(
        {{name, static_cast<int>(phases.size()), currentCall(), systemThreadId(), sessions::unixNs()},
         0,
         at::isRecordFunctionEnabled()});
    if (thread().isTraced)
        at::enableRecordFunction(false);
    return {};
}

/// A kernel is compiled in the middle of our own work on a graph, so each phase counts only the time that is
/// its own.
void ProgramRecorder::endPhase(Interruption /*interruption*/) {
    auto& phases = thread().phases;
    Thread::OpenPhase phase = std::move(phases.back());
    phases.pop_back();
    at::enableRecordFunction(phase.wasProfiling);
    sessions::LoggedPhase& row = phase.row;
    row.end = sessions::unixNs();
    const bool isOurs = row.name == run::phase::recording;
    row.recordingNs += isOurs ? row.end - row.start - phase.innerNs : 0;
    if (!phases.empty()) {
        phases.back().innerNs += row.end - row.start;
        phases.back().row.recordingNs += row.recordingNs;
    }
    try {
        if (isRecording() && generation_ != 0 && (!isOurs || phases.empty()))
            log_->addPhase(row);
    } catch (const std::exception& error) {
        giveUp(error);
    }
}

} // namespace fusescope::record
