#pragma once

#include <torch/csrc/jit/api/module.h>

#include <set>

/// What has to stay on the host when a model goes to a GPU.
namespace fusescope::optimizer {

namespace jit = torch::jit;

/// A part of a call's arguments, named by its position and then its keys: "2", "1/lengths", "1/0".
/// Position 0 is `self`.
using ArgumentPath = std::string;
using ArgumentPaths = std::set<ArgumentPath>;

ArgumentPath pathTo(const ArgumentPath& container, const c10::IValue& key);

/// Whether the result is on a device of the node's own choosing, wherever its first input is.
bool choosesDevice(const jit::Node& node);

/// The graph's arguments, and the values that it reads out of them with constant keys.
std::unordered_map<const jit::Value*, ArgumentPath> argumentParts(jit::Graph& graph);

/// The parts that reach an operand which PyTorch takes only on the host, such as a packed sequence's lengths,
/// without the model moving them there itself.
ArgumentPaths partsNeededOnHost(jit::Graph& graph);

/// A clause that names an op whose weights are packed for the CPU, as quantized and mobile ones are. Empty if
/// the module has none.
std::string whyPackedForCpu(const jit::Module& module);

} // namespace fusescope::optimizer
