#pragma once

#include <vector_types.h>

#include <cstdint>
#include <functional>
#include <string>

namespace fusescope::virtual_gpu {

/// The source that PyTorch gave NVRTC for this binary. Empty for real machine code.
std::string sourceIn(const void* image);

/// A kernel of TorchScript's fuser, whose source really runs: it is compiled as C++, inside loops over its
/// grid and its block.
class NncKernel {
public:
    NncKernel(const std::string& name, const std::string& source);

    /// What computes one launch's values. Null for another's kernel, and for one that did not compile.
    std::function<void()> bound(dim3 grid, dim3 block, void** arguments) const;

private:
    /// Copies each argument into a word, flags the pointers, and returns how many there are.
    int (*pack_)(void** arguments, std::uint64_t* words, bool* isPointer) = nullptr;
    void (*run_)(const std::uint64_t* words, uint3 grid, uint3 block) = nullptr;
};

} // namespace fusescope::virtual_gpu
