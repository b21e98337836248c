#include "core/analysis/common/op_places.h"
#include "core/analysis/common/rules.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace fusescope::analysis::rules {
namespace {

using Order = std::vector<ir::NodeId>;

/// The nearest product in that direction, if only masks, scales, casts and dropout lie between.
std::optional<std::ptrdiff_t> productBeside(const OpCosts& costs, const Order& order, std::ptrdiff_t from,
                                            int way) {
    constexpr int farthest = 12;
    for (std::ptrdiff_t at = from + way; at >= 0 && at < std::ssize(order) && std::abs(at - from) <= farthest;
         at += way)
        if (const OpCosts::Op& op = costs.opOf(order[at]); op.part == Part::Matrix)
            return ir::isAmong(op.name, "bmm baddbmm baddbmm_ matmul einsum") ? std::optional(at)
                                                                              : std::nullopt;
    return std::nullopt;
}

/// The scores are a matrix for each head, and the second product reads them.
bool readsScores(const OpCosts::Op& softmax, const OpCosts::Op& product) {
    if (softmax.inputs.empty() || softmax.inputs[0].sizes.value_or(ir::TensorType::Sizes()).size() < 3)
        return false;
    return std::ranges::count(product.inputs, softmax.inputs[0].elements(), &ir::TensorType::elements) > 0;
}

} // namespace

void handwrittenAttention(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.05;
    const Breakdown::Device* device = evidence.mainGpu();
    if (device == nullptr)
        return;
    const OpCosts& costs = evidence.opCosts();
    std::set<ir::NodeId> members;
    std::int64_t blocks = 0;
    bool isFallback = false;
    for (const Order& order : opsInOrder(evidence))
        for (std::ptrdiff_t at = 0; at < std::ssize(order); ++at) {
            const OpCosts::Op& softmax = costs.opOf(order[at]);
            if (!ir::isAmong(softmax.name, "softmax _softmax _safe_softmax"))
                continue;
            const auto first = productBeside(costs, order, at, -1);
            const auto last = productBeside(costs, order, at, 1);
            if (!first || !last || !readsScores(softmax, costs.opOf(order[*last])))
                continue;
            members.insert(order.begin() + *first, order.begin() + *last + 1);
            isFallback = isFallback || contains(costs.nodes.at(order[at]).outerOp, "scaled_dot_product");
            ++blocks;
        }
    // A fused kernel still does the products' arithmetic, at no more than the GPU's peak.
    OpPlaces places(evidence);
    for (const auto& [node, cost] : costs.nodes) {
        const std::vector<ir::NodeId>& origins = evidence.program.nodes[node].origins;
        if (!members.contains(node) && (origins.empty() || !members.contains(origins.front())))
            continue;
        const OpCosts::Op& op = costs.ops[cost.op];
        const double rate =
            costs.peaks != nullptr && op.work ? costs.peaks->operationsPerSecond(op.work->dtype) : 0;
        places.add(node,
                   op.part != Part::Matrix ? cost.ns
                   : rate > 0 && op.work
                       ? cost.ns -
                             std::llround(std::min(
                                 op.work->operations * static_cast<double>(cost.runs) / rate * 1e9, 1e17))
                       : 0);
    }
    if (places.empty() || places.shareOn(*device) < leastShare)
        return;
    Finding finding{
        .code = "handwritten-attention",
        .title =
            concat(formatShare(places.shareOn(*device)), " of the time is in attention that is not fused"),
        .message =
            concat("A matmul, a softmax and a second matmul run one by one in ", plural(blocks, "place"),
                   ", and write all the scores to memory. They are in ", places.inWords(), '.'),
        .advice =
            isFallback
                ? "scaled_dot_product_attention fell back to its math backend. Call it under "
                  "sdpa_kernel(SDPBackend.FLASH_ATTENTION), and PyTorch says what rules out the fused kernel."
                : "Call F.scaled_dot_product_attention, or flex_attention for scores that it cannot express. "
                  "For a Transformers model, pass attn_implementation=\"sdpa\"."};
    places.complete(finding, *device, true);
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
