#pragma once

#include "virtual_gpu/values/formulas.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace fusescope::virtual_gpu {

/// How one op's values are had on the CPU: by a formula, or by its own CPU kernel.
class CpuForm {
public:
    CpuForm(const c10::OperatorHandle& op, bool isNested);

    explicit operator bool() const { return static_cast<bool>(formula_); }
    /// CUDA has kernels for dtypes, and for mixtures of them, that the CPU lacks. Those are computed wider.
    Values operator()(const OpCall& call, bool usesTf32) const;

private:
    Values widened(const OpCall& call) const;

    Formula formula_;
    bool multiplies_;
};

bool isWritten(const c10::Argument& argument);

} // namespace fusescope::virtual_gpu
