#pragma once

#include "core/optimizer/model/chosen_inputs.h"
#include "core/optimizer/model/model.h"

namespace fusescope::optimizer {

struct InputGuesses {
    std::vector<ChosenInputs> candidates; ///< Likeliest first, none twice.
    std::vector<std::string> blind;       ///< Arguments that nothing in the model describes.
};

/// The first size of the first input that the model was traced with, if its file still says.
std::optional<std::int64_t> tracedBatch(const Model& model);

/// From bundled inputs, then the inputs that it was traced with, then each argument's first users.
InputGuesses guessInputs(const Model& model);

} // namespace fusescope::optimizer
