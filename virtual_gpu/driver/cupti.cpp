// CUPTI's activity API, through which torch.profiler and Fusescope's own collector hear of each launch.

#include "virtual_gpu/driver/cupti.h"

#include "virtual_gpu/driver/memory.h"
#include "virtual_gpu/driver/process.h"

#include <cupti.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace fusescope::virtual_gpu {
namespace {

/// Each release of CUPTI adds fields to the end of its records. With this much room for each, every client
/// finds the fields that it knows, and zeros in the newer ones.
constexpr std::size_t recordBytes = 512;

struct Buffer {
    std::uint8_t* bytes = nullptr;
    std::size_t size = 0, used = 0;
};

struct Tracing {
    bool subscribed = false, systemThreadIds = false;
    std::set<CUpti_ActivityKind> kinds;
    std::map<CUpti_CallbackId, bool> runtimeChoices, driverChoices;
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
    std::vector<Buffer> buffers;
    std::size_t dropped = 0;
    /// Records in those buffers whose names get their ops as they are handed over.
    std::vector<std::pair<CUpti_ActivityKernel9*, std::shared_ptr<OpNote>>> unnamed;
};

Tracing& tracing() {
    static Tracing& instance = *new Tracing;
    return instance;
}

std::atomic<CUpti_TimestampCallbackFunc> clientClock = nullptr;
std::atomic<std::uint32_t> correlations = 0;
thread_local std::uint32_t correlation = 0;
thread_local int depth = 0;

std::vector<std::uint64_t>& externalIds(int kind) {
    thread_local auto* stacks = new std::vector<std::uint64_t>[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];
    return stacks[kind];
}

/// Returns the record in its buffer, or null if it was not kept.
template <class Activity>
Activity* write(const Activity& activity) {
    Tracing& t = tracing();
    if (!t.kinds.contains(activity.kind) || !t.request)
        return nullptr;
    if (t.buffers.empty() || t.buffers.back().used + recordBytes > t.buffers.back().size) {
        Buffer fresh;
        std::size_t mostRecords = 0;
        t.request(&fresh.bytes, &fresh.size, &mostRecords);
        if (!fresh.bytes) {
            ++t.dropped;
            return nullptr;
        }
        t.buffers.push_back(fresh);
    }
    Buffer& buffer = t.buffers.back();
    static_assert(sizeof activity <= recordBytes);
    void* const record =
        std::memset(buffer.bytes + std::exchange(buffer.used, buffer.used + recordBytes), 0, recordBytes);
    return static_cast<Activity*>(std::memcpy(record, &activity, sizeof activity));
}

const std::map<CUpti_CallbackId, std::string_view>& functionsOf(CUpti_CallbackDomain domain) {
    using Functions = std::map<CUpti_CallbackId, std::string_view>;
    static const auto& runtime = *new Functions{
#include <runtime_functions.inc>
    };
    static const auto& driver = *new Functions{
#include <driver_functions.inc>
    };
    return domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime : driver;
}

/// The newest id that CUPTI lists for this function.
CUpti_CallbackId callbackId(CUpti_CallbackDomain domain, std::string_view function) {
    static auto& known = *new std::map<std::string_view, CUpti_CallbackId>;
    const auto [entry, isNew] = known.try_emplace(function, 0);
    if (isNew)
        for (const auto& [id, name] : functionsOf(domain))
            if (name.substr(0, name.find("_v")) == function && name.find("_pt") == name.npos)
                entry->second = id;
    return entry->second;
}

std::uint8_t memoryKind(const void* address, bool isOnDevice) {
    return isOnDevice          ? CUPTI_ACTIVITY_MEMORY_KIND_DEVICE
           : isPinned(address) ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                               : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

template <class Change>
CUptiResult change(Change body) {
    const std::lock_guard lock(driverLock());
    body(tracing());
    return CUPTI_SUCCESS;
}

} // namespace

std::uint64_t now() {
    if (const auto clock = clientClock.load())
        return clock();
    timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

ApiCall::ApiCall(const char* function) : function_(function), start_(now()) {
    if (depth++ == 0)
        correlation = ++correlations;
}

ApiCall::~ApiCall() {
    const std::lock_guard lock(driverLock());
    Tracing& t = tracing();
    if (--depth > 0 || t.kinds.empty())
        return;
    const bool isRuntime = std::string_view(function_).starts_with("cuda");
    const auto kind = isRuntime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER;
    const auto id =
        callbackId(isRuntime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, function_);
    const auto& choices = isRuntime ? t.runtimeChoices : t.driverChoices;
    if (!t.kinds.contains(kind) || (choices.contains(id) && !choices.at(id)))
        return;
    for (int owner = 0; owner < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE; ++owner)
        if (!externalIds(owner).empty())
            write(CUpti_ActivityExternalCorrelation{CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                                    CUpti_ExternalCorrelationKind(owner),
                                                    externalIds(owner).back(), correlation});
    thread_local const std::uint32_t process = getpid(),
                                     systemThread = static_cast<pid_t>(syscall(SYS_gettid));
    write(CUpti_ActivityAPI{kind, id, start_, now(), process,
                            t.systemThreadIds ? systemThread : std::uint32_t(pthread_self()), correlation});
}

void report(const Work& work, const Stream& stream, std::uint64_t start, unsigned graph) {
    const auto finish = [&](auto& activity, CUpti_ActivityKind kind) {
        activity.kind = kind;
        activity.start = start;
        activity.end = stream.busyUntil;
        activity.deviceId = stream.device;
        activity.contextId = stream.device + 1;
        activity.streamId = stream.id;
        activity.correlationId = correlation;
        activity.graphId = graph;
        return write(activity);
    };
    if (work.kind == Work::Kernel) {
        CUpti_ActivityKernel9 kernel{};
        kernel.name = work.name;
        kernel.gridX = work.grid.x, kernel.gridY = work.grid.y, kernel.gridZ = work.grid.z;
        kernel.blockX = work.block.x, kernel.blockY = work.block.y, kernel.blockZ = work.block.z;
        kernel.dynamicSharedMemory = work.bytes;
        if (auto* record = finish(kernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
            record && work.note && namesOps())
            tracing().unnamed.emplace_back(record, work.note);
    } else if (work.kind == Work::Copy) {
        CUpti_ActivityMemcpy5 copy{};
        copy.bytes = work.bytes;
        copy.srcKind = memoryKind(work.from, work.direction != cudaMemcpyHostToDevice);
        copy.dstKind = memoryKind(work.to, work.direction != cudaMemcpyDeviceToHost);
        copy.copyKind = work.direction == cudaMemcpyHostToDevice   ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                        : work.direction == cudaMemcpyDeviceToHost ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                                                                   : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
        finish(copy, CUPTI_ACTIVITY_KIND_MEMCPY);
    } else {
        CUpti_ActivityMemset4 memset{};
        memset.bytes = work.bytes;
        memset.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        finish(memset, CUPTI_ACTIVITY_KIND_MEMSET);
    }
}

} // namespace fusescope::virtual_gpu

using namespace fusescope::virtual_gpu;

extern "C" {

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc, void*) {
    *handle = reinterpret_cast<CUpti_SubscriberHandle>(&tracing());
    return std::exchange(tracing().subscribed, true) ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                                     : CUPTI_SUCCESS;
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
    return change([](Tracing& t) { t.subscribed = false; });
}
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
    const auto found = functionsOf(domain).find(id);
    if (found == functionsOf(domain).end())
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = found->second.data();
    return CUPTI_SUCCESS;
}
CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
    *text = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
            : result == CUPTI_SUCCESS ? "CUPTI_SUCCESS"
                                      : "refused by the virtual GPU";
    return CUPTI_SUCCESS;
}
CUptiResult cuptiGetVersion(uint32_t* version) {
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t bytes, CUpti_Activity** record) {
    uint8_t* const next = *record != nullptr ? reinterpret_cast<uint8_t*>(*record) + recordBytes : buffer;
    if (next + recordBytes > buffer + bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableDomain(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiFinalize() {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    return change([&](Tracing& t) {
        t.kinds.insert(kind);
        // As in the real library, enabling a whole kind overrides the earlier choices of single functions.
        if (kind == CUPTI_ACTIVITY_KIND_RUNTIME)
            t.runtimeChoices.clear();
        if (kind == CUPTI_ACTIVITY_KIND_DRIVER)
            t.driverChoices.clear();
    });
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    return change([&](Tracing& t) { t.kinds.erase(kind); });
}
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on) {
    return change([&](Tracing& t) { t.runtimeChoices[id] = on; });
}
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t on) {
    return change([&](Tracing& t) { t.driverChoices[id] = on; });
}
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
    return change([&](Tracing& t) { t.systemThreadIds = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM; });
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    return change([&](Tracing&) { clientClock = clock, forgetBusyStreams(); });
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    return change([&](Tracing& t) { t.request = request, t.complete = complete; });
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* out) {
    return change([&](Tracing& t) { *out = std::exchange(t.dropped, 0); });
}
CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t id) {
    externalIds(kind).push_back(id);
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t* id) {
    if (externalIds(kind).empty())
        return CUPTI_ERROR_QUEUE_EMPTY;
    if (id)
        *id = externalIds(kind).back();
    externalIds(kind).pop_back();
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityFlushAll(uint32_t) {
    std::vector<Buffer> due;
    change([&](Tracing& t) {
        for (const auto& [record, note] : std::exchange(t.unnamed, {}))
            record->name = nameWithOp(record->name, *note);
        due.swap(t.buffers);
    });
    for (const Buffer& buffer : due)
        tracing().complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
    return CUPTI_SUCCESS;
}

} // extern "C"
