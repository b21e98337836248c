#pragma once

#include "core/analysis/common/rules.h"

namespace fusescope::analysis::rules {

/// The rules for torch.compile.
Rule graphBreak;
Rule recompilation; ///< `guard-failure` and `specializations-exhausted`.
Rule fusionRefused;
Rule cudaGraphsSkipped;
Rule slowCompilation;    ///< `slow-warmup`
Rule compiledInTraining; ///< `training-mode`

/// Ends the title and the message of a mismatch's finding, which has its source, and gives it advice.
void blameCompiler(const Evidence& evidence, const run::Mismatch& mismatch, Finding& finding);

} // namespace fusescope::analysis::rules
