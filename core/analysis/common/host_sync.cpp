#include "core/analysis/common/rules.h"

#include "core/support/text.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis::rules {
namespace {

constexpr double worthTelling = 0.02;

struct Waits : Tally, WaitCost {
    std::vector<ir::NodeId> nodes;
};

/// A convolution waits for the GPU only while cuDNN times its candidates.
Finding autotuning(const run::Trace& trace, run::NameId op, const Waits& waits) {
    return {
        .code = "not-warmed-up",
        .title = "cuDNN was still timing its algorithms",
        .message =
            concat(trace.names[op], " waited for the GPU ", plural(waits.count, "time"), ", for ",
                   formatDuration(waits.ns),
                   " in all. With torch.backends.cudnn.benchmark on, cuDNN tries its algorithms the first "
                   "time that it meets each shape, so these times are not what later calls take."),
        .advice = "Warm up with every shape before profiling. If shapes keep changing, turn benchmark off.",
        .stakeNs = waits.ns + waits.idleAfterNs,
        .plan = waits.nodes.empty() ? 0 : 1,
        .nodes = waits.nodes,
        .call = trace.events[waits.longest].call,
        .event = waits.longest,
    };
}

} // namespace

void hostSync(const Evidence& evidence, Findings& findings) {
    if (!evidence.run.gpuMeasured || evidence.breakdown.isTooShort)
        return;
    const run::Trace& trace = evidence.trace;
    std::map<run::NameId, Waits> byOp;
    for (const Sums::Row& row : evidence.sums.rows) {
        // A wait outside every op is a measurement's own, such as the one that ends each call.
        if (!row.isBlocking || row.outerOp == 0 || row.isNested)
            continue;
        Waits& waits = byOp[row.outerOp];
        waits += row;
        waits.copyingNs += row.waits.copyingNs;
        waits.idleAfterNs += row.waits.idleAfterNs;
        if (row.node != 0 && std::ranges::count(waits.nodes, row.node) == 0)
            waits.nodes.push_back(row.node);
    }
    const GpuSummary& gpu = evidence.sums.gpu;
    for (const auto& [name, waits] : byOp) {
        if (static_cast<double>(waits.ns) < worthTelling * static_cast<double>(gpu.busyNs + gpu.idleNs))
            continue;
        if (isConvolution(trace.names[name])) {
            findings.push_back(autotuning(trace, name, waits));
            continue;
        }
        const bool forCopies = 2 * waits.copyingNs > waits.ns;
        findings.push_back({
            .code = "host-sync",
            .title = concat(trace.names[name], " makes the host wait for the GPU"),
            .message = concat(trace.names[name], waits.nodes.empty() ? "" : evidence.at(waits.nodes.front()),
                              " blocked in ", trace.names[trace.events[waits.longest].name], ' ',
                              plural(waits.count, "time"), ", for ", formatDuration(waits.ns), " in all.",
                              forCopies ? concat(" For ", formatDuration(waits.copyingNs),
                                                 " of that the GPU was copying, not computing.")
                                        : "",
                              " After the waits it stood idle for ", formatDuration(waits.idleAfterNs), '.'),
            .advice = forCopies ? "The copies cost more than the waiting. Copy less, or a step ahead."
                                : "Keep values on the GPU: avoid .item(), conditions on tensors, nonzero and "
                                  "boolean indexing in the hot path.",
            .stakeNs = waits.idleAfterNs,
            .plan = waits.nodes.empty() ? 0 : 1,
            .nodes = waits.nodes,
            .call = trace.events[waits.longest].call,
            .event = waits.longest,
        });
        if (const Breakdown::Device* device = evidence.mainGpu())
            findings.back().remedy = {.device = device->index, .waitsIn = name};
    }
}

} // namespace fusescope::analysis::rules
