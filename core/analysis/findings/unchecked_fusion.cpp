#include "core/analysis/findings/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <map>
#include <set>

namespace fusescope::analysis::rules {
namespace {

const std::map<std::string_view, std::string_view> fusedMeanings{
    {"aten::frac", "is x - floor(x), so negative values come out positive"},
    {"aten::round", "takes halves away from zero, not to the even neighbour"},
};

} // namespace

std::vector<ir::NodeId> suspectOps(const Evidence& evidence, const ir::Group& group) {
    std::vector<ir::NodeId> suspects;
    for (const ir::NodeId member : evidence.program.nodes[group.node].origins)
        if (fusedMeanings.contains(evidence.kindOf(member)))
            suspects.push_back(member);
    return suspects;
}

void describeSuspects(const Evidence& evidence, const std::vector<ir::NodeId>& suspects, Finding& finding) {
    std::set<std::string_view> names;
    for (const ir::NodeId node : suspects) {
        const std::string_view kind = evidence.kindOf(node);
        if (names.insert(ir::unqualified(kind)).second)
            finding.message += concat(" Fused, ", kind, evidence.at(node), ' ', fusedMeanings.at(kind), '.');
    }
    finding.nodes.insert(finding.nodes.end(), suspects.begin(), suspects.end());
    finding.advice += concat("Keep ", join(names, " and "),
                             " out of every group with PYTORCH_TENSOREXPR_DONT_FUSE=", join(names, ":"), '.');
}

void uncheckedFusion(const Evidence& evidence, Findings& findings) {
    if (!evidence.setting("verified").empty() || !evidence.run.mismatches.empty())
        return;
    std::vector<ir::NodeId> suspects;
    Finding finding{.code = "unchecked-fusion",
                    .title = "Fusion may change the answer",
                    .message = "The results were not checked.",
                    .advice = "Verify them (--verify) on real inputs. "};
    for (const ir::Group& group : evidence.program.groups) {
        const std::vector<ir::NodeId> own = suspectOps(evidence, group);
        finding.plan = suspects.empty() ? group.plan : finding.plan;
        suspects.insert(suspects.end(), own.begin(), own.end());
    }
    if (suspects.empty())
        return;
    describeSuspects(evidence, suspects, finding);
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
