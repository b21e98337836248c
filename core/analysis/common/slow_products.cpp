#include "core/analysis/common/op_places.h"
#include "core/analysis/common/rules.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

/// Tensor cores' quickest kernels load rows that start at multiples of this.
constexpr std::int64_t alignedBytes = 16;

/// The length of a row of one of its matrices that is not aligned, or 0.
std::int64_t oddSizeOf(const Evidence& evidence, const OpCosts::Op& op, ir::NodeId node) {
    const std::vector<ir::TensorType> inputs = ir::recordedInputs(*evidence.versionOf(node));
    const std::size_t left = ir::leftMatrixOf(op.name);
    if (!ir::isProduct(op.name) || inputs.size() < left + 2 || !op.work || op.work->dtype == "f32")
        return 0;
    std::vector<std::int64_t> rows;
    for (const std::size_t at : {left, left + 1}) {
        const ir::TensorType::Sizes sizes = inputs[at].sizes.value_or(ir::TensorType::Sizes());
        const ir::TensorType::Sizes strides = inputs[at].strides.value_or(ir::TensorType::Sizes());
        // A product with a vector uses no tensor cores anyway.
        if (sizes.size() < 2 || sizes.back() == "1" || sizes[sizes.size() - 2] == "1")
            return 0;
        if (strides.size() == sizes.size())
            rows.push_back(std::max(ir::fixedSize(strides.back()).value_or(0),
                                    ir::fixedSize(strides[strides.size() - 2]).value_or(0)));
        if (at != left)
            rows.push_back(ir::fixedSize(sizes.back()).value_or(0));
    }
    const int bytes = std::max(inputs[left].elementBytes(), 1);
    const auto odd =
        std::ranges::find_if(rows, [&](std::int64_t row) { return row % (alignedBytes / bytes) != 0; });
    return odd != rows.end() ? *odd : 0;
}

double shareOfRoof(const OpCosts::Cost& cost) {
    return static_cast<double>(cost.floorNs) / static_cast<double>(std::max<std::int64_t>(cost.ns, 1));
}

/// No kernel reaches its roof, so a gain is counted up to this share of it.
std::int64_t reachableGain(const OpCosts::Cost& cost) {
    constexpr double reachable = 0.7;
    return cost.ns - static_cast<std::int64_t>(static_cast<double>(cost.floorNs) / reachable);
}

/// A shorter one's time is mostly that of starting a kernel.
bool isLongAndSlow(const OpCosts::Cost& op) {
    constexpr std::int64_t leastRunNs = 20'000;
    return op.floorNs > 0 && op.ns / op.runs >= leastRunNs && shareOfRoof(op) < 0.5;
}

} // namespace

void misalignedSizes(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.03;
    const Breakdown::Device* device = evidence.mainGpu();
    if (device == nullptr)
        return;
    const OpCosts& costs = evidence.opCosts();
    OpPlaces places(evidence);
    const OpCosts::Op* worst = nullptr;
    std::int64_t size = 0;
    for (const OpCosts::Op& op : costs.ops)
        for (const ir::NodeId node : op.nodes)
            if (const std::int64_t odd =
                    isLongAndSlow(costs.nodes.at(node)) ? oddSizeOf(evidence, op, node) : 0) {
                std::tie(worst, size) = worst != nullptr ? std::pair(worst, size) : std::pair(&op, odd);
                places.add(node, reachableGain(costs.nodes.at(node)));
            }
    if (worst == nullptr || places.empty() || places.shareOn(*device) < leastShare)
        return;
    const std::int64_t multiple = alignedBytes / std::max(worst->inputs.back().elementBytes(), 1);
    Finding finding{.code = "misaligned-sizes",
                    .title =
                        concat("A size of ", formatCount(size), " keeps matmuls off the fastest kernels"),
                    .message = concat(worst->name, '(', worst->inputsInWords(), ") runs at ",
                                      formatShare(shareOfRoof(*worst)), " of its roof, and has rows of ",
                                      formatCount(size), " elements, which is no multiple of ", multiple,
                                      ". Such matmuls take ", formatShare(places.shareOn(*device)),
                                      " of the time, in ", places.inWords(), '.'),
                    .advice = concat("Pad that size to ", formatCount(size / multiple * multiple + multiple),
                                     ", or to a multiple of 64 if it is large, as a vocabulary is.")};
    places.complete(finding, *device, false);
    findings.push_back(std::move(finding));
}

void farFromRoof(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.2;
    const Breakdown::Device* device = evidence.mainGpu();
    if (device == nullptr)
        return;
    const OpCosts& costs = evidence.opCosts();
    OpPlaces places(evidence);
    OpCosts::Cost all;
    const OpCosts::Op* worst = nullptr;
    for (const OpCosts::Op& op : costs.ops)
        for (const ir::NodeId node : op.nodes) {
            const OpCosts::Node& cost = costs.nodes.at(node);
            if (!ir::isProduct(op.name) || !isLongAndSlow(op) || oddSizeOf(evidence, op, node) != 0)
                continue;
            worst = worst != nullptr ? worst : &op;
            all.ns += cost.ns;
            all.floorNs += cost.floorNs;
            places.add(node, reachableGain(cost));
        }
    if (worst == nullptr || places.empty() || places.shareOn(*device) < leastShare)
        return;
    Finding finding{
        .code = "far-from-roof",
        .title = concat("Matmuls that take ", formatShare(places.shareOn(*device)), " of the time run at ",
                        formatShare(shareOfRoof(all)), " of their roof"),
        .message =
            concat("The most time is lost in ", worst->name, '(', worst->inputsInWords(),
                   "), which is bound by ", worst->isBoundByMemory ? "memory" : "arithmetic", " and takes ",
                   formatDuration(worst->ns / worst->runs), " where the GPU's peak would take ",
                   formatDuration(worst->floorNs / worst->runs), ". They are in ", places.inWords(), '.'),
        .advice = concat(
            isNvidia(*costs.gpu)
                ? "Have other kernels tried for these shapes, with torch.compile's mode=\"max-autotune\". "
                : "Have other kernels tried for these shapes, with PYTORCH_TUNABLEOP_ENABLED=1. ",
            worst->isBoundByMemory
                ? "Larger batches do more for each weight that is read."
                : "If none is faster, check that the GPU's power limit is not lowering its clock.")};
    places.complete(finding, *device, false);
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
