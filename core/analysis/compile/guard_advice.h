#pragma once

#include "core/analysis/common/evidence.h"
#include "core/analysis/facts/recompilations.h"

namespace fusescope::analysis::rules {

struct GuardAdvice {
    std::string words;
    run::Setting setting;
    bool operator==(const GuardAdvice&) const = default;
};

/// What would spare a recompilation. Where the guard is on a library's own state, it is never an edit.
GuardAdvice adviceOn(const Evidence& evidence, const Recompilation& cause);

} // namespace fusescope::analysis::rules
