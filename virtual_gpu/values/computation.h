#pragma once

#include "virtual_gpu/values/aliases.h"

namespace fusescope::virtual_gpu {

/// What gives one launch its values: an op's, a Triton kernel's or a collective's. Without values it also
/// decides whether that is done, and which memory is unknown afterwards.
class Computation {
public:
    /// Both take the GPU's tensors, and must be called while Unobserved.
    void reads(const c10::IValue& value);
    void writes(const c10::IValue& value);

    /// It may throw, which fails the device as an assertion in a kernel does. Null if there is no way to
    /// compute the values.
    std::function<void()> compute;
    /// What a result that is not computed holds. A sum of 1 can be divided by, and an index of 0 is in range.
    bool unknownTruth = false;
    /// Its results rest on something besides what it reads that is not known, such as another rank.
    bool isGuess = false;

    bool touchesLargeTensor() const;
    /// Returns whether the results are true.
    bool run() const;
    void enqueue(void* stream) &&;

private:
    struct Memory {
        const void* address;
        std::size_t extent; ///< From its first byte to its last.
        at::Tensor alias;
    };

    static void add(const c10::IValue& value, std::vector<Memory>& to);
    void fillHarmlessly() const;

    std::vector<Memory> reads_;
    std::vector<Memory> writes_;
};

} // namespace fusescope::virtual_gpu
