#pragma once

#include "core/run/request.h"
#include "core/run/run.h"
#include "core/run/variant.h"

namespace fusescope::analysis {

/// What a run of a comparison changed. Empty for a variant that this version does not know.
std::vector<const run::Change*> changesOf(const run::Run& variant);

/// The lines that make a program do what the variant was timed doing, starting from loading the model.
struct Recipe {
    std::string python;
    std::string cpp;
};
/// A variant of a Python model has no C++, and one that this version does not know has neither.
Recipe recipeFor(const run::Run& run);

/// Those of the run's settings that run::PythonRecipe reads.
run::Settings settingsOf(const run::Run& run);

/// "model = torch.compile(model, dynamic=True)"
std::string compileLine(const run::Run& run);

} // namespace fusescope::analysis
