#pragma once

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
Recipe recipeFor(const run::Run& variant);

} // namespace fusescope::analysis
