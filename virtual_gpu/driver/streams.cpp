#include "virtual_gpu/driver/streams.h"

#include "virtual_gpu/driver/cupti.h"
#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/memory.h"
#include "virtual_gpu/driver/process.h"

#include <atomic>
#include <cstring>
#include <deque>
#include <thread>
#include <utility>

namespace fusescope::virtual_gpu {
namespace {

thread_local OpenOp* openOp = nullptr;
thread_local cudaError_t lastError = cudaSuccess;

/// A kernel's failure is pending until the host waits, and from then on sticks.
std::atomic<cudaError_t> pendingError = cudaSuccess;
std::atomic<cudaError_t> stickyError = cudaSuccess;
std::atomic<const char*> failureText = nullptr;

std::deque<Stream>& streams() {
    static auto& all = *[] {
        auto* defaults = new std::deque<Stream>;
        for (int device = 0; device < hardware().devices; ++device)
            defaults->push_back({device, 7U + device});
        return defaults;
    }();
    return all;
}

bool isBehind() {
    return openOp != nullptr && openOp->isBehind;
}

void fail(cudaError_t error, const std::string& why) {
    const std::lock_guard lock(driverLock());
    if (pendingError == cudaSuccess) {
        failureText = interned(why);
        pendingError = error;
    }
}

cudaError_t refuseWithoutValues(const char* kernel) {
    constexpr std::size_t longestName = 200;
    fail(cudaErrorNotSupported, "Preview cannot compute the values of the kernel " +
                                    demangled(kernel).substr(0, longestName) +
                                    ", which no op with a CPU form launched. Run with --no-values");
    return stickyError = pendingError.load();
}

void transfer(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction) {
    const bool isHollow = fusescope_gpu_is_hollow(bytes);
    const bool isUnknown =
        isHollow || (direction != cudaMemcpyHostToDevice && fusescope_gpu_is_unknown(from, bytes));
    if (!isHollow)
        std::memmove(contentsOf(to), contentsOf(from), bytes);
    if (direction != cudaMemcpyDeviceToHost)
        return fusescope_gpu_set_unknown(to, bytes, isUnknown);
    if (isHollow)
        std::memset(to, 0, bytes);
    if (isUnknown)
        fusescope_gpu_read_unknown();
}

} // namespace

int& currentDevice() {
    thread_local int device = 0;
    return device;
}

bool& hasContext(int device) {
    static std::array<bool, mostDevices> contexts{};
    return contexts[device];
}

Stream* newStream(int priority) {
    const std::lock_guard lock(driverLock());
    return &streams().emplace_back(Stream{currentDevice(), 11U + unsigned(streams().size()), priority});
}

Stream& streamOf(cudaStream_t handle) {
    const std::lock_guard lock(driverLock());
    const bool isDefault = handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread;
    return isDefault ? streams()[currentDevice()] : *reinterpret_cast<Stream*>(handle);
}

void endCapture(const Graph* graph) {
    const std::lock_guard lock(driverLock());
    for (Stream& stream : streams())
        if (stream.capture == graph)
            stream.capture = nullptr;
}

void forgetBusyStreams() {
    for (Stream& stream : streams())
        stream.busyUntil = 0;
}

void submit(cudaStream_t handle, Work work, unsigned graph) {
    {
        const std::lock_guard lock(driverLock());
        Stream& stream = streamOf(handle);
        hasContext(stream.device) = true;
        if (work.kind == Work::Kernel && graph == 0)
            work.note = noteOfLaunch(stream.capture != nullptr);
        if (stream.capture != nullptr)
            return stream.capture->work.push_back(std::move(work));
        if (work.kind != Work::Values) {
            const std::uint64_t length = hardware().workNs;
            const std::uint64_t start = std::max(stream.busyUntil, now() + 2 * length) + length / 10 + 1;
            stream.busyUntil = start + length;
            report(work, stream, start, graph);
        }
    }
    if (work.effect)
        work.effect();
}

cudaError_t launch(cudaStream_t stream, Work kernel) {
    const auto [x, y, z] = kernel.grid;
    const unsigned threads = kernel.block.x * kernel.block.y * kernel.block.z;
    if (x == 0 || y == 0 || z == 0 || y > 65535 || z > 65535 || threads == 0 || threads > 1024)
        return cudaErrorInvalidConfiguration;
    // torch.cuda._sleep launches the one kernel of PyTorch's that is no op's, and it writes nothing.
    if (!kernel.effect && openOp == nullptr && fusescope_gpu_computes_all() &&
        std::strstr(kernel.name, "spin_kernel") == nullptr)
        return refuseWithoutValues(kernel.name);
    if (!kernel.effect && openOp != nullptr)
        openOp->isBehind = true;
    submit(stream, std::move(kernel));
    return cudaSuccess;
}

void callLibrary(cudaStream_t stream, const char* function, bool mayUseTensorCores) {
    const ApiCall call("cudaLaunchKernelExC");
    if (openOp != nullptr)
        openOp->isBehind = true;
    else if (fusescope_gpu_computes_all())
        refuseWithoutValues(function);
    // The empty grid says that its shape is unknown. Kineto would print an error for an empty block.
    submit(stream, {.name = hardware().nameOfLibraryCall(function, mayUseTensorCores), .block = {1, 1, 1}});
}

cudaError_t copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction,
                 cudaStream_t stream) {
    if (direction == cudaMemcpyDefault)
        direction = deviceOf(from) < 0 ? cudaMemcpyHostToDevice
                    : deviceOf(to) < 0 ? cudaMemcpyDeviceToHost
                                       : cudaMemcpyDeviceToDevice;
    Work work{.kind = Work::Copy, .bytes = bytes, .from = from, .to = to, .direction = direction};
    if (!isBehind()) {
        work.effect = [=] { transfer(to, from, bytes, direction); };
    } else if (direction == cudaMemcpyDeviceToHost) {
        openOp->hasRead = true;
        std::memset(to, 0, bytes);
        std::memcpy(to, &openOp->answer, std::min(bytes, sizeof openOp->answer));
    }
    submit(stream, std::move(work));
    return cudaSuccess;
}

cudaError_t fill(void* to, int value, std::size_t bytes, cudaStream_t stream) {
    Work work{.kind = Work::Memset, .bytes = bytes, .to = to};
    if (!isBehind())
        work.effect = [=] {
            const bool isHollow = fusescope_gpu_is_hollow(bytes);
            if (!isHollow)
                std::memset(contentsOf(to), value, bytes);
            fusescope_gpu_set_unknown(to, bytes, isHollow);
        };
    submit(stream, std::move(work));
    return cudaSuccess;
}

cudaError_t waitFor(const Stream* only) {
    std::unique_lock lock(driverLock());
    std::uint64_t until = 0;
    for (Stream& stream : streams()) {
        if (only != nullptr ? &stream != only : stream.device != currentDevice())
            continue;
        if (stream.capture != nullptr) {
            stream.capture->isInvalid = true;
            return noted(cudaErrorStreamCaptureUnsupported);
        }
        until = std::max(until, stream.busyUntil);
    }
    lock.unlock();
    while (now() < until)
        std::this_thread::yield();
    return noted(stickyError = pendingError.load());
}

cudaError_t noted(cudaError_t status) {
    return status == cudaSuccess ? status : lastError = status;
}

} // namespace fusescope::virtual_gpu

using namespace fusescope::virtual_gpu;

cudaError_t cudaGetLastError() {
    return stickyError != cudaSuccess ? stickyError.load() : std::exchange(lastError, cudaSuccess);
}

cudaError_t cudaPeekAtLastError() {
    return stickyError != cudaSuccess ? stickyError.load() : lastError;
}

const char* cudaGetErrorString(cudaError_t error) {
    return error != cudaSuccess && error == stickyError ? failureText.load()
                                                        : REAL("libcudart", cudaGetErrorString)(error);
}

OpenOp** fusescope_gpu_open_op() {
    return &openOp;
}

bool fusescope_gpu_is_capturing(void* stream) {
    return streamOf(static_cast<cudaStream_t>(stream)).capture != nullptr;
}

void fusescope_gpu_enqueue(void* stream, const Effect* effect) {
    const std::shared_ptr<void> data(effect->data, effect->release);
    submit(static_cast<cudaStream_t>(stream),
           {.kind = Work::Values, .effect = [data, run = effect->run] { run(data.get()); }});
}

bool fusescope_gpu_launch(void* stream, const KernelLaunch* kernel) {
    const ApiCall call("cuLaunchKernel");
    return launch(static_cast<cudaStream_t>(stream),
                  {.name = interned(kernel->name),
                   .grid = {kernel->grid[0], kernel->grid[1], kernel->grid[2]},
                   .block = kernel->threads,
                   .bytes = kernel->sharedBytes,
                   .effect = [] {}}) == cudaSuccess;
}

void fusescope_gpu_call_library(void* stream, const char* name) {
    OpenOp caller;
    OpenOp* const outer = std::exchange(openOp, &caller);
    callLibrary(static_cast<cudaStream_t>(stream), name);
    openOp = outer;
}

void fusescope_gpu_fail(const char* why) {
    fail(cudaErrorAssert, std::string("device-side assert triggered: ") + why);
}
