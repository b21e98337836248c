#include "virtual_gpu/driver/properties.h"

#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/memory.h"
#include "virtual_gpu/driver/process.h"
#include "virtual_gpu/driver/streams.h"

#include <climits>
#include <cstring>

namespace fusescope::virtual_gpu {
namespace {

/// Where `cudaDeviceProp` holds an attribute. CUDA 13 dropped some fields, and one driver serves both.
struct Field {
    int attribute;
    std::size_t inCuda12, inCuda13;
};

constexpr std::array<Field, 27> fields{{
    {cudaDevAttrMaxSharedMemoryPerBlock, 296, 296},
    {cudaDevAttrMaxRegistersPerBlock, 304, 304},
    {cudaDevAttrWarpSize, 308, 308},
    {cudaDevAttrMaxThreadsPerBlock, 320, 320},
    {cudaDevAttrMaxBlockDimX, 324, 324},
    {cudaDevAttrMaxBlockDimY, 328, 328},
    {cudaDevAttrMaxBlockDimZ, 332, 332},
    {cudaDevAttrMaxGridDimX, 336, 336},
    {cudaDevAttrMaxGridDimY, 340, 340},
    {cudaDevAttrMaxGridDimZ, 344, 344},
    {cudaDevAttrClockRate, 348, 0},
    {cudaDevAttrComputeCapabilityMajor, 360, 360},
    {cudaDevAttrComputeCapabilityMinor, 364, 364},
    {cudaDevAttrMultiProcessorCount, 388, 384},
    {cudaDevAttrConcurrentKernels, 576, 560},
    {cudaDevAttrPciBusId, 584, 568},
    {cudaDevAttrUnifiedAddressing, 604, 588},
    {cudaDevAttrMemoryClockRate, 608, 0},
    {cudaDevAttrGlobalMemoryBusWidth, 612, 592},
    {cudaDevAttrL2CacheSize, 616, 596},
    {cudaDevAttrMaxThreadsPerMultiProcessor, 624, 604},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 640, 624},
    {cudaDevAttrMaxRegistersPerMultiprocessor, 648, 632},
    {cudaDevAttrCooperativeLaunch, 688, 668},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, 696, 672},
    {cudaDevAttrMaxBlocksPerMultiprocessor, 712, 688},
    {cudaDevAttrReservedSharedMemoryPerBlock, 720, 696},
}};

int describe(char* properties, int device, bool isCuda13) {
    if (device < 0 || device >= hardware().devices)
        return noted(cudaErrorInvalidDevice);
    std::memset(properties, 0, isCuda13 ? 1008 : 1032);
    hardware().name.copy(properties, sizeof(cudaDeviceProp::name) - 1);
    properties[offsetof(cudaDeviceProp, uuid)] = static_cast<char>(device + 1);
    const std::size_t bytes = capacityBytes();
    std::memcpy(properties + offsetof(cudaDeviceProp, totalGlobalMem), &bytes, sizeof bytes);
    for (const Field& field : fields) {
        const int value = attribute(field.attribute, device); // A wider field's high bytes stay 0.
        if (const std::size_t offset = isCuda13 ? field.inCuda13 : field.inCuda12)
            std::memcpy(properties + offset, &value, sizeof value);
    }
    return cudaSuccess;
}

} // namespace

int attribute(int which, int device) {
    const run::GpuModel& model = hardware().model;
    const int reservedShared = model.capability >= 80 ? 1024 : 0;
    switch (which) {
    case cudaDevAttrComputeCapabilityMajor:
        return model.capability / 10;
    case cudaDevAttrComputeCapabilityMinor:
        return model.capability % 10;
    case cudaDevAttrMultiProcessorCount:
        return model.multiprocessors;
    case cudaDevAttrWarpSize:
        return 32;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
        return 1024;
    case cudaDevAttrMaxBlockDimZ:
        return 64;
    case cudaDevAttrMaxGridDimX:
        return INT_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ:
        return 65535;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
        return model.threads;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
        return model.blocks;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
        return 65536;
    case cudaDevAttrMaxSharedMemoryPerBlock:
        return 48 << 10;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
        return (model.sharedKibibytes << 10) - reservedShared;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
        return model.sharedKibibytes << 10;
    case cudaDevAttrReservedSharedMemoryPerBlock:
        return reservedShared;
    case cudaDevAttrL2CacheSize:
        return model.l2Mebibytes << 20;
    case cudaDevAttrGlobalMemoryBusWidth:
        return model.busBits;
    case cudaDevAttrClockRate:
        return model.clockMegahertz * 1000;
    case cudaDevAttrMemoryClockRate:
        return model.memoryMegahertz * 1000;
    case cudaDevAttrPciBusId:
        return device + 1;
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrCooperativeLaunch:
        return 1;
    default:
        return 0;
    }
}

int blocksOnMultiprocessor(int threads, std::size_t sharedBytes) {
    const run::GpuModel& model = hardware().model;
    const auto byShared = static_cast<int>((model.sharedKibibytes << 10) / (sharedBytes + 1024));
    return std::max(1, std::min({model.blocks, model.threads / std::max(threads, 1), byShared}));
}

ENTRY(cudaGetDeviceProperties_v2, char* properties, int device) {
    return describe(properties, device, false);
}
ENTRY(cudaGetDeviceProperties, char* properties, int device) {
    return describe(properties, device, true);
}

} // namespace fusescope::virtual_gpu

bool fusescope_gpu_has_tf32() {
    return fusescope::virtual_gpu::hardware().model.capability >= 80;
}
