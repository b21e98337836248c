#pragma once

#include <string>
#include <vector>

namespace fusescope::run {

/// A finding's advice as an option and its value, such as {"--dynamic", "true"}.
using Setting = std::pair<std::string, std::string>;

/// Checks what `--set` was given, and returns it as "torch._dynamo.config.recompile_limit=32". It will be run
/// as Python, so only a plain value for one of PyTorch's settings passes. Throws UserError.
std::string readConfig(const std::string& given);
/// The lines that make those changes.
std::string configInPython(const std::vector<std::string>& config);

/// The settings that `record` can give a program without an edit to it. Empty ones stay the program's own.
struct Overrides {
    std::string mode; ///< These two replace the arguments of each torch.compile.
    std::string dynamic;
    std::string strategy;
    std::vector<std::string> config;

    /// Throws UserError for a wrong value.
    void add(const Setting& setting);
    /// The lines to run once PyTorch is imported, which do all but the first two.
    std::string inPython() const;
};

/// A capture's setting as `record` takes it. Empty for one that changes the model itself.
Setting settingForRecord(const Setting& setting);

} // namespace fusescope::run
