#include "core/analysis/findings/rules.h"

#include "core/analysis/gpu_summary.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

constexpr double worthTelling = 0.02;

bool blocks(std::string_view call) {
    return call.find("Synchronize") != std::string_view::npos || call == "cudaMemcpy" ||
           call == "hipMemcpy" || call == "hipMemcpyWithStream";
}

struct Waits {
    std::int64_t count = 0;
    std::int64_t totalNs = 0;
    profiler::EventId longest = 0;
    std::vector<ir::NodeId> nodes;
};

} // namespace

void hostSync(const Evidence& evidence, Findings& findings) {
    if (!evidence.run.gpuMeasured)
        return;
    const profiler::Trace& trace = evidence.trace;
    std::map<profiler::NameId, Waits> byOp;
    for (profiler::EventId id = 1; id <= trace.events.size(); ++id) {
        const profiler::Event& call = trace.events[id];
        if (call.kind != profiler::EventKind::Api || !evidence.steady.holds(call) ||
            !blocks(trace.names[call.name]))
            continue;
        // A wait outside every op is a measurement's own, such as the one that ends each call.
        profiler::EventId op = owningOp(trace, call);
        if (op == 0 || trace.events[call.parent].kind == profiler::EventKind::Api)
            continue;
        for (profiler::EventId outer = op; outer != 0; outer = trace.events[outer].parent)
            op = trace.names[trace.events[outer].name].starts_with("aten::") ? outer : op;
        Waits& waits = byOp[trace.events[op].name];
        ++waits.count;
        waits.totalNs += call.durationNs();
        if (waits.longest == 0 || call.durationNs() > trace.events[waits.longest].durationNs())
            waits.longest = id;
        if (call.node != 0 && std::ranges::count(waits.nodes, call.node) == 0)
            waits.nodes.push_back(call.node);
    }
    const GpuSummary gpu = byOp.empty() ? GpuSummary() : summarizeGpu(trace, evidence.steady);
    for (const auto& [name, waits] : byOp) {
        if (static_cast<double>(waits.totalNs) < worthTelling * static_cast<double>(gpu.busyNs + gpu.idleNs))
            continue;
        findings.push_back({
            .code = "host-sync",
            .title = concat(trace.names[name], " makes the host wait for the GPU"),
            .message = concat(trace.names[name], waits.nodes.empty() ? "" : evidence.at(waits.nodes.front()),
                              " blocked in ", trace.names[trace.events[waits.longest].name], ' ',
                              plural(waits.count, "time"), ", for ", formatDuration(waits.totalNs),
                              " in all. After each wait the GPU's queue is empty."),
            .advice =
                "Keep values on the GPU: avoid .item(), `if tensor`, nonzero and boolean indexing in the hot "
                "path, and copy from pinned memory with non_blocking=True.",
            .stakeNs = waits.totalNs,
            .plan = waits.nodes.empty() ? 0 : 1,
            .nodes = waits.nodes,
            .call = trace.events[waits.longest].call,
            .event = waits.longest,
        });
    }
}

} // namespace fusescope::analysis::rules
