#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <functional>
#include <span>

namespace fusescope::run {

/// One of a capture's options. The command line, its completion, the messages to workers and to other
/// machines, the run dialog and what the window remembers of a model are all made from the table of these.
struct Option {
    using Values = std::vector<std::string>;

    std::string flag; ///< "--device"
    std::string
        hint; ///< What its value is, or its choices as "a|b". Empty for a switch, whose one value is "".
    std::string help;
    /// No values give the default. Throws UserError.
    std::function<void(Request&, const Values&)> set;
    /// Nothing for the default.
    std::function<Values(const Request&)> get;
    bool repeats = false;
    Frontend frontend = Frontend::None; ///< The only one that it applies to, if it is for one.
};

std::span<const Option> captureOptions();

// `record` takes --gpu too.
std::string helpOnGpus();
std::string readGpu(const std::string& given);
/// An option of preview's makes the default device a preview. Throws UserError for another device.
std::string deviceForPreviewOption(const std::string& device, std::string_view flag);
const Option& captureOption(std::string_view flag);

/// Throws UserError for the first option that is set, and is for the other frontend.
void requireOptionsFit(const Request& request, Frontend frontend);

/// The `fusescope capture` command that makes the same request, quoted for a shell.
std::string commandLine(const Request& request);

} // namespace fusescope::run
