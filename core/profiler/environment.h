#pragma once

#include "core/profiler/run.h"

namespace fusescope::profiler {

/// An entry of the run's environment; empty when it has none.
inline std::string fact(const Run& run, const std::string& key) {
    const auto found = run.environment.find(key);
    return found == run.environment.end() ? "" : found->second;
}

} // namespace fusescope::profiler
