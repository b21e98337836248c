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
/// A variant of a Python model has no C++.
Recipe recipeFor(const run::Run& variant);

/// The text with each function of torch.jit named as the run's PyTorch has it: 2.16 has few public names
/// left.
std::string spelledFor(const run::Run& run, std::string text);

/// "model = torch.compile(model, dynamic=True)"
std::string compileLine(const run::Run& run);

} // namespace fusescope::analysis
