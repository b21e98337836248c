#pragma once

#include "core/analysis/common/rules.h"

namespace fusescope::analysis::rules {

/// The rules for torch.compile.
Rule graphBreak;
Rule recompilation; ///< `guard-failure` and `specializations-exhausted`.
Rule cacheMiss;
Rule cacheBypass;
Rule graphExplosion;
Rule fusionRefused;
Rule cudaGraphsSkipped;
Rule slowCompilation;    ///< `slow-warmup`
Rule compiledInTraining; ///< `training-mode`

} // namespace fusescope::analysis::rules
