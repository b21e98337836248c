#include "core/profiler/cupti/subscription.h"

#include "core/profiler/clock.h"
#include "core/profiler/cupti/functions.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <fstream>
#include <memory>
#include <mutex>
#include <utility>

namespace fusescope::profiler {
namespace {

/// Small and reused: each call's first launch asks for one, and CUPTI clears it in that op's time.
struct alignas(ACTIVITY_RECORD_ALIGNMENT) Buffer {
    std::array<std::uint8_t, std::size_t{256} * 1024> bytes{};
};

/// What CUPTI's callbacks share. The mutex is never held across a call into CUPTI, which would deadlock.
struct Inbox {
    std::mutex mutex;
    CuptiApi api;
    Records records;
    std::vector<std::unique_ptr<Buffer>> spare;
    int lent = 0;
};

/// The callbacks take no argument of ours, and may still run while the process exits: never destroyed.
Inbox& inbox() {
    static Inbox& instance = *new Inbox;
    return instance;
}

/// Never declines, which crashes CUPTI before 12.9.
void CUPTIAPI lendBuffer(std::uint8_t** bytes, std::size_t* size, std::size_t* maxRecords) {
    const std::lock_guard lock(inbox().mutex);
    if (inbox().spare.empty())
        inbox().spare.push_back(std::make_unique<Buffer>());
    *bytes = inbox().spare.back().release()->bytes.data();
    *size = sizeof(Buffer);
    *maxRecords = 0;
    inbox().spare.pop_back();
    ++inbox().lent;
}

std::size_t takeDroppedCount(const CuptiApi& api, CUcontext context, std::uint32_t stream) {
    std::size_t dropped = 0;
    return api.droppedRecords(context, stream, &dropped) == CUPTI_SUCCESS ? dropped : 0;
}

void CUPTIAPI receiveBuffer(CUcontext context, std::uint32_t stream, std::uint8_t* bytes, std::size_t,
                            std::size_t validBytes) {
    std::unique_lock lock(inbox().mutex);
    const CuptiApi api = inbox().api;
    lock.unlock();
    Records records = readRecords(api, bytes, validBytes);
    records.dropped = takeDroppedCount(api, context, stream);
    lock.lock();
    inbox().records.absorb(std::move(records));
    if (bytes) {
        inbox().spare.emplace_back(reinterpret_cast<Buffer*>(bytes));
        --inbox().lent;
    }
}

std::uint64_t CUPTIAPI readClock() {
    return static_cast<std::uint64_t>(nowNs());
}

/// The launcher reads the libraries' instructions from these files.
void CUPTIAPI keepModule(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    if (domain != CUPTI_CB_DOMAIN_RESOURCE || id != CUPTI_CBID_RESOURCE_MODULE_LOADED)
        return;
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(
        static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
    std::ofstream(concat(environmentVariable("FUSESCOPE_MODULES"), '/', module.moduleId, ".cubin"),
                  std::ios::binary)
        .write(module.pCubin, static_cast<std::streamsize>(module.cubinSize));
}

std::string_view causeOf(CUptiResult result) {
    switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        return "Another profiler or debugger holds CUPTI (nsys, ncu, cuda-gdb, or Kineto under "
               "KINETO_USE_DAEMON). Capture without it";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return "This user may not profile the GPU. Ask its administrator to allow that";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
        return "CUPTI cannot trace this virtual GPU. Capture on a physical one";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
        return "CUPTI cannot trace a GPU in confidential computing mode. Capture on another";
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_UNKNOWN:
        return "CUPTI cannot reach an NVIDIA driver. Check that nvidia-smi works and shows a driver new "
               "enough for this PyTorch";
    default:
        return "CUPTI cannot trace this GPU. Capture on another";
    }
}

void require(const CuptiApi& api, CUptiResult result, std::string_view step) {
    if (result == CUPTI_SUCCESS)
        return;
    const char* name = nullptr;
    api.resultString(result, &name);
    throw UserError(concat(causeOf(result), ", or use --device preview. (", step, " gave error ",
                           static_cast<int>(result), name ? ", " : "", name ? name : "", ".)"));
}

Subscription::Delivery takeDelivery(const CuptiApi& api) {
    const std::size_t dropped = takeDroppedCount(api, nullptr, 0);
    const std::lock_guard lock(inbox().mutex);
    inbox().records.dropped += dropped;
    return {std::exchange(inbox().records, {}), inbox().lent == 0};
}

} // namespace

Subscription::Subscription(const CuptiApi& api) : api_(api) {
    require(api_, api_.subscribe(&handle_, keepModule, nullptr), "cuptiSubscribe");
    subscribed_ = true;
    try {
        start();
    } catch (...) {
        stop();
        throw;
    }
}

Subscription::~Subscription() {
    stop();
}

void Subscription::start() {
    {
        const std::lock_guard lock(inbox().mutex);
        inbox().api = api_;
        inbox().records = {};
    }
    require(api_, api_.registerBuffers(lendBuffer, receiveBuffer), "cuptiActivityRegisterCallbacks");
    require(api_, api_.setThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
    require(api_, api_.registerClock(readClock), "cuptiActivityRegisterTimestampCallback");
    for (const CUpti_ActivityKind kind :
         {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
          CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
          CUPTI_ACTIVITY_KIND_MEMSET}) {
        require(api_, api_.enable(kind), "cuptiActivityEnable");
        enabled_.push_back(kind);
    }
    silenceBookkeeping(api_);
    if (!environmentVariable("FUSESCOPE_MODULES").empty())
        api_.enableCallback(1, handle_, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
}

Subscription::Delivery Subscription::flush() {
    if (!subscribed_)
        return {{}, true};
    const bool flushed = api_.flushAll(0) == CUPTI_SUCCESS;
    Delivery delivery = takeDelivery(api_);
    delivery.whole = delivery.whole && flushed;
    return delivery;
}

// No cuptiFinalize: it acts on the whole process, and has crashed after CUDA graphs.
Subscription::Delivery Subscription::stop() {
    if (!std::exchange(subscribed_, false))
        return {{}, true};
    if (!enabled_.empty()) {
        api_.flushAll(0);
        for (const CUpti_ActivityKind kind : enabled_)
            api_.disable(kind);
        api_.flushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
    Delivery delivery = takeDelivery(api_);
    api_.unsubscribe(handle_);
    return delivery;
}

} // namespace fusescope::profiler
