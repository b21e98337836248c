#pragma once

#include "core/run/run.h"

#include <ATen/core/ivalue.h>

#include <functional>

namespace fusescope::optimizer {

/// A leaf of a result. Numbers become tensors; for anything else only `text` is set.
struct Leaf {
    std::string name; ///< `output["score"][0]`
    at::Tensor tensor;
    std::string text;
    /// The magnitude of the values around it. A sum of them that cancels keeps their rounding error.
    double leastScale = 0;
    bool isGradient = false;
    /// The coarsest type on the way to it, whose rounding it keeps whatever its own dtype.
    c10::ScalarType computedIn = at::kLong;
};

using Leaves = std::vector<Leaf>;

/// Walks lists, tuples, dictionaries and objects in order, and copies the tensors to the host.
void flatten(const c10::IValue& value, const std::string& name, Leaves& leaves);

/// A gradient that is zero in theory, as a bias's before a normalization is, holds nothing but the rounding
/// error of the others. This lets each be judged on a share of their scale, or on its own.
void shareScale(Leaves& gradients);

struct Difference {
    std::string name;
    std::string
        words; ///< Empty if it is only that rounding drowns the reference, so that nothing can be said.
    std::int64_t differing = 0;
    std::int64_t elements = 0;

    /// That mismatch, with what this says of it.
    run::Mismatch describe(run::Mismatch mismatch) const {
        mismatch.value = name;
        mismatch.difference = words;
        mismatch.differing = differing;
        mismatch.elements = elements;
        return mismatch;
    }
};

enum class Reference {
    Unoptimized,
    Called,   ///< From calling the model, where the other result is a CUDA graph's.
    Expected, ///< From a file, where dtypes need not be the model's.
};

/// The first pair of leaves that differ by more than rounding explains. NaN equals NaN. `exact` gives the
/// reference in float64, or nothing, and only with it can the result be one without words.
std::optional<Difference> firstDifference(const Leaves& actual, const Leaves& reference, Reference kind,
                                          const std::function<const Leaves&()>& exact = {});

/// Infinite where only one side is finite, and negative where the two do not have the same form.
double largestDifference(const Leaves& actual, const Leaves& reference);

} // namespace fusescope::optimizer
