// The device: its properties, its memory, its contexts, and the streams that run work at once.

#include "tests/standin/standin.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <thread>

namespace standin {
namespace {

const std::size_t bytesPerDevice = static_cast<std::size_t>(setting("STANDIN_MEBIBYTES", 4096)) << 20;
constexpr std::size_t granule = std::size_t{2} << 20;
constexpr int mostDevices = 2;

struct State {
    State() {
        const auto reserve = [](int access) {
            return static_cast<char*>(mmap(nullptr, mostDevices * bytesPerDevice, access,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        };
        addresses = reserve(PROT_NONE);
        contents = reserve(PROT_READ | PROT_WRITE);
        for (int device = 0; device < mostDevices; ++device)
            streams.push_back({device, 7u + device});
    }
    char *addresses, *contents;
    std::map<char*, std::size_t> blocks[mostDevices];
    std::map<const char*, std::size_t> pinned;
    std::deque<Stream> streams;
    bool contexts[mostDevices] = {};
    cudaError_t pending = cudaSuccess, sticky = cudaSuccess;
};

State& state() {
    static State& instance = *new State; // LibTorch calls in from its static destructors.
    return instance;
}

thread_local Stream* lastLaunchedOn = nullptr;

} // namespace

std::recursive_mutex& bigLock() {
    static auto& mutex = *new std::recursive_mutex;
    return mutex;
}

int setting(const char* variable, int otherwise) {
    const char* text = std::getenv(variable);
    return text ? std::stoi(text) : otherwise;
}

int deviceCount() {
    static const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    static const int count = visible && !*visible ? 0 : std::min(setting("STANDIN_DEVICES", 1), mostDevices);
    return count;
}

int& currentDevice() {
    thread_local int device = 0;
    return device;
}

bool& hasContext(int device) {
    return state().contexts[device];
}

bool mayHaveContext() {
    static const bool isAllowed = [] {
        const char* lock = std::getenv("STANDIN_EXCLUSIVE");
        return !lock || flock(open(lock, O_CREAT | O_RDWR | O_CLOEXEC, 0600), LOCK_EX | LOCK_NB) == 0;
    }();
    return isAllowed;
}

const cudaDeviceProp& properties() {
    static const cudaDeviceProp described = [] {
        cudaDeviceProp p{};
        // Every report names the device that its times come from, so the name carries the warning.
        std::snprintf(p.name, sizeof p.name, "CUDA stand-in (no GPU: times are made up)");
        p.major = setting("STANDIN_SM", 90) / 10;
        p.minor = setting("STANDIN_SM", 90) % 10;
        p.totalGlobalMem = bytesPerDevice;
        p.multiProcessorCount = 132;
        p.warpSize = 32;
        p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
        p.maxThreadsDim[2] = 64;
        p.maxGridSize[0] = INT32_MAX;
        p.maxGridSize[1] = p.maxGridSize[2] = 65535;
        p.maxThreadsPerMultiProcessor = 2048;
        p.maxBlocksPerMultiProcessor = 32;
        p.regsPerBlock = p.regsPerMultiprocessor = 65536;
        p.sharedMemPerBlock = 48 << 10;
        p.sharedMemPerBlockOptin = 227 << 10;
        p.sharedMemPerMultiprocessor = 228 << 10;
        p.l2CacheSize = 50 << 20;
        p.memoryBusWidth = 5120;
        p.unifiedAddressing = p.concurrentKernels = p.cooperativeLaunch = 1;
        return p;
    }();
    return described;
}

/// The runtime's and the driver's attributes have the same numbers.
int attribute(int which) {
    const cudaDeviceProp& p = properties();
    switch (which) {
    case cudaDevAttrComputeCapabilityMajor:
        return p.major;
    case cudaDevAttrComputeCapabilityMinor:
        return p.minor;
    case cudaDevAttrMultiProcessorCount:
        return p.multiProcessorCount;
    case cudaDevAttrWarpSize:
        return p.warpSize;
    case cudaDevAttrMaxThreadsPerBlock:
        return p.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
        return p.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxGridDimX:
        return p.maxGridSize[0];
    case cudaDevAttrMaxRegistersPerBlock:
        return p.regsPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlock:
        return p.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
        return p.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
        return p.sharedMemPerMultiprocessor;
    case cudaDevAttrGlobalMemoryBusWidth:
        return p.memoryBusWidth;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
        return 2'000'000;
    default:
        return 0;
    }
}

void* allocate(std::size_t bytes) {
    const std::lock_guard lock(bigLock());
    auto& blocks = state().blocks[currentDevice()];
    char* const base = state().addresses + currentDevice() * bytesPerDevice;
    bytes = (bytes / granule + 1) * granule;
    char* gap = base;
    for (const auto& [start, size] : blocks) {
        if (gap + bytes <= start)
            break;
        gap = start + size;
    }
    if (bytes > bytesPerDevice - (gap - base))
        return nullptr;
    hasContext(currentDevice()) = true;
    blocks[gap] = bytes;
    return gap;
}

void release(void* address) {
    const std::lock_guard lock(bigLock());
    if (const int device = deviceOf(address); device >= 0)
        if (const auto block = state().blocks[device].extract(static_cast<char*>(address)))
            madvise(onHost(address), block.mapped(), MADV_DONTNEED);
}

std::size_t freeBytes() {
    const std::lock_guard lock(bigLock());
    std::size_t bytes = bytesPerDevice;
    for (const auto& block : state().blocks[currentDevice()])
        bytes -= block.second;
    return bytes;
}

int deviceOf(const void* address) {
    const std::size_t offset = static_cast<const char*>(address) - state().addresses;
    return offset < mostDevices * bytesPerDevice ? offset / bytesPerDevice : -1;
}

void* onHost(const void* address) {
    char* const bytes = static_cast<char*>(const_cast<void*>(address));
    return deviceOf(address) < 0 ? bytes : state().contents + (bytes - state().addresses);
}

void pin(const void* address, std::size_t bytes) {
    const std::lock_guard lock(bigLock());
    if (bytes)
        state().pinned[static_cast<const char*>(address)] = bytes;
    else
        state().pinned.erase(static_cast<const char*>(address));
}

bool isPinned(const void* address) {
    const std::lock_guard lock(bigLock());
    auto after = state().pinned.upper_bound(static_cast<const char*>(address));
    return after != state().pinned.begin() && (--after, address < after->first + after->second);
}

Stream* newStream(int priority) {
    const std::lock_guard lock(bigLock());
    auto& streams = state().streams;
    return &streams.emplace_back(Stream{currentDevice(), 11u + unsigned(streams.size()), priority});
}

Stream& streamOf(cudaStream_t handle) {
    const std::lock_guard lock(bigLock());
    const bool isDefault = !handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread;
    return isDefault ? state().streams[currentDevice()] : *reinterpret_cast<Stream*>(handle);
}

void submit(cudaStream_t handle, Work work, unsigned graph) {
    Stream& stream = streamOf(handle);
    {
        const std::lock_guard lock(bigLock());
        hasContext(stream.device) = true;
        if (stream.capture) {
            stream.capture->work.push_back(std::move(work));
            return;
        }
        if (work.kind != Work::Kernel || work.name) {
            const std::uint64_t start = std::max(stream.busyUntil, now() + 2000) + 100;
            stream.busyUntil = start + 1000;
            report(work, stream, start, graph);
        }
    }
    if (work.effect)
        work.effect();
}

cudaError_t launch(const char* name, dim3 grid, dim3 block, std::size_t shared, cudaStream_t handle,
                   std::function<void()> effect) {
    static const bool logs = setting("STANDIN_LOG", 0);
    if (logs)
        std::fprintf(stderr, "launch %s <<<(%u,%u,%u),(%u,%u,%u)>>>\n", name, grid.x, grid.y, grid.z, block.x,
                     block.y, block.z);
    const unsigned threads = block.x * block.y * block.z;
    if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535 || !threads || threads > 1024)
        return cudaErrorInvalidConfiguration;
    uncomputedLaunches() += !effect;
    lastLaunchedOn = &streamOf(handle);
    submit(handle,
           {.name = name, .grid = grid, .block = block, .bytes = shared, .effect = std::move(effect)});
    return cudaSuccess;
}

void libraryLaunch(const char* name, cudaStream_t handle) {
    const Call call("cudaLaunchKernelExC");
    launch(name, 132, 128, 0, handle);
}

void afterLastLaunch(std::function<void()> effect) {
    submit(reinterpret_cast<cudaStream_t>(lastLaunchedOn), {.effect = std::move(effect)});
}

cudaError_t wait(Stream* only) {
    std::unique_lock lock(bigLock());
    std::uint64_t until = 0;
    for (Stream& stream : state().streams) {
        if (only ? &stream != only : stream.device != currentDevice())
            continue;
        if (stream.capture) {
            stream.capture->invalid = true;
            return cudaErrorStreamCaptureUnsupported;
        }
        until = std::max(until, stream.busyUntil);
    }
    lock.unlock();
    while (now() < until)
        std::this_thread::yield();
    return state().sticky = state().pending;
}

void forgetBusyStreams() {
    for (Stream& stream : state().streams)
        stream.busyUntil = 0;
}

bool computesValues() {
    const char* library = std::getenv("STANDIN_VALUES");
    return library && *library;
}

std::uint64_t& uncomputedLaunches() {
    thread_local std::uint64_t count = 0;
    return count;
}

std::optional<char>& forcedRead() {
    thread_local std::optional<char> byte;
    return byte;
}

void failAssertion() {
    state().pending = cudaErrorAssert;
}

cudaError_t stickyError() {
    return state().sticky;
}

} // namespace standin
