#include "app/record/timeline.h"

#include "app/record/open_ranges.h"
#include "core/profiler/launched_ops.h"
#include "core/run/range_roles.h"
#include "core/support/thread_id.h"
#include "sessions/log/mapped_records.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>
#include <kineto/libkineto.h>
#include <mutex>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

namespace fusescope::record::timeline {
namespace {

namespace kineto = torch::autograd::profiler;
using namespace std::chrono_literals;
using Ranges = OpenRanges<at::RecordFunction, at::ObserverContext>;

constexpr std::int64_t longestLingerNs = 2'000'000'000;
constexpr auto longestWait = 10s;

Profilers* shared = nullptr;
std::atomic<bool> isRunning = false;
std::atomic<bool> isTheirs = false;
thread_local bool isOurs = false; ///< This thread is starting or stopping it.

/// Made after the profiler's own state on its thread, so that it is destroyed, and stops the profiler, before
/// that is.
struct Running {
    std::filesystem::path file; ///< Empty while it is not running here.
    bool withGpu = false;
    std::int64_t lingersUntil = 0;
    at::CallbackHandle watchdog = 0;

    ~Running() {
        try {
            stop();
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the thread is ending, and only this
                                          // timeline is lost.
        }
    }
};

thread_local Running* running = nullptr;
thread_local std::array<std::optional<at::RecordFunction>, 2> marks;

bool runsHere() {
    return running != nullptr && !running->file.empty();
}

/// After each of its functions, autograd puts the thread's profiler back as it was. So one that is started or
/// stopped in there is left half on, and no other can start.
bool isInBackwardPass() {
    return torch::autograd::get_current_graph_task_id() != -1;
}

/// The profiler cannot be stopped inside an op, but it can be made deaf until it is.
std::unique_ptr<at::ObserverContext> silenceIfLate(const at::RecordFunction& /*op*/) {
    if (runsHere() && sessions::unixNs() > running->lingersUntil)
        at::enableRecordFunction(false);
    return nullptr;
}

void giveWay(bool isStarting) {
    isTheirs = isStarting;
    stop();
    // Only its own thread can stop it.
    for (const auto end = std::chrono::steady_clock::now() + longestWait;
         isRunning && std::chrono::steady_clock::now() < end;)
        std::this_thread::sleep_for(1ms);
}

void endRange(at::RecordFunction& range) {
    range.end();
}

void hear(bool isStarting) {
    thread_local at::CallbackHandle watching = 0;
    if (shared->isLed)
        return;
    if (!isOurs)
        giveWay(isStarting);
    if (isStarting && watching == 0) {
        Ranges::beforeAnyProfilerStarts(endRange);
        watching = at::addThreadLocalCallback(at::RecordFunctionCallback(Ranges::begun, Ranges::ended));
    }
    if (!isStarting && watching != 0)
        at::removeCallback(std::exchange(watching, 0));
}

auto disableWithNoneOpen(std::filesystem::path trace) {
    const std::int64_t asked = sessions::unixNs();
    const std::int64_t full = Ranges::cutAt();
    Ranges::limit(nullptr);
    if (Ranges::beforeOursStops(endRange) || full != 0)
        std::ofstream(trace.replace_extension(".cut"))
            << (full != 0 ? full : asked) << (full != 0 ? " full" : "");
    const auto release = c10::make_scope_exit(Ranges::afterOursStopped);
    return kineto::disableProfiler();
}

struct Ours {
    Ours() { isOurs = true; }
    ~Ours() { isOurs = false; }
};

} // namespace

void listenTo(Profilers& profilers) {
    shared = &profilers;
    isTheirs = profilers.isTheirs.load();
    profilers.hear = hear;
}

bool isLed() {
    return shared->isLed;
}

bool isLeadersOn() {
    return shared->isLeadersOn;
}

void noteOptimization() {
    shared->hasOptimized = true;
}

bool start(std::filesystem::path file, bool withGpu) {
    if (isTheirs || torch::profiler::impl::profilerEnabled() || isInBackwardPass() ||
        isRunning.exchange(true))
        return false;
    const Ours ours;
    std::set activities{kineto::ActivityType::CPU};
    if (withGpu)
        activities.insert(kineto::ActivityType::CUDA);
    // Kineto complains on standard error if it first starts on another thread than the one that loaded it.
    static std::once_flag claimed;
    std::call_once(claimed, [] { libkineto::api().registerClient(libkineto::api().client()); });
    const kineto::ProfilerConfig config(kineto::ProfilerState::KINETO);
    kineto::prepareProfiler(config, activities);
    // TorchScript's own ranges would repeat the marks.
    kineto::enableProfiler(
        config, activities,
        {at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION, at::RecordScope::USER_SCOPE});
    Ranges::limit(at::enableRecordFunction);
    profiler::askForLaunchedOps(true);
    mark(0, 0);
    {
        const at::RecordFunction first(at::RecordScope::USER_SCOPE);
    } // It makes the last of the thread's state.
    thread_local Running own;
    own.file = std::move(file);
    own.withGpu = withGpu;
    running = &own;
    return true;
}

void linger() {
    if (!runsHere() || running->watchdog != 0)
        return;
    if (systemThreadId() != ::getpid())
        return stop();
    running->lingersUntil = sessions::unixNs() + longestLingerNs;
    running->watchdog = at::addThreadLocalCallback(at::RecordFunctionCallback(silenceIfLate));
}

void stop() {
    if (!runsHere() || isInBackwardPass())
        return;
    const Ours ours;
    const std::filesystem::path file = std::exchange(running->file, {});
    mark(0, 0);
    if (const at::CallbackHandle watchdog = std::exchange(running->watchdog, 0)) {
        at::removeCallback(watchdog);
        at::enableRecordFunction(true);
    }
    const auto& cuda = at::detail::getCUDAHooks();
    for (c10::DeviceIndex device = 0; running->withGpu && device < cuda.deviceCount(); ++device)
        if (cuda.hasPrimaryContext(device))
            cuda.deviceSynchronize(device);
    profiler::askForLaunchedOps(false);
    const auto result = disableWithNoneOpen(file);
    isRunning = false;
    result->save(file);
}

void abandon() {
    if (!isRunning.exchange(false))
        return;
    isTheirs = true;
    at::enableRecordFunction(false);
    if (running != nullptr)
        running->file.clear();
}

void mark(ir::NodeId node, int depth) {
    if (!isRunning.load(std::memory_order_relaxed) && !isLeadersOn() && !marks[0])
        return;
    for (int level = 1; level >= depth; --level)
        marks.at(level).reset();
    if (node == 0)
        return;
    if (at::RecordFunction& range = marks.at(depth).emplace(at::RecordScope::USER_SCOPE); range.isActive())
        range.before(std::string(run::scriptMark) + std::to_string(node));
}

} // namespace fusescope::record::timeline
