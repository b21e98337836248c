#pragma once

#include "core/analysis/facts/call_states.h"

#include <map>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// What a run goes through before it settles. A preview knows the counts, and its times are the CPU's.
struct WarmUp {
    explicit WarmUp(const run::Run& run);

    int compilations = 0; ///< Plans that were optimized, and Dynamo's frames.
    std::int64_t compileNs = 0;
    std::map<std::string, std::int64_t>
        guardFailures; ///< By property: the calls in which one failed and cost a compilation or fusion.
    run::CallId settledAt = 0; ///< 0 if it never does.
    std::int64_t settleNs = 0; ///< The calls before that, together.
    run::CallId worstCall = 0;
    std::int64_t worstNs = 0;

    /// Its figures with their names, the same names for every run.
    std::vector<std::pair<std::string, std::string>> inWords() const;
};

/// A sentence on why a call took as long as it did, beside the usual steady call.
std::string whyCallTookItsTime(const run::Run& run, const CallStates& states, run::CallId call);

} // namespace fusescope::analysis
