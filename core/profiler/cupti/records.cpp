#include "core/profiler/cupti/records.h"

#include "core/support/text.h"

// Later record versions only append fields, so the oldest that CUDA 12 writes is read everywhere.
namespace fusescope::profiler {

using namespace run;

namespace {

std::string_view memoryName(unsigned kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
        return "Pageable";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
        return "Pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
        return "Device";
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
        return "Array";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
        return "Managed";
    default:
        return "Unknown";
    }
}

std::string_view directionName(unsigned kind) {
    static_assert(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD == 1 && CUPTI_ACTIVITY_MEMCPY_KIND_PTOP == 10);
    constexpr std::array names{"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                               "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
    return names[kind < names.size() ? kind : 0];
}

template <class Activity>
WorkRecord commonFields(const Activity& activity, EventKind kind) {
    WorkRecord work;
    work.kind = kind;
    work.start = static_cast<std::int64_t>(activity.start);
    work.end = static_cast<std::int64_t>(activity.end);
    work.correlation = activity.correlationId;
    work.device = activity.deviceId;
    work.stream = activity.streamId;
    work.launch.inGraph = activity.graphId != 0;
    return work;
}

WorkRecord readKernel(const CUpti_ActivityKernel9& kernel) {
    WorkRecord work = commonFields(kernel, EventKind::Kernel);
    work.name = kernel.name ? kernel.name : "(unnamed kernel)";
    work.launch.grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
    work.launch.block = {kernel.blockX, kernel.blockY, kernel.blockZ};
    work.launch.registers = kernel.registersPerThread;
    work.launch.sharedBytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory;
    return work;
}

/// Copies and memsets are named as torch.profiler names them, so that the two can be compared.
template <class Copy>
WorkRecord readCopy(const Copy& copy) {
    WorkRecord work = commonFields(copy, EventKind::Memcpy);
    work.name = concat("Memcpy ", directionName(copy.copyKind), " (", memoryName(copy.srcKind), " -> ",
                       memoryName(copy.dstKind), ")");
    work.launch.bytes = static_cast<std::int64_t>(copy.bytes);
    if constexpr (requires { copy.runtimeCorrelationId; })
        work.runtimeCorrelation = copy.runtimeCorrelationId;
    return work;
}

WorkRecord readMemset(const CUpti_ActivityMemset4& memset) {
    WorkRecord work = commonFields(memset, EventKind::Memset);
    work.name = concat("Memset (", memoryName(memset.memoryKind), ")");
    work.launch.bytes = static_cast<std::int64_t>(memset.bytes);
    return work;
}

ApiRecord readApiCall(const CUpti_ActivityAPI& call) {
    return {static_cast<std::int64_t>(call.start),
            static_cast<std::int64_t>(call.end),
            call.correlationId,
            call.processId,
            call.threadId,
            call.kind == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API
                                                    : CUPTI_CB_DOMAIN_RUNTIME_API,
            call.cbid};
}

template <class Activity>
const Activity& as(const CUpti_Activity& activity) {
    return reinterpret_cast<const Activity&>(activity);
}

void read(const CUpti_Activity& activity, Records& records) {
    const auto keep = [&](auto& list, auto record) {
        if (record.start > 0 && record.end >= record.start)
            list.push_back(std::move(record));
        else
            ++records.untimed;
    };
    switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return keep(records.work, readKernel(as<CUpti_ActivityKernel9>(activity)));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return keep(records.work, readCopy(as<CUpti_ActivityMemcpy5>(activity)));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return keep(records.work, readCopy(as<CUpti_ActivityMemcpyPtoP4>(activity)));
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return keep(records.work, readMemset(as<CUpti_ActivityMemset4>(activity)));
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return keep(records.apiCalls, readApiCall(as<CUpti_ActivityAPI>(activity)));
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        if (const auto& link = as<CUpti_ActivityExternalCorrelation>(activity);
            link.externalKind == tokenKind)
            records.tokens[std::uint32_t{link.correlationId}] = link.externalId;
        return;
    default:
        return;
    }
}

} // namespace

void Records::absorb(Records other) {
    apiCalls.insert(apiCalls.end(), other.apiCalls.begin(), other.apiCalls.end());
    work.insert(work.end(), std::move_iterator(other.work.begin()), std::move_iterator(other.work.end()));
    tokens.merge(other.tokens);
    dropped += other.dropped;
    untimed += other.untimed;
    cutBuffers += other.cutBuffers;
}

Records readRecords(const CuptiApi& api, std::uint8_t* buffer, std::size_t validBytes) {
    Records records;
    if (!buffer || validBytes == 0)
        return records;
    CUpti_Activity* activity = nullptr;
    CUptiResult result = CUPTI_SUCCESS;
    while ((result = api.nextRecord(buffer, validBytes, &activity)) == CUPTI_SUCCESS)
        read(*activity, records);
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        ++records.cutBuffers;
    return records;
}

} // namespace fusescope::profiler
