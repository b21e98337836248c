#pragma once

#include "core/optimizer/capture.h"
#include "core/optimizer/model/model.h"

namespace fusescope::optimizer {

/// Tries guesses until the method accepts one. The trials bypass its executor and leave the model's state
/// as it was. Throws UserError that names the arguments at fault and gives an example.
Capture::ChosenInputs searchInputs(const Model& model,
                                   const std::function<void(const std::string&)>& progress);

} // namespace fusescope::optimizer
