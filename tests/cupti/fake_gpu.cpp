// The records that a FakeCupti makes up.

#include "tests/cupti/fake_state.h"

#include "core/support/thread_id.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <unistd.h>

namespace fusescope::testing {
namespace {

using State = FakeCupti::State;
using Route = FakeCupti::Route;

// The real library steps through a buffer by the sizes of its own version's records.
#if CUPTI_API_VERSION >= 130000
using KernelActivity = CUpti_ActivityKernel10;
#else
using KernelActivity = CUpti_ActivityKernel9;
#endif
#if CUPTI_API_VERSION >= 26
using CopyActivity = CUpti_ActivityMemcpy6;
#else
using CopyActivity = CUpti_ActivityMemcpy5;
#endif

template <class Activity>
void record(State& state, const Activity& activity, std::shared_ptr<std::string> name = {}) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(&activity);
    if (state.enabled.contains(activity.kind))
        state.records.push_back({{bytes, bytes + sizeof activity}, std::move(name)});
}

void recordApiCall(State& state, CUpti_ActivityKind kind, CUpti_CallbackId function, std::uint64_t start) {
    if (!state.enabled.contains(kind))
        return;
    const auto thread =
        static_cast<std::uint32_t>(state.systemThreadIds ? fusescope::systemThreadId() : pthread_self());
    record(state, CUpti_ActivityAPI{kind, function, start, state.clock(),
                                    static_cast<std::uint32_t>(getpid()), thread, state.correlations});
    const auto link = [&](CUpti_ExternalCorrelationKind owner, std::uint64_t token) {
        record(state, CUpti_ActivityExternalCorrelation{CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, owner,
                                                        token, state.correlations});
    };
    if (const auto& stack = state.tokens[fusescope::systemThreadId()]; !stack.empty())
        link(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2, stack.back());
    link(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 1); // Another library's.
}

void recordRoute(State& state, Route route) {
    const std::uint64_t start = state.clock();
    const auto runtime = [&](CUpti_CallbackId id) {
        recordApiCall(state, CUPTI_ACTIVITY_KIND_RUNTIME, id, start);
    };
    if (route == Route::Driver || route == Route::RuntimeAroundDriver)
        recordApiCall(state, CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                      state.clock());
    if (route == Route::Runtime || route == Route::RuntimeAroundDriver)
        runtime(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
    if (route == Route::Graph)
        runtime(CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
    if (route == Route::Copy)
        runtime(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020);
    if (route == Route::Bookkeeping)
        runtime(CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020);
    state.dropped += route == Route::Lost ? 1 : 0;
}

template <class Activity>
Activity scheduled(State& state, const FakeCupti::Work& work, Route route) {
    std::uint64_t& streamEnd = state.streamEnds[{work.device, work.stream}];
    streamEnd = std::max(streamEnd, state.clock()) + 500 + FakeCupti::workNs;
    Activity activity{};
    activity.kind = work.kind;
    activity.start = work.timed ? streamEnd - FakeCupti::workNs : 0;
    activity.end = work.timed ? streamEnd : 0;
    activity.deviceId = work.device;
    activity.streamId = work.stream;
    activity.correlationId = state.correlations;
    activity.graphId = route == Route::Graph ? 1 : 0;
    if constexpr (requires { activity.bytes; })
        activity.bytes = FakeCupti::copyBytes;
    return activity;
}

void recordWork(State& state, const FakeCupti::Work& work, Route route) {
    if (work.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        auto copy = scheduled<CopyActivity>(state, work, route);
        copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
        copy.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
        copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        return record(state, copy);
    }
    if (work.kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        auto copy = scheduled<CUpti_ActivityMemcpyPtoP4>(state, work, route);
        copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
        copy.srcKind = copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        return record(state, copy);
    }
    if (work.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        auto memset = scheduled<CUpti_ActivityMemset4>(state, work, route);
        memset.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        return record(state, memset);
    }
    const auto name = work.name ? std::make_shared<std::string>(work.name) : nullptr;
    auto kernel = scheduled<KernelActivity>(state, work, route);
    kernel.name = name ? name->c_str() : nullptr;
    kernel.gridX = 264;
    kernel.blockX = 128;
    kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    kernel.registersPerThread = 32;
    kernel.staticSharedMemory = 1024;
    kernel.dynamicSharedMemory = 512;
    record(state, kernel, name);
}

} // namespace

void FakeCupti::launch(Route route, const std::vector<Work>& work) {
    const std::lock_guard lock(state_->mutex);
    if (state_->enabled.empty() || !state_->clock)
        return;
    ++state_->correlations;
    recordRoute(*state_, route);
    for (const Work& each : work)
        recordWork(*state_, each, route);
}

} // namespace fusescope::testing
