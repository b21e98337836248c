#pragma once

#include "core/optimizer/model/chosen_inputs.h"
#include "core/optimizer/model/model.h"

namespace fusescope::optimizer {

/// Tries guesses until the method accepts one. The trials bypass its executor and leave the model's state
/// as it was. They run on the CPU, since a wrong index on a GPU ends the process's use of it; a guess goes to
/// the GPU only if the model asks for one. Throws UserError that names the arguments at fault and gives an
/// example.
ChosenInputs searchInputs(const run::Settings& settings, const Machine& machine, const Model& model,
                          const std::function<void(const std::string&)>& progress);

} // namespace fusescope::optimizer
