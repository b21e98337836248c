#pragma once

#include "core/ir/program.h"

#include <span>
#include <string_view>

namespace fusescope::ir {

/// Dynamo's and Inductor's reasons, put plainly.
struct Cause {
    std::string_view name;   ///< "data-dependent-branch". Empty for a reason that is not known.
    std::string_view words;  ///< A sentence.
    std::string_view remedy; ///< Empty where the model's author can do nothing about it.
    std::string_view config; ///< What `--set` takes, where a setting is a remedy.
};

struct KnownCause {
    std::string_view signs; ///< Any of these, between bars, in lower case. Wordings differ between versions.
    Cause cause;
};
/// The first that has a sign in the reason, or that the reason is the name of.
Cause lookUp(std::span<const KnownCause> table, std::string_view reason, const Cause& otherwise);

/// Why a graph cannot be cached, from PyTorch's own words.
Cause causeOfBypass(std::string_view reason);

/// Why the scheduler kept two kernels apart, from its own words. Those are empty if it never weighed the two.
Cause causeOfKeepingApart(std::string_view reason);

/// Why Inductor did not use a CUDA graph, from its own words.
Cause causeOfSkippingGraphs(std::string_view reason);

/// The Plan::error of a frame that was compiled too often, and of one that Dynamo left to Python as a whole.
inline constexpr std::string_view recompileLimit = "recompile limit";
inline constexpr std::string_view frameSkipped = "skipped";

/// The Refusal::reason of a plan that runs without the CUDA graph that was asked for.
inline constexpr std::string_view cudaGraphsSkipped = "cuda-graphs";

} // namespace fusescope::ir
