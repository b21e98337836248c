#pragma once

#include "core/run/request.h"
#include "core/run/variant.h"

#include <map>

namespace fusescope::run {

/// The Python that runs a model as its settings say. Reports print it, and class Recipe in
/// python/fusescope/model.py executes it, for the worker and for reproducers. Each part is whole lines, or
/// empty.
struct PythonRecipe {
    PythonRecipe(const Settings& settings, JitNames names);

    std::string
        compiler; ///< "eager", "compile", "script", "trace", "aoti" or "tvm". Empty for a TorchScript file.
    std::string needsGpu; ///< The name of a change that does, or empty.

    std::string model, input, process; ///< As in PythonLines.
    std::string exporting;             ///< Makes `program` of `model`, `args` and `kwargs`.
    std::string packaging;             ///< Makes a file of `program`, and names it `package`.
    std::string compiling;             ///< Replaces `model`, given those and `args`.
    std::string calling; ///< Defines `forward(model, ...)`, if calls need more than `model(...)`.

    /// By the names of those fields.
    std::map<std::string, std::string> parts() const;
};

/// With the mode, the backend and the dynamic shapes that its variant names.
Settings withVariantsOptions(Settings settings);

/// "model = torch.compile(model, dynamic=True)"
std::string compileLine(const Settings& settings);

} // namespace fusescope::run
