#include "core/analysis/findings/rules.h"

#include "core/analysis/kernels.h"
#include "core/analysis/statistics.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>

namespace fusescope::analysis::rules {
namespace {

constexpr double littleShare = 0.2;
constexpr std::int64_t leastCallNs = 500'000; // Below this, dispatch and not arithmetic takes the time.

struct Split {
    std::int64_t fusibleNs = 0;
    std::int64_t libraryNs = 0;
    std::int64_t totalNs = 0;
    std::map<std::string, std::int64_t> others;
};

Split splitByNode(const Evidence& evidence) {
    Split split;
    for (const auto& entry : evidence.costs) {
        const std::int64_t time = evidence.timeOf(entry.first);
        const std::string_view kind = evidence.kindOf(entry.first);
        split.totalNs += time;
        split.libraryNs += isLibraryOp(kind) ? time : 0;
        (evidence.fusible.contains(entry.first) ? split.fusibleNs : split.others[std::string(kind)]) += time;
    }
    return split;
}

/// A trace has no graph, but its kernels' names say which are elementwise.
Split splitByKernel(const Evidence& evidence) {
    constexpr std::array words{"elementwise", "fused_", "triton_poi", "bn_fw_inf"};
    Split split;
    for (const Statistics& row : statistics(evidence.trace, Subject::Kernels)) {
        const std::string& name = evidence.trace.names[row.name];
        const bool fusible = std::ranges::any_of(
            words, [&](const char* word) { return name.find(word) != std::string::npos; });
        split.totalNs += row.totalNs;
        split.libraryNs += isMatrixKernel(name) ? row.totalNs : 0;
        (fusible ? split.fusibleNs : split.others[shortKernelName(name)]) += row.totalNs;
    }
    return split;
}

} // namespace

void littleToFuse(const Evidence& evidence, Findings& findings) {
    const bool isTrace = evidence.run.device == profiler::Device::Imported;
    if (!isTrace && evidence.steadyNs() < leastCallNs)
        return;
    const Split split = isTrace ? splitByKernel(evidence) : splitByNode(evidence);
    const auto shareOf = [&](std::int64_t time) {
        return static_cast<double>(time) / static_cast<double>(split.totalNs);
    };
    if (split.totalNs == 0 || shareOf(split.fusibleNs) >= littleShare || 2 * split.libraryNs < split.totalNs)
        return;
    const auto top =
        std::ranges::max_element(split.others, {}, [](const auto& entry) { return entry.second; });
    if (top == split.others.end())
        return;

    const double share = shareOf(split.fusibleNs);
    Finding finding{
        .code = "little-to-fuse",
        .title = concat("Only ", formatShare(share), " of the time is in ops that can fuse"),
        .message = concat(top->first, " takes ", formatShare(shareOf(top->second)), " of ",
                          evidence.run.gpuMeasured ? "the GPU's" : "a settled call's",
                          " time, and never fuses. Even if the fusible ", formatShare(share),
                          " cost nothing, the model would be at most ", formatShare(share / (1 - share)),
                          " faster.", evidence.caveat()),
        .advice = "Work on the large ops instead. They depend on precision, memory layout, batch size and "
                  "torch.backends.cudnn.benchmark; "
                  "fusescope compare --variants fp16,channels-last times the first two.",
        .stakeNs = split.fusibleNs,
    };
    for (const auto& entry : evidence.costs)
        if (evidence.kindOf(entry.first) == top->first)
            finding.nodes.push_back(entry.first);
    std::ranges::sort(finding.nodes, std::greater(),
                      [&](ir::NodeId node) { return std::pair(evidence.timeOf(node), -node); });
    finding.plan = finding.nodes.empty() ? 0 : 1;
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
