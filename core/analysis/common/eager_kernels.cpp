#include "core/analysis/common/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

/// With with_stack=True, Python's calls are ranges: "nn.Module: Linear_3" and "net.py(14): forward".
struct PlaceInTrace {
    PlaceInTrace(const run::Trace& trace, run::EventId event) {
        constexpr std::string_view moduleMark = "nn.Module: ";
        for (; event != 0; event = trace.events[event].parent) {
            const std::string_view name = trace.names[trace.events[event].name];
            if (moduleClass.empty() && name.starts_with(moduleMark))
                moduleClass = name.substr(moduleMark.size(), name.rfind('_') - moduleMark.size());
            const std::size_t open = name.find(".py(");
            const std::size_t close = name.find("): ", open);
            if (!source.empty() || close == name.npos || name.starts_with("torch/") ||
                contains(name, "/torch/"))
                continue;
            const std::string_view path = name.substr(0, open + 3);
            source = concat(path.substr(path.find_last_of("/\\") + 1), ':',
                            name.substr(open + 4, close - open - 4));
            function = name.substr(close + 3);
        }
    }

    std::string moduleClass;
    std::string function;
    std::string source; ///< Where that function begins, which is all that the profiler keeps.
};

bool isOfOptimizer(std::string_view op) {
    return contains(op, "::_foreach_") || contains(op, "::_fused_");
}

} // namespace

void worthCompilingInTrace(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.2;
    constexpr std::int64_t leastKernels = 50;
    constexpr std::size_t mostOpsNamed = 3;
    const run::Trace& trace = evidence.trace;
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Elementwise, Part::Reduction});
    if (device == nullptr || device->index == Breakdown::cpu)
        return;
    std::map<run::NameId, Tally> byOp;
    Tally all;
    for (const Sums::Row& row : evidence.sums.rows) {
        if (row.kind != run::EventKind::Kernel || !row.inOp ||
            run::ownerOf(trace, row.stream) != device->index || !ir::isAten(trace.names[row.outerOp]) ||
            isOfOptimizer(trace.names[row.outerOp]))
            continue;
        const Part part = partOfKernel(trace.names[row.name], trace.names[row.op]);
        if (part == Part::Elementwise || part == Part::Reduction) {
            byOp[row.outerOp] += row;
            all += row;
        }
    }
    // Kernels on several streams overlap, and warm-up is in the sums and not in the breakdown.
    const Shares& shares = device->judged;
    const std::int64_t stakeNs = std::min(all.ns, shares[Part::Elementwise] + shares[Part::Reduction]);
    if (all.count < leastKernels || shares.shareOf(stakeNs) < leastShare)
        return;
    std::vector<std::pair<run::NameId, Tally>> ops(byOp.begin(), byOp.end());
    std::ranges::stable_sort(ops, std::greater(), [](const auto& each) { return each.second.ns; });
    ops.resize(std::min(ops.size(), mostOpsNamed));
    std::vector<std::string> named;
    for (const auto& [op, tally] : ops) {
        const PlaceInTrace place(trace, tally.longest);
        named.push_back(concat(
            trace.names[op], " (", formatDuration(tally.ns),
            place.source.empty() ? "" : concat(", the longest in ", place.function, " at ", place.source),
            place.moduleClass.empty() ? "" : concat(" of a ", place.moduleClass), ')'));
    }
    const std::string source = PlaceInTrace(trace, ops.front().second.longest).source;
    findings.push_back(
        {.code = "worth-compiling",
         .title =
             concat(formatShare(shares.shareOf(stakeNs)), " of the time is in eager ops that would fuse"),
         .message = concat(
             plural(all.count, "kernel"),
             " of elementwise ops, reductions and copies run one by one, most "
             "of all ",
             join(named, "; "), ". Fusing them could save at most ", formatDuration(stakeNs), '.',
             source.empty() ? " Profile with with_stack=True to see their modules and functions." : ""),
         .advice =
             "Call torch.compile(model) in the model's place, or .compile() on each of its repeated layers.",
         .source = source,
         .stakeNs = stakeNs,
         .event = ops.front().second.longest});
}

} // namespace fusescope::analysis::rules
