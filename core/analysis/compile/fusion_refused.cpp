#include "core/analysis/compile/rules.h"
#include "core/analysis/facts/fusion_summary.h"
#include "core/ir/compile/causes.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis::rules {

namespace {

/// Most kernels stay apart for reasons that are in the nature of their ops, and autograd writes the backward
/// graph.
bool canBeHelped(const ir::Program& program, const ir::Refusal& refusal, const ir::Group& writer,
                 const ir::Group& reader) {
    const auto reduces = [](const ir::Group& group) {
        return group.kernel.starts_with("triton_red") || group.kernel.starts_with("triton_per");
    };
    return program.plans[refusal.plan].kind != ir::PlanKind::Backward &&
           !ir::causeOfKeepingApart(refusal.reason).remedy.empty() &&
           (refusal.reason != "other-order" || (reduces(writer) && reduces(reader)));
}

} // namespace

void fusionRefused(const Evidence& evidence, Findings& findings) {
    constexpr std::int64_t leastBytes = 1'000'000;
    constexpr double leastShare = 0.1;
    const ir::Program& program = evidence.program;
    const std::vector<std::int64_t> runs = countRuns(evidence.run, evidence.steady);
    std::map<ir::NodeId, ir::GroupId> groups;
    std::int64_t traffic = 0;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id) {
        const ir::Group& group = program.groups[id];
        groups[group.node] = id;
        traffic += runs[group.node] > 0 ? group.bytesRead + group.bytesWritten : 0;
    }
    std::map<std::string_view, std::vector<const ir::Refusal*>> byReason;
    for (const ir::Refusal& refusal : program.refusals)
        if (groups.contains(refusal.node) && groups.contains(refusal.other) && runs[refusal.node] > 0 &&
            canBeHelped(program, refusal, program.groups[groups[refusal.node]],
                        program.groups[groups[refusal.other]]))
            byReason[refusal.reason].push_back(&refusal);

    for (auto& [reason, pairs] : byReason) {
        std::ranges::stable_sort(pairs, std::greater(), &ir::Refusal::bytes);
        std::int64_t bytes = 0;
        for (const ir::Refusal* pair : pairs)
            bytes += pair->bytes;
        const double share =
            static_cast<double>(bytes) / static_cast<double>(std::max<std::int64_t>(traffic, 1));
        if (bytes < leastBytes || share < leastShare)
            continue;
        const ir::Refusal& worst = *pairs.front();
        Finding finding{
            .code = "fusion-refused",
            .title = concat(
                "Groups ", groups[worst.node], " and ", groups[worst.other], " stayed apart",
                pairs.size() > 1 ? concat(", as did ", plural(std::ssize(pairs) - 1, "other pair")) : ""),
            .message = concat("Group ", groups[worst.node], evidence.at(worst.node), " feeds group ",
                              groups[worst.other], evidence.at(worst.other), ". ", worst.detail, " So ",
                              formatBytes(bytes), " is read back from memory in each call, which is ",
                              formatShare(share), " of all that the groups read and write."),
            .advice = std::string(ir::causeOfKeepingApart(reason).remedy),
        };
        for (const ir::Refusal* pair : pairs)
            for (const ir::NodeId node : {pair->node, pair->other})
                if (std::ranges::count(finding.nodes, node) == 0)
                    finding.nodes.push_back(node);
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
