#pragma once

#include "core/optimizer/model/model.h"

namespace fusescope::optimizer {

/// In a spec, `@bundled/0` is the first argument of the inputs bundled with the model.
inline constexpr std::string_view bundledPrefix = "bundled/";

struct Arguments {
    jit::Stack stack;     ///< `self`, then every argument, each on its device.
    std::string spec;     ///< In its canonical spelling, with `:cpu` where that was inferred.
    ArgumentPaths onHost; ///< The tensors that stay on the host.
};

/// Throws UserError, and does so before allocating tensors that could not fit in memory.
Arguments makeArguments(const Model& model, const std::string& spec, std::uint64_t seed);

} // namespace fusescope::optimizer
