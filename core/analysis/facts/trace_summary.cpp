#include "core/analysis/facts/trace_summary.h"

#include "core/analysis/sums/cache.h"
#include "core/ir/source.h"
#include "core/run/trace_steps.h"
#include "core/support/median.h"
#include "core/support/text.h"

namespace fusescope::analysis {
namespace {

void describeBatches(const run::Run& run, const Breakdown& breakdown, std::vector<std::string>& sentences) {
    struct Kind {
        std::vector<std::int64_t> times;
        std::vector<std::int64_t> requests;
        std::vector<std::int64_t> tokens;
    };
    std::map<std::string_view, Kind, std::greater<>> kinds;
    for (std::size_t at = 0; at < breakdown.steps.size(); ++at)
        if (const auto batch = run::batchOf(run.trace, breakdown.steps[at].call)) {
            const Shares& shares = breakdown.devices.front().steps[at];
            Kind& kind = kinds[batch->kind];
            kind.times.push_back(shares.totalNs());
            kind.requests.push_back(batch->requests);
            kind.tokens.push_back(batch->tokens);
        }
    for (const auto& [name, kind] : kinds) {
        const std::int64_t tokens = median(kind.tokens);
        sentences.push_back(concat(
            kind.times.size() == 1
                ? concat("Its one ", name, " step")
                : concat("Of ", plural(std::ssize(kind.times), concat(name, " step")), ", a usual one"),
            " takes ", formatDuration(median(kind.times)), " for ",
            tokens > 0 ? plural(tokens, "token") + " of " : "", plural(median(kind.requests), "request"),
            '.'));
    }
}

std::string costliestOp(const run::Run& run, const OpCosts& costs) {
    constexpr std::size_t longestName = 60;
    std::map<std::string_view, OpCosts::Op> byName;
    for (const OpCosts::Op& op : costs.ops)
        if (op.part != Part::Communication) {
            OpCosts::Op& all = byName[op.name];
            all.ns += op.ns;
            all.nodes.insert(all.nodes.end(), op.nodes.begin(), op.nodes.end());
        }
    const auto top = std::ranges::max_element(byName, {}, [](const auto& each) { return each.second.ns; });
    const std::int64_t wholeNs = costs.totalNs - costs.withoutOpNs;
    if (top == byName.end() || top->second.ns <= wholeNs / 10)
        return {};
    auto& [name, op] = *top;
    costs.sortByLine(op.nodes);
    const std::string source = op.nodes.empty() ? "" : ir::sourceLabel(run.program, op.nodes.front());
    return concat("The costliest op is ", name.substr(0, longestName), ", with ",
                  formatShare(static_cast<double>(op.ns) / static_cast<double>(wholeNs)),
                  run.gpuMeasured ? " of the GPU's work" : " of the time in ops that compute",
                  source.empty() ? "" : ", most of all at " + source, '.');
}

} // namespace

std::vector<std::string> summarizeTrace(const run::Run& run, const Breakdown& breakdown, bool hasFindings) {
    constexpr double busyShare = 0.9;
    std::vector<std::string> sentences;
    if (breakdown.devices.empty() || breakdown.isTooShort)
        return sentences;
    describeBatches(run, breakdown, sentences);
    const OpCosts costs(run, {});
    if (const auto share = utilizationOf(costs, breakdown))
        sentences.push_back(concat("Its matmuls, convolutions and attention use ", formatShare(*share),
                                   " of the GPU's peak FLOPS."));
    sentences.push_back(costliestOp(run, costs));
    if (!costs.nodes.empty() && costs.withoutOpNs > costs.totalNs / 20)
        sentences.push_back(concat("Figures about ops leave out ", formatDuration(costs.withoutOpNs),
                                   " of kernels whose launches are not in the trace."));
    const Shares& shares = breakdown.devices.front().judged;
    const auto last = run::batchOf(run.trace, run.trace.calls.size());
    if (!hasFindings && run.gpuMeasured && shares.shareOf(shares.computingNs()) >= busyShare)
        sentences.push_back(concat("A faster host would gain nothing, and only faster kernels can.",
                                   last && last->kind == "decode"
                                       ? " A decode step reads its weights however few requests it has, "
                                         "so more requests at once give more tokens a second."
                                       : ""));
    return sentences;
}

std::optional<double> utilizationOf(const OpCosts& costs, const Breakdown& breakdown) {
    std::int64_t wallNs = 0;
    for (const Breakdown::Device& device : breakdown.devices)
        wallNs += device.whole.totalNs() - device.whole[Part::Untraced];
    return costs.utilization(wallNs);
}

std::vector<std::string> whatTraceLacks(const run::Run& run) {
    const std::string lacks = run::fact(run, "lacks");
    std::vector<std::string> options;
    if (contains(lacks, "ops"))
        options.emplace_back("ProfilerActivity.CPU among its activities, for the op behind each kernel");
    if (contains(lacks, "shapes"))
        options.emplace_back("record_shapes=True, for the graph and each op's FLOPs and roof");
    if (contains(lacks, "stacks"))
        options.emplace_back("with_stack=True, for modules and lines");
    std::vector<std::string> sentences;
    if (!options.empty())
        sentences.push_back(concat("To see more, profile with ", join(options, "; and "), '.'));
    std::int64_t allNs = 0;
    std::int64_t replayedNs = 0;
    for (const Sums::Row& row : sumsOver(run, {}).rows) {
        allNs += row.onGpu() ? row.ns : 0;
        replayedNs += row.inGraphs > 0 && row.node == 0 ? row.ns : 0;
    }
    if (replayedNs > allNs / 5)
        sentences.emplace_back(
            "A CUDA graph's replay shows only kernels. For their ops, shapes and lines, profile its "
            "capture too, and open the two traces together.");
    const auto beginsCapture = [](const std::string& name) { return name.ends_with("StreamBeginCapture"); };
    if (std::ranges::any_of(run.trace.names, beginsCapture) &&
        std::ranges::none_of(run.trace.launches, &run::Launch::inGraph))
        sentences.emplace_back("This is of a CUDA graph's capture, which runs none of its kernels. Open it "
                               "together with a trace of the replay.");
    return sentences;
}

} // namespace fusescope::analysis
