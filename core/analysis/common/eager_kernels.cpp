#include "core/analysis/common/op_places.h"
#include "core/analysis/common/rules.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace fusescope::analysis::rules {
namespace {

constexpr double leastFusibleShare = 0.2;
constexpr std::int64_t leastFusibleKernels = 50;
constexpr auto compileIt =
    "Call torch.compile(model) in the model's place, or .compile() on each of its repeated layers.";

bool wouldFuse(const OpCosts::Op& op) {
    return (op.part == Part::Elementwise || op.part == Part::Reduction) && ir::isAten(op.name) &&
           !contains(op.name, "::_foreach_") && !contains(op.name, "::_fused_");
}

/// One kernel in a chain's place still reads and writes its tensors once, which takes about as long as the
/// quickest of the ops that move the most.
void addChain(const OpCosts& costs, std::span<const ir::NodeId> chain, OpPlaces& places) {
    std::int64_t totalNs = 0;
    std::int64_t longestNs = 0;
    for (const ir::NodeId node : chain) {
        totalNs += costs.nodes.at(node).ns;
        longestNs = std::max(longestNs, costs.nodes.at(node).ns);
    }
    std::int64_t keptNs = longestNs;
    for (const ir::NodeId node : chain)
        if (const std::int64_t own = costs.nodes.at(node).ns; own > longestNs / 4)
            keptNs = std::min(keptNs, own);
    for (const ir::NodeId node : chain)
        places.add(node,
                   totalNs == 0
                       ? 0
                       : std::llround(static_cast<double>(costs.nodes.at(node).ns) *
                                      (1 - static_cast<double>(keptNs) / static_cast<double>(totalNs))));
}

/// With shapes, the graph tells which ops follow each other.
std::optional<Finding> chainsThatWouldFuse(const Evidence& evidence, const Breakdown::Device& device) {
    const OpCosts& costs = evidence.opCosts();
    const auto joins = [&](ir::NodeId node) {
        return evidence.stepNodes.isEager(node) && wouldFuse(costs.opOf(node));
    };
    OpPlaces places(evidence);
    for (const std::vector<ir::NodeId>& order : opsInOrder(evidence))
        for (auto first = order.begin(); first != order.end();) {
            const auto last = std::find_if_not(first, order.end(), joins);
            if (last - first > 1)
                addChain(costs, {first, last}, places);
            first = std::find_if(last, order.end(), joins);
        }
    if (places.launches < leastFusibleKernels || places.shareOn(device) < leastFusibleShare)
        return std::nullopt;
    Finding finding{
        .title = concat(formatShare(places.shareOn(device)), " of the time is in eager ops that would fuse"),
        .message = concat("Chains of elementwise ops, reductions and copies run as ",
                          plural(places.launches, "kernel"),
                          ", each of which goes through memory again. They are in ", places.inWords(),
                          ". Fusing each chain could save at most ", formatDuration(places.savingNs),
                          " of the GPU's time.")};
    places.complete(finding, device, true);
    return finding;
}

/// Without shapes, any of them might.
std::optional<Finding> opsThatWouldFuse(const Evidence& evidence, const Breakdown::Device& device) {
    constexpr std::size_t mostOpsNamed = 3;
    const OpCosts& costs = evidence.opCosts();
    OpPlaces places(evidence);
    OpCosts::Cost all;
    std::vector<std::string> named;
    for (const OpCosts::Op& op : costs.ops) {
        if (!wouldFuse(op))
            continue;
        all = {0, all.launches + op.launches, all.ns + op.ns, 0, all.example != 0 ? all.example : op.example};
        if (named.size() < mostOpsNamed)
            named.push_back(concat(op.name, " (", formatDuration(op.ns), ')'));
        for (const ir::NodeId node : op.nodes)
            places.add(node, costs.nodes.at(node).ns);
    }
    // Kernels on several streams overlap, and warm-up is in the sums and not in the breakdown.
    const Shares& shares = device.judged;
    const std::int64_t stakeNs = std::min(all.ns, shares[Part::Elementwise] + shares[Part::Reduction]);
    if (all.launches < leastFusibleKernels || shares.shareOf(stakeNs) < leastFusibleShare)
        return std::nullopt;
    Finding finding{
        .title = concat(formatShare(shares.shareOf(stakeNs)), " of the time is in eager ops that would fuse"),
        .message = concat(plural(all.launches, "kernel"),
                          " of elementwise ops, reductions and copies run one by one, most of all ",
                          places.empty() ? join(named, ", ") : "in " + places.inWords(),
                          ". Fusing them could save at most ", formatDuration(stakeNs), '.'),
        .stakeNs = stakeNs,
        .event = all.example,
        .remedy = {.device = device.index, .parts = {Part::Elementwise, Part::Reduction}}};
    if (!places.empty())
        places.complete(finding, device, true);
    return finding;
}

} // namespace

void worthCompilingInTrace(const Evidence& evidence, Findings& findings) {
    const Breakdown::Device* device = evidence.mainGpu();
    if (device == nullptr)
        return;
    std::optional<Finding> finding = evidence.program.passes.empty() ? opsThatWouldFuse(evidence, *device)
                                                                     : chainsThatWouldFuse(evidence, *device);
    if (!finding)
        return;
    finding->code = "worth-compiling";
    finding->advice = compileIt;
    findings.push_back(std::move(*finding));
}

void needlessCopies(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.05;
    const Breakdown::Device* device = evidence.mainGpu();
    if (device == nullptr)
        return;
    OpPlaces places(evidence);
    std::int64_t castsNs = 0;
    const OpCosts& costs = evidence.opCosts();
    for (const auto& [node, cost] : costs.nodes) {
        const OpCosts::Op& op = costs.ops[cost.op];
        // A copy that the program asks for by name puts data where it is needed.
        if (!ir::isAten(op.name, "copy_") || op.part == Part::Copies || op.inputs.size() < 2 ||
            !ir::isAmong(cost.outerOp,
                         "to _to_copy type_as contiguous clone reshape flatten matmul linear einsum"))
            continue;
        castsNs += op.inputs[0].dtype != op.inputs[1].dtype ? cost.ns : 0;
        places.add(node, cost.ns);
    }
    if (places.empty() || places.shareOn(*device) < leastShare)
        return;
    const bool casts = castsNs > places.ns / 5;
    const bool copies = places.ns - castsNs > places.ns / 5;
    Finding finding{
        .code = "needless-copies",
        .title = concat(formatShare(places.shareOn(*device)), " of the time only ",
                        casts && copies ? "casts and copies"
                        : casts         ? "casts"
                                        : "copies",
                        " tensors"),
        .message = concat(
            plural(places.launches, "kernel"),
            " compute nothing: ", casts ? concat(formatDuration(castsNs), " goes to changing dtypes") : "",
            casts && copies ? ", and " : "",
            copies ? concat(formatDuration(places.ns - castsNs), " goes to making tensors contiguous") : "",
            ". They are in ", places.inWords(), '.'),
        .advice = concat(
            casts ? "Keep weights and activations in the dtype that they are used in, or cast inside a fused "
                    "op such as F.rms_norm. "
                  : "",
            copies ? "Drop .contiguous() before ops that take strides, as attention and matmul do. " : "",
            "torch.compile removes most of them.")};
    places.complete(finding, *device, true);
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
