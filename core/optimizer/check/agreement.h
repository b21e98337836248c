#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

/// Whether two tensors agree, by the rule in docs/verifying.md. python/fusescope/checks/differences.py has
/// the same rule with its reasons, and tests/checks/agreement.json holds the two to each other.
namespace fusescope::optimizer {

enum class Agreement {
    Agrees,
    Drowned, ///< The reference's own rounding is so large that agreeing with it says nothing.
    Differs,
};

struct Circumstances {
    c10::ScalarType computedIn = at::kLong; ///< The coarsest type on the way, whatever the tensors' own.
    double leastScale = 0;
    bool isGradient = false;
    /// The reference in float64, or an undefined tensor. It is asked for only where the answer depends on it.
    std::function<at::Tensor()> exact;
};

struct Judgement {
    Agreement agreement = Agreement::Agrees;
    std::string words; ///< "3 of 64 elements differ, by up to 1: ..."
    std::int64_t differing = 0;
    std::int64_t elements = 0;
};

/// The two are on the host, and of one shape.
Judgement judge(const at::Tensor& actual, const at::Tensor& reference, const Circumstances& circumstances);

/// The magnitude that a tensor's rounding errors are in proportion to.
double usualScale(const at::Tensor& values);
/// What no gradient's scale is below.
double leastScaleOf(const std::vector<at::Tensor>& gradients);

/// "all zeros", "all NaN" and the like; empty if some element is finite and not zero.
std::string_view blankness(const at::Tensor& values);

at::Tensor asDoubles(const at::Tensor& tensor);

} // namespace fusescope::optimizer
