#pragma once

#include <ATen/record_function.h>

namespace fusescope::optimizer {

/// Of two types, the one whose rounding is coarser. Types that do not round come last.
c10::ScalarType coarser(c10::ScalarType first, c10::ScalarType second);

/// Notes the coarsest precision that any op computes in, on this thread and on those that work for it. One
/// exists at a time.
class PrecisionWatch {
public:
    /// `hasTf32`: the GPU can round float32 factors to TF32, where PyTorch allows that.
    explicit PrecisionWatch(bool hasTf32);
    ~PrecisionWatch();
    PrecisionWatch(const PrecisionWatch&) = delete;
    PrecisionWatch& operator=(const PrecisionWatch&) = delete;

    /// TF32 counts as float16, whose significand it has.
    c10::ScalarType coarsest() const;

private:
    at::CallbackHandle callback_;
};

} // namespace fusescope::optimizer
