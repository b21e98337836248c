#pragma once

#include "core/inputs/spec.h"

#include <functional>

namespace fusescope::reports {

/// An expression for exactly this text, whatever it holds. It is plain ASCII.
std::string pythonString(std::string_view text);

/// A call's arguments, as repro.py's class Inputs makes them: `([positional], {named})`. `file` gives the
/// expression for a path.
std::string pythonArguments(const std::vector<inputs::Argument>& arguments,
                            const std::function<std::string(const std::string& path)>& file);

/// The same for a spec whose files are where it says.
std::string pythonArguments(const std::string& spec);

} // namespace fusescope::reports
