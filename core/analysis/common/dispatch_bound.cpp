#include "core/analysis/common/rules.h"

#include "core/analysis/common/data_dependence.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

constexpr std::int64_t manyOps = 500;
constexpr std::int64_t tinyOpNs = 10'000;
constexpr double leastIdleShare = 0.05;

using Index = ir::Graph::Index;

struct Ops {
    std::int64_t count = 0;
    std::int64_t totalNs = 0;
    std::map<ir::NodeId, std::int64_t> byNode;
};

/// The ops that the model asked for, not those that they call in turn.
Ops outermostOps(const Evidence& evidence) {
    const auto wanted = evidence.run.setup.nodesOnly ? run::EventKind::Node : run::EventKind::Op;
    Ops ops;
    for (const Sums::Row& row : evidence.sums.rows) {
        if (row.kind != wanted || row.isNested)
            continue;
        ops.count += row.count;
        ops.totalNs += row.ns;
        ops.byNode[row.node] += row.count;
    }
    return ops;
}

/// The kernels of one steady call, and how many of them leave most of the GPU's multiprocessors empty.
std::pair<std::int64_t, std::int64_t> allAndTinyKernels(const Evidence& evidence) {
    std::int64_t tiny = 0;
    for (const Sums::Row& row : evidence.sums.rows)
        tiny += row.kind == run::EventKind::Kernel ? row.tinyKernels : 0;
    return {evidence.sums.gpu.kernels / evidence.callCount(), tiny / evidence.callCount()};
}

/// The outermost loop that runs most of the ops, with their number; none if most are outside every loop.
std::pair<Index, std::int64_t> busiestLoop(const SavedGraph& saved, const Ops& ops) {
    std::map<Index, std::int64_t> counts;
    for (const auto& [node, count] : ops.byNode) {
        const std::vector<Index> loops = saved.loopsAround(saved.originOf(node));
        counts[loops.empty() ? ir::Graph::none : loops.front()] += count;
    }
    return *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
}

const char* adviceFor(const Evidence& evidence, Index loop) {
    const SavedGraph& saved = evidence.saved;
    if (evidence.run.origin == run::Origin::Trace && !evidence.run.gpuMeasured)
        return "Use larger batches, or fuse them with torch.compile.";
    if (loop == ir::Graph::none)
        return "If a loop in Python makes them, do its work in a few ops over whole tensors. Otherwise use "
               "larger "
               "batches, or replay the call as a CUDA graph.";
    const DataDependence dependence(evidence);
    bool multiplies = false;
    for (Index index = loop + 1; index < saved.endOf(loop); ++index) {
        if (dependence.waits(index))
            return "Each step depends on values that the last one found. Use an op made for the job, as "
                   "torchvision.ops.nms is for boxes, or work out all the candidates at once and keep a "
                   "mask.";
        multiplies = multiplies || isLibraryOp(saved[index].kind);
    }
    if (multiplies && std::ranges::any_of(saved.definitions(loop),
                                          [&](const auto& state) { return saved.holdsTensors(state); }))
        return "Each step needs the last one's state. Move what does not, such as the inputs' projection, "
               "out of "
               "the loop; or use nn.LSTM or nn.GRU, larger batches, or a CUDA graph.";
    return "Do the work in a few ops over whole tensors: a convolution, unfold, einsum or bmm.";
}

} // namespace

void dispatchBound(const Evidence& evidence, Findings& findings) {
    const std::int64_t calls = evidence.callCount();
    const Ops ops = outermostOps(evidence);
    const bool isVirtual = evidence.run.isVirtual();
    const auto [kernels, tinyKernels] = isVirtual ? allAndTinyKernels(evidence) : std::pair(0L, 0L);
    if (ops.count / calls < manyOps ||
        (isVirtual ? 2 * tinyKernels <= kernels : ops.totalNs / ops.count >= tinyOpNs))
        return;
    // Small ops cost nothing while the GPU has work queued.
    if (const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Dispatching, Part::Waiting});
        device != nullptr && device->index != Breakdown::cpu &&
        device->judged.shareOf(device->judged[Part::Dispatching] + device->judged[Part::Waiting]) <
            leastIdleShare)
        return;
    const auto [loop, inLoop] = busiestLoop(evidence.saved, ops);
    Finding finding{
        .code = "dispatch-bound",
        .title = concat(plural(ops.count / calls, "tiny op"),
                        evidence.trace.calls.empty() ? " in the trace"
                                                     : concat(" in each ", evidence.steady.unit())),
        .message =
            isVirtual
                ? concat("They launch ", plural(kernels, "kernel"),
                         tinyKernels == kernels ? ", all of which" : ", of which " + formatCount(tinyKernels),
                         " fill under a quarter of the GPU, so launching costs more than their work.")
                : concat("Each takes ", formatDuration(ops.totalNs / ops.count),
                         " on average, which is mostly the cost of dispatching it."),
        .advice = adviceFor(evidence, loop),
        .stakeNs = isVirtual ? 0 : ops.totalNs,
        .launches = static_cast<double>(tinyKernels),
    };
    if (loop != ir::Graph::none) {
        finding.plan = ir::topPlan;
        finding.nodes = {evidence.saved[loop].id};
        finding.message +=
            concat(" The loop", evidence.at(finding.nodes.front()), " runs ", formatCount(inLoop / calls),
                   " of them: scripting removes Python from a loop, but not its ops.");
    }
    finding.message += isVirtual ? "" : evidence.caveat();
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
