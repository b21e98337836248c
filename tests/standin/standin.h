// The state that the stand-in's entry points share: memory, streams, and the work queued on them.
// docs/gpu.md says what the stand-in can prove, and what it cannot.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace standin {

/// One kernel, copy or memset.
struct Work {
    enum Kind { Kernel, Copy, Memset } kind = Kernel;
    const char* name = nullptr;
    dim3 grid, block;
    std::size_t bytes = 0; ///< Copied, set, or of dynamic shared memory.
    const void *from = nullptr, *to = nullptr;
    std::function<void()> effect; ///< Runs when the work would: at once, or at each launch of its graph.
};

struct Graph {
    unsigned id;
    bool invalid = false;
    std::vector<Work> work;
};

struct Stream {
    int device;
    unsigned id;
    int priority = 0;
    std::uint64_t busyUntil = 0;
    Graph* capture = nullptr;
};

/// One traced API call. Work submitted during it takes its correlation id.
class Call {
public:
    explicit Call(const char* function);
    ~Call();

private:
    const char* function_;
    std::uint64_t start_;
};

std::recursive_mutex& bigLock();
int setting(const char* variable, int otherwise);
int deviceCount();
int& currentDevice();
bool& hasContext(int device);
/// False in exclusive mode while another process has the device.
bool mayHaveContext();
const cudaDeviceProp& properties();
int attribute(int which);

// Device addresses fault when the host touches them. Their contents lie at onHost().
void* allocate(std::size_t bytes);
void release(void* address);
std::size_t freeBytes();
int deviceOf(const void* address); ///< -1 for host memory.
void* onHost(const void* address);
void pin(const void* address, std::size_t bytes); ///< 0 bytes unpins.
bool isPinned(const void* address);

Stream* newStream(int priority);
Stream& streamOf(cudaStream_t handle);
void submit(cudaStream_t handle, Work work, unsigned graph = 0);
cudaError_t launch(const char* name, dim3 grid, dim3 block, std::size_t shared, cudaStream_t handle,
                   std::function<void()> effect = {});
void libraryLaunch(const char* name, cudaStream_t handle);
cudaError_t wait(Stream* only); ///< Null waits for the current device.
void forgetBusyStreams();

std::uint64_t now();
void report(const Work& work, const Stream& stream, std::uint64_t start, unsigned graph);

// For computing values.
bool computesValues();
using Runner = std::function<std::function<void()>(dim3 grid, dim3 block, void** arguments)>;
Runner compileForHost(const std::string& kernel); ///< Null for all but NNC's.
std::uint64_t& uncomputedLaunches(); ///< On this thread: kernels that were submitted with no effect.
void afterLastLaunch(std::function<void()> effect);
std::optional<char>&
forcedRead();         ///< On this thread: what copies to the host give in place of an uncomputed result.
void failAssertion(); ///< As in a kernel: the next wait fails, and every call after it.
cudaError_t stickyError();

} // namespace standin

#define TRACED const standin::Call call(__func__)
