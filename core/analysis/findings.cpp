#include "core/analysis/findings.h"

#include "core/analysis/findings/rules.h"
#include "core/ir/source.h"

#include <algorithm>

namespace fusescope::analysis {

std::vector<Finding> findingsOf(const profiler::Run& run) {
    using namespace rules;
    const Evidence evidence(run);
    Findings findings;
    for (const auto rule :
         {mismatch, notWarmedUp, trainingMode, guardFailure, loggedGuardFailure, specializationsExhausted,
          slowWarmup, inPlaceOp, unsupportedOp, unprofiledBranch, littleToFuse, dispatchBound, launchBound,
          hostSync, tensorCoresUnused, bakedDevice, bakedShape})
        rule(evidence, findings);
    for (Finding& finding : findings)
        if (!finding.nodes.empty())
            finding.source = ir::sourceLabel(run.program, finding.nodes.front());
    std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
        return std::pair(finding.code.ends_with("-mismatch"), finding.stakeNs);
    });
    return findings;
}

} // namespace fusescope::analysis
