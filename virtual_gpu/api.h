/// What the virtual GPU's driver offers to the parts that compute values: the library in values/, and
/// Python's interpreter of Triton kernels. The driver has a C++ library of its own inside it, so only plain
/// types cross.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fusescope::virtual_gpu {

/// An op whose CUDA kernel is running on this thread.
struct OpenOp {
    /// It has launched a kernel that computed nothing, so what it reads from now on is stale.
    bool isBehind = false;
    bool hasRead = false;    ///< It has copied to the host while it was behind.
    bool usedTf32 = false;   ///< It let cuBLAS round its factors.
    std::int32_t answer = 0; ///< What such a copy starts with. The rest is zeros.
};

/// Work that gives memory its values: at once, or at each replay of the CUDA graph that captured it.
struct Effect {
    void (*run)(void* data) = nullptr;
    void (*release)(void* data) = nullptr;
    void* data = nullptr;
};

struct KernelLaunch {
    const char* name = nullptr;
    unsigned grid[3] = {};
    unsigned threads = 0;
    unsigned sharedBytes = 0;
};

} // namespace fusescope::virtual_gpu

extern "C" {

/// Device addresses fault when the host touches them. This gives the address of their contents.
void* fusescope_gpu_contents(const void* address);

/// This thread's innermost op, which the caller sets.
fusescope::virtual_gpu::OpenOp** fusescope_gpu_open_op();

/// While this is on, each kernel's record has its op in its name: see core/run/library_call.h.
void fusescope_gpu_name_ops(bool isOn);
/// These two go around an op. The second calls `describe` only if a kernel of the op's needs its text.
void fusescope_gpu_enter_op();
void fusescope_gpu_leave_op(const char* (*describe)(void* data), void* data);

bool fusescope_gpu_has_tf32();
bool fusescope_gpu_is_capturing(void* stream);
void fusescope_gpu_enqueue(void* stream, const fusescope::virtual_gpu::Effect* effect);
/// Both only put a launch on the timeline. The caller enqueues its effect.
bool fusescope_gpu_launch(void* stream, const fusescope::virtual_gpu::KernelLaunch* launch);
void fusescope_gpu_call_library(void* stream, const char* name);

/// As when an assertion fails in a kernel: the next wait for the device fails, and every call after it.
void fusescope_gpu_fail(const char* why);

/// Whether a tensor of this size is left without values.
bool fusescope_gpu_is_hollow(std::size_t bytes);
bool fusescope_gpu_computes_all();
void fusescope_gpu_compute_all(bool isOn);
bool fusescope_gpu_is_unknown(const void* address, std::size_t bytes);
void fusescope_gpu_set_unknown(const void* address, std::size_t bytes, bool isUnknown);
/// The listener is called on the thread that reads a value which was not computed.
void fusescope_gpu_on_unknown_read(void (*listener)());
void fusescope_gpu_read_unknown();

/// Loads the library that computes ATen's values, building it first if need be. The first allocation does so
/// too. Returns its handle, or null in a process without LibTorch.
void* fusescope_gpu_load_values();
}
