#pragma once

#include "core/ir/program.h"

/// Where a node came from: its Python stack and its module.
namespace fusescope::ir {

/// Innermost frame first. A node that the executor made up has the stack of the first origin with one.
std::vector<LocationId> stackOf(const Program& program, NodeId node);
/// Likewise, of the stack that ends in this frame.
std::vector<LocationId> stackFrom(const Program& program, LocationId frame);
/// False for PyTorch's and Python's own files, and for generated code: "<string>", or the TorchScript in a
/// model's file.
bool isUserSource(const Source& source);
/// The installed package that a file is a part of: "transformers", "torch", "Python". Empty for the user's
/// own.
std::string_view packageOf(const Source& source);
std::string_view packageAt(const Program& program, LocationId location);
/// The innermost frame in the user's own code; failing that the innermost in any file; 0 without a stack.
LocationId userFrame(const Program& program, NodeId node);

/// The same of the stack that ends in this frame.
LocationId userFrameAt(const Program& program, LocationId innermost);

/// "model.py:14"; empty for location 0.
std::string locationLabel(const Program& program, LocationId location);
/// The label of the node's user frame.
std::string sourceLabel(const Program& program, NodeId node);
/// The text of a frame's line without its indentation; empty when the session does not hold it.
std::string_view sourceLine(const Program& program, LocationId location);

/// "layer1.0.conv1"; empty for the model itself and for module 0.
std::string modulePath(const Program& program, ModuleId module);
/// As a trace's modules are: "Linear_3".
inline bool isNamedAfterClass(const Module& module) {
    return module.name.starts_with(module.type + '_');
}
/// The innermost module that holds both. Module 0 is in every module.
ModuleId commonModule(const Program& program, ModuleId first, ModuleId second);
/// The node's module; for a group, a guard or the like, the innermost one that holds all its origins.
ModuleId moduleOf(const Program& program, NodeId node);

} // namespace fusescope::ir
