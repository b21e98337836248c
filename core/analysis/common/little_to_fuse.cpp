#include "core/analysis/common/rules.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/statistics.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>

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

/// In a trace, the kernels' names say which are elementwise.
bool isElementwise(const std::string& kernel) {
    constexpr std::array words{"elementwise", "fused_", "triton_poi", "bn_fw_inf"};
    return std::ranges::any_of(words,
                               [&](const char* word) { return kernel.find(word) != std::string::npos; });
}

Split splitByKernel(const Evidence& evidence) {
    constexpr std::size_t longestName = 60;
    Split split;
    for (const Statistics& row : evidence.sums.of(Subject::Kernels)) {
        const std::string& name = evidence.trace.names[row.name];
        split.totalNs += row.totalNs;
        split.libraryNs += isMatrixKernel(name) ? row.totalNs : 0;
        (isElementwise(name) ? split.fusibleNs
                             : split.others[shortKernelName(name).substr(0, longestName)]) += row.totalNs;
    }
    return split;
}

/// The time that the GPU stood idle while the host was launching fusible ops, which fusing them saves too.
std::int64_t fusibleLaunchesNs(const Evidence& evidence) {
    std::int64_t idle = 0;
    for (const Sums::Row& row : evidence.sums.rows)
        if (row.node == 0 || evidence.run.origin == run::Origin::Trace
                ? isElementwise(evidence.trace.names[row.name])
                : evidence.fusible.contains(row.node))
            idle += row.idleBeforeNs;
    return idle;
}

std::string adviceFor(const Evidence& evidence, bool isHalfAlready = false) {
    const bool convolves = std::ranges::any_of(evidence.trace.names, isConvolution);
    if (isHalfAlready && !convolves)
        return "Work on the large ops instead. They are in half precision already, so their sizes are what "
               "is left.";
    std::string advice = concat("Work on the large ops instead. They depend on precision",
                                convolves ? ", memory layout, batch size and torch.backends.cudnn.benchmark."
                                          : " and batch size.");
    if (evidence.run.origin != run::Origin::Capture)
        return advice;
    return concat(advice, " On a GPU, time the choices by comparing the variants ",
                  isHalfAlready ? "channels-last."
                  : convolves   ? "tf32,autocast,channels-last."
                                : "tf32,autocast.");
}

/// The bytes of a node's tensors, in and out.
double bytesOf(const ir::Node& node, const ir::ValueTypes& types) {
    double bytes = 0;
    const auto add = [&](std::string_view type) {
        if (const auto tensor = ir::parseTensorType(type))
            bytes += static_cast<double>(tensor->elements().value_or(0)) * tensor->elementBytes();
    };
    for (const ir::ValueId input : node.inputs)
        add(types.of(input));
    for (const ir::Output& output : node.outputs)
        add(types.of(output));
    return bytes;
}

/// The virtual GPU has no times. So this weighs the library calls' arithmetic against the memory traffic of
/// all else, at about the rate at which a GPU trades one for the other.
void littleToFuseByWork(const Evidence& evidence, Findings& findings) {
    constexpr double flopsPerByte = 40;
    constexpr double halfFlopsPerByte = 300;
    constexpr double leastFlopsPerLaunch = 2e7; // Below this, launching and not arithmetic takes the time.
    const Roofline roofline(evidence.run);
    const ir::ValueTypes types(evidence.program);
    double flops = 0;
    double flopsAsBytes = 0;
    double fusibleBytes = 0;
    double otherBytes = 0;
    double launches = 0;
    std::vector<const Roofline::Point*> calls;
    for (const auto& [node, cost] : evidence.costs) {
        launches += cost.launches;
        const Roofline::Point* point = roofline.find(node);
        if (point != nullptr && point->group == 0) {
            calls.push_back(point);
            flops += point->operations * point->runsPerCall;
            flopsAsBytes +=
                point->operations * point->runsPerCall /
                (point->dtype == "f32" || point->dtype == "f64" ? flopsPerByte : halfFlopsPerByte);
        } else if (cost.launches > 0 && evidence.versionOf(node) != nullptr) {
            const double bytes = point != nullptr ? point->bytes * point->runsPerCall
                                                  : bytesOf(*evidence.versionOf(node), types) * cost.launches;
            if (bytes == 0 && evidence.fusible.contains(node))
                return; // Its sizes are symbolic.
            (evidence.fusible.contains(node) ? fusibleBytes : otherBytes) += bytes;
        }
    }
    const double all = flopsAsBytes + fusibleBytes + otherBytes;
    if (calls.empty() || flops < leastFlopsPerLaunch * launches || fusibleBytes >= littleShare * all ||
        2 * flopsAsBytes < all)
        return;
    std::ranges::sort(calls, std::greater(), [](const Roofline::Point* call) {
        return std::pair(call->operations * call->runsPerCall, -call->node);
    });
    const double share = fusibleBytes / all;
    Finding finding{
        .code = "little-to-fuse",
        .title = concat(share < 0.001 ? "Next to none" : "Only about " + formatShare(share),
                        " of the work is in ops that can fuse"),
        .message = concat("Library calls never fuse. They compute ", formatOperations(flops), " in a call, ",
                          evidence.kindOf(calls.front()->node), evidence.at(calls.front()->node),
                          " the most, while the fusible ops move ", formatBytes(std::llround(fusibleBytes)),
                          ". By that estimate, fusion could make the model at most about ",
                          formatShare(share / (1 - share)), " faster."),
        .advice = adviceFor(evidence, calls.front()->dtype == "f16" || calls.front()->dtype == "bf16"),
        .plan = 1,
    };
    std::ranges::transform(calls, std::back_inserter(finding.nodes), &Roofline::Point::node);
    findings.push_back(std::move(finding));
}

} // namespace

void littleToFuse(const Evidence& evidence, Findings& findings) {
    if (evidence.run.isVirtual())
        return littleToFuseByWork(evidence, findings);
    const bool isTrace = evidence.run.isImported();
    if (isTrace ? evidence.breakdown.isTooShort : evidence.steadyNs() < leastCallNs)
        return;
    Split split = isTrace ? splitByKernel(evidence) : splitByNode(evidence);
    // Guards and wrappers take a part of a compiled call that is no node's.
    if (evidence.run.isCompiled() && split.totalNs / evidence.callCount() < leastCallNs)
        return;
    const std::int64_t launching = fusibleLaunchesNs(evidence);
    split.fusibleNs += launching;
    split.totalNs += launching;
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
    const bool isNegligible = share < 0.001;
    Finding finding{
        .code = "little-to-fuse",
        .title = concat(isNegligible ? "Next to none" : "Only " + formatShare(share),
                        " of the time is in ops that can fuse"),
        .message = concat(top->first, " takes ", formatShare(shareOf(top->second)), " of ",
                          evidence.run.gpuMeasured ? "the GPU's"
                                                   : concat("a settled ", evidence.steady.unit(), "'s"),
                          " time, and never fuses.",
                          isNegligible ? ""
                                       : concat(" Even if the fusible ", formatShare(share),
                                                " cost nothing, the model would be at most ",
                                                formatShare(share / (1 - share)), " faster."),
                          evidence.caveat()),
        .advice = adviceFor(evidence),
        .stakeNs = split.fusibleNs,
        .event = isTrace ? evidence.sums.of(Subject::Kernels).front().longest : 0,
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
