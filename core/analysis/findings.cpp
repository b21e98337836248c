#include "core/analysis/findings.h"

#include "core/analysis/findings/rules.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {

std::vector<Finding> findingsOf(const profiler::Run& run) {
    using namespace rules;
    const Evidence evidence(run);
    Findings findings;
    for (const auto rule :
         {mismatch, uncheckedFusion, notWarmedUp, trainingMode, guardFailure, loggedGuardFailure,
          specializationsExhausted, slowWarmup, inPlaceOp, unsupportedOp, unprofiledBranch, littleToFuse,
          dispatchBound, launchBound, hostSync, tensorCoresUnused, bakedDevice, bakedShape})
        rule(evidence, findings);
    for (Finding& finding : findings)
        if (finding.source.empty() && !finding.nodes.empty())
            finding.source = ir::sourceLabel(run.program, finding.nodes.front());
    std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
        return std::pair(finding.isFailure || finding.code == "unchecked-fusion", finding.stakeNs);
    });
    return findings;
}

std::string stakeInWords(const profiler::Run& run, const Finding& finding) {
    const std::string time = formatDuration(finding.stakeNs);
    if (finding.stakeNs <= 0 || finding.title.find(time) != std::string::npos)
        return {};
    const Id calls = run.trace.calls.size();
    return concat(time, " at stake", calls > 1 ? " over " + plural(calls, "call") : "");
}

} // namespace fusescope::analysis
