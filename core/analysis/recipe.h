#pragma once

#include "core/inputs/variant.h"
#include "core/profiler/run.h"

namespace fusescope::analysis {

/// What a run of a comparison changed. Empty for a variant that this version does not know.
std::vector<const inputs::Change*> changesOf(const profiler::Run& variant);

/// The lines that make a program do what the variant was timed doing, starting from loading the model.
struct Recipe {
    std::string python;
    std::string cpp;
};
Recipe recipeFor(const profiler::Run& variant);

} // namespace fusescope::analysis
