// The hot path of a TorchScript capture. Probes and RecordFunction callbacks only append to their thread's
// ThreadLog, with times in processor ticks. When a call ends, the logs are converted and moved into the
// trace.

#include "core/profiler/host/recorder.h"

#include "core/profiler/host/counting_allocator.h"
#include "core/profiler/host/thread_log.h"
#include "core/profiler/host/ticks.h"
#include "core/support/text.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/Allocator.h>

#include <mutex>
#include <unistd.h>

namespace fusescope::profiler {

using namespace run;

struct HostRecorder::State {
    State(Run& target, Options chosen) : run(target), builder(target.trace), options(chosen) {}

    ThreadLog& threadLog();
    bool hasRoom(ThreadLog& log) const;
    void noteForward(ir::NodeId node);
    ir::NodeId forwardNodeOf(const at::RecordFunction& function);
    NameId nameOfNode(ir::NodeId node);
    std::int64_t runTimeOf(std::int64_t ticks) const { return nsAt(ticks, callStart, callEnd) - origin; }
    void moveToTrace(ThreadLog& log, CallId id, Call& call);
    GpuCollector::Destination destination();

    Run& run;
    TraceBuilder builder;
    Options options;
    std::unique_ptr<GpuCollector> collector;
    CapturedBlocks blocks;
    at::CallbackHandle callback = 0;
    std::int64_t origin = 0;
    Moment callStart;
    Moment callEnd;
    std::atomic<bool> inCall = false;
    std::atomic<bool> withOps = true;

    std::mutex mutex; ///< Guards the next two.
    std::deque<ThreadLog> logs;
    /// By thread and autograd sequence number: the node that was running when the counter last had that
    /// value.
    std::map<std::pair<std::uint64_t, std::uint64_t>, ir::NodeId> forwardNodes;

    std::vector<const std::string*> nodeKinds; ///< By NodeId.
    ir::VersionId versionsSeen = 0;
};

namespace {

constexpr int tokenThreadShift = 40;

// LibTorch's callbacks are plain functions, so they reach the recorder through this.
std::atomic<HostRecorder::State*> active = nullptr;
std::atomic<ir::NodeId> lastNode = 0;

std::unique_ptr<at::ObserverContext> onOpStart(const at::RecordFunction& function) {
    HostRecorder::State& state = *active.load(std::memory_order_relaxed);
    ThreadLog& log = state.threadLog();
    const ir::NodeId forward = state.forwardNodeOf(function);
    std::uint64_t token = 0;
    {
        const std::lock_guard lock(log);
        if (log.unrecordedOps > 0 || log.phases > 0 || !state.hasRoom(log)) {
            ++log.unrecordedOps;
            return nullptr;
        }
        // Autograd's engine wraps each derivative in an op of its own, in which it also sums the result over
        // broadcast dimensions and adds it to other gradients. That work is the forward node's too.
        if (forward != 0)
            log.claimInnermost(forward);
        token = log.tokenBase + log.kept.size() +
                log.open({.start = nowTicks(), .node = forward, .name = log.nameIndex(function.name())});
    }
    if (state.collector)
        state.collector->enterOp(token);
    return nullptr;
}

void onOpEnd(const at::RecordFunction& /*function*/, at::ObserverContext* /*context*/) {
    HostRecorder::State& state = *active.load(std::memory_order_relaxed);
    ThreadLog& log = state.threadLog();
    {
        const std::lock_guard lock(log);
        if (log.unrecordedOps > 0) {
            --log.unrecordedOps;
            return;
        }
        log.closeScope(nowTicks());
    }
    if (state.collector)
        state.collector->leaveOp();
}

void noteMemory(BlockTable::Change change) {
    HostRecorder::State* state = active.load(std::memory_order_relaxed);
    if (state == nullptr || !state->options.ops)
        return;
    const bool isTimed = state->withOps && state->inCall;
    change.time = isTimed ? nowTicks() : 0;
    state->blocks.add(change);
    if (!isTimed)
        return;
    ThreadLog& log = state->threadLog();
    const std::lock_guard lock(log);
    if (log.phases == 0 && log.memory.size() < HostRecorder::maxEventsPerCall)
        log.memory.push_back({change.time, change.device, change.total});
}

} // namespace

inline ThreadLog& HostRecorder::State::threadLog() {
    thread_local const State* owner = nullptr;
    thread_local ThreadLog* log = nullptr;
    if (owner != this) [[unlikely]] {
        const std::lock_guard lock(mutex);
        log = &logs.emplace_back();
        log->tokenBase = std::uint64_t{logs.size()} << tokenThreadShift;
        owner = this;
    }
    return *log;
}

bool HostRecorder::State::hasRoom(ThreadLog& log) const {
    if (!inCall.load(std::memory_order_relaxed))
        return false;
    if (log.entries.size() < maxEventsPerCall)
        return true;
    ++log.dropped;
    return false;
}

void HostRecorder::State::noteForward(ir::NodeId node) {
    const std::lock_guard lock(mutex);
    forwardNodes[{at::RecordFunction::currentThreadId(), at::sequence_number::peek()}] = node;
}

ir::NodeId HostRecorder::State::forwardNodeOf(const at::RecordFunction& function) {
    if (!options.backward || function.forwardThreadId() == 0 || function.seqNr() < 0)
        return 0;
    const std::lock_guard lock(mutex);
    auto after = forwardNodes.upper_bound({function.forwardThreadId(), function.seqNr()});
    if (after == forwardNodes.begin() || (--after)->first.first != function.forwardThreadId())
        return 0;
    return after->second;
}

NameId HostRecorder::State::nameOfNode(ir::NodeId node) {
    const ir::Program& program = run.program;
    nodeKinds.resize(program.nodes.size() + 1);
    while (versionsSeen < program.versions.size()) {
        const ir::Node& version = program.versions[++versionsSeen];
        nodeKinds[version.id] = &version.kind;
    }
    return builder.name(*nodeKinds[node]);
}

void HostRecorder::State::moveToTrace(ThreadLog& log, CallId id, Call& call) {
    for (const MemorySample& sample : log.memory)
        run.trace.memory.add({runTimeOf(sample.time), sample.device, sample.bytes});
    log.memory.clear();
    if (log.entries.empty())
        return;
    const TrackId track = builder.track({TrackKind::Thread, getpid(), log.threadId,
                                         log.isMain ? "main thread" : concat("thread ", log.threadId)});
    const auto phaseTotal = [&](const ThreadLog::Entry& entry) -> std::int64_t& {
        const std::string& name = log.names[entry.name];
        return name == phase::passes        ? call.passesNs
               : name == phase::compilation ? call.compilationNs
                                            : call.recordingNs;
    };
    const EventId first = run.trace.events.size() + 1;
    for (const ThreadLog::Entry& entry : log.entries) {
        const NameId name =
            entry.kind == EventKind::Node ? nameOfNode(entry.node) : builder.name(log.names[entry.name]);
        const EventId event = run.trace.events.add({.start = runTimeOf(entry.start),
                                                    .end = runTimeOf(entry.end),
                                                    .parent = entry.parent < 0 ? 0 : first + entry.parent,
                                                    .node = entry.kind == EventKind::Phase ? 0 : entry.node,
                                                    .call = id,
                                                    .name = name,
                                                    .track = track,
                                                    .kind = entry.kind});
        if (collector)
            log.kept.push_back(event);
        if (entry.kind != EventKind::Phase)
            continue;
        const std::int64_t durationNs = run.trace.events[event].durationNs();
        phaseTotal(entry) += durationNs;
        if (entry.parent >= 0 && log.entries[entry.parent].kind == EventKind::Phase)
            phaseTotal(log.entries[entry.parent]) -= durationNs;
    }
    log.entries.clear();
}

GpuCollector::Destination HostRecorder::State::destination() {
    return {run, builder, origin, [this](std::uint64_t token) {
                const std::lock_guard lock(mutex);
                const std::uint64_t thread = (token >> tokenThreadShift) - 1;
                const std::uint64_t index = token & ((std::uint64_t{1} << tokenThreadShift) - 1);
                return thread < logs.size() && index < logs[thread].kept.size() ? logs[thread].kept[index]
                                                                                : 0;
            }};
}

HostRecorder::HostRecorder(Run& run, Options options) : state_(std::make_unique<State>(run, options)) {
    active = state_.get();
    if (!options.ops)
        return;
    if (options.hostMemory)
        countCpuMemory([](const void* address, std::int64_t change, std::int64_t total) {
            noteMemory({0, reinterpret_cast<std::uintptr_t>(address), change, total});
        });
    state_->callback =
        at::addGlobalCallback(at::RecordFunctionCallback(onOpStart, onOpEnd)
                                  .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
}

HostRecorder::~HostRecorder() {
    if (state_->options.ops)
        at::removeCallback(state_->callback);
    active = nullptr;
}

void HostRecorder::attach(std::unique_ptr<GpuCollector> collector) {
    state_->collector = std::move(collector);
}

void HostRecorder::enterNode(ir::NodeId node, int depth) {
    lastNode.store(node, std::memory_order_relaxed);
    if (state_->options.backward)
        state_->noteForward(node);
    ThreadLog& log = state_->threadLog();
    const std::lock_guard lock(log);
    const std::int64_t time = nowTicks();
    log.closeNodes(depth, time);
    if (node != 0 && state_->hasRoom(log))
        log.open(
            {.start = time, .node = node, .kind = EventKind::Node, .depth = static_cast<std::int8_t>(depth)});
}

ir::NodeId HostRecorder::runningNode() {
    return lastNode.load(std::memory_order_relaxed);
}

void HostRecorder::beginCall(bool withOps) {
    if (state_->options.ops && state_->withOps.exchange(withOps) != withOps)
        withOps ? at::reenableCallback(state_->callback) : at::disableCallback(state_->callback);
    state_->threadLog();
    if (state_->options.ops && withOps)
        state_->blocks.keepAll(true);
    state_->inCall = true;
    state_->callStart = Moment::now();
    if (state_->origin == 0)
        state_->origin = state_->callStart.ns;
}

void HostRecorder::endCall(Call call) {
    State& state = *state_;
    state.inCall = false;
    lastNode = 0;
    state.callEnd = Moment::now();
    state.blocks.keepAll(false);
    call.start = state.callStart.ns - state.origin;
    call.end = state.callEnd.ns - state.origin;
    const CallId id = state.run.trace.calls.size() + 1;
    std::int64_t dropped = 0;
    {
        const std::lock_guard lock(state.mutex);
        state.forwardNodes.clear();
        for (ThreadLog& log : state.logs) {
            const std::lock_guard logLock(log);
            log.closeAll(state.callEnd.ticks);
            state.moveToTrace(log, id, call);
            dropped += std::exchange(log.dropped, 0);
        }
    }
    state.run.trace.calls.add(std::move(call));
    if (dropped > 0)
        state.run.warnings.add(concat("Call ", id, " had more than ", formatCount(maxEventsPerCall),
                                      " events on one thread; ", plural(dropped, "later event"),
                                      " were left out."));
    if (state.collector)
        state.collector->drain(state.destination());
}

void HostRecorder::finish() {
    if (state_->collector)
        state_->collector->finish(state_->destination());
    if (!state_->run.trace.calls.empty())
        state_->blocks.addTo(state_->run, state_->origin);
}

CapturedBlocks& HostRecorder::blocks() {
    return state_->blocks;
}

CallId HostRecorder::currentCall() const {
    return state_->run.trace.calls.size() + 1;
}

NodeListener::Interruption HostRecorder::beginPhase(const char* name) {
    ThreadLog& log = state_->threadLog();
    const std::lock_guard lock(log);
    const std::int64_t time = nowTicks();
    const Interruption interruption{log.closeNodes(0, time), state_->inCall};
    ++log.phases;
    if (interruption.isRecorded)
        log.open({.start = time, .name = log.nameIndex(name), .kind = EventKind::Phase});
    return interruption;
}

void HostRecorder::endPhase(Interruption interruption) {
    ThreadLog& log = state_->threadLog();
    {
        const std::lock_guard lock(log);
        --log.phases;
        if (interruption.isRecorded)
            log.closeScope(nowTicks());
    }
    if (interruption.node != 0)
        enterNode(interruption.node, 0);
}

} // namespace fusescope::profiler

// These two take the place of LibTorch's own, which serve only torch.profiler. The GPU's allocator calls
// them.
void c10::reportMemoryUsageToProfiler(void* pointer, std::int64_t change, std::size_t allocated,
                                      std::size_t reserved, c10::Device device) {
    if (!device.is_cpu())
        fusescope::profiler::noteMemory({0, reinterpret_cast<std::uintptr_t>(pointer), change,
                                         static_cast<std::int64_t>(allocated),
                                         static_cast<std::int64_t>(reserved), device.index()});
}

void c10::reportOutOfMemoryToProfiler(std::int64_t asked, std::size_t allocated, std::size_t reserved,
                                      c10::Device device) {
    if (auto* state = fusescope::profiler::active.load(); state != nullptr && !device.is_cpu())
        state->blocks.refuse({0, 0, asked, static_cast<std::int64_t>(allocated),
                              static_cast<std::int64_t>(reserved), device.index()});
}
