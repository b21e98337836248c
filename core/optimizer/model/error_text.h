#pragma once

#include "core/ir/program.h"

#include <exception>

namespace fusescope::optimizer {

/// "RuntimeError: ...", without C++ frames or the interpreter's preamble.
std::string errorText(const std::exception& error);

/// The op that the dispatcher could not run on a GPU, if that is the error. Otherwise empty.
std::string opWithoutGpuKernel(const std::exception& error);
/// The model mixes tensors on the CPU with the GPU's, or the virtual GPU cannot run one of its groups.
bool failsOnlyOnGpu(const std::string& error);

/// The node and its Python stack, outermost frame first, on lines of their own. Empty for node 0.
std::string tracebackText(const ir::Program& program, ir::NodeId node);

} // namespace fusescope::optimizer
