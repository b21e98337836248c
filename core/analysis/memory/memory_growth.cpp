// A line's tensors pile up if, at the fullest moment between two steps, some from each of several steps are
// alive, up to the last steps, and none that had been kept for long was let go. That tells a leak from a
// cache that is replaced in each step, from a buffer of fixed length, and from state that is made once.

#include "core/analysis/memory/memory_rules.h"

#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::analysis::rules {
namespace {

using run::Allocation;
using run::MemoryKind;

constexpr std::size_t leastSteps = 4;
constexpr Id slackSteps = 2;
constexpr std::int64_t leastBytes = 1 << 20;

struct Site {
    std::vector<std::pair<Id, const Allocation*>> kept; ///< With their steps, in order.
    bool shrinks = false;
};

bool isModelsOwn(const Allocation& block) {
    return block.isRest || block.kind == MemoryKind::Parameter || block.kind == MemoryKind::Optimizer;
}

/// By the steps' kinds, the last step of each. Calls are all of one kind.
std::map<std::string_view, Id> lastSteps(const run::Trace& trace) {
    std::map<std::string_view, Id> last{{"", trace.calls.size()}};
    for (Id id = 1; id <= trace.steps.size(); ++id)
        last[trace.steps[id].kind] = id;
    return last;
}

struct Pile {
    Blocks blocks;
    std::int64_t bytes = 0;
    std::set<Id> steps;
};

Pile pileAt(const run::Run& run, int device, std::int64_t time) {
    const run::Trace& trace = run.trace;
    // Where no line is known, like tensors are told by their size.
    std::map<std::tuple<ir::LocationId, run::NameId, ir::NodeId, std::int64_t>, Site> sites;
    for (const Allocation& block : trace.allocations.blocks) {
        const Id step =
            block.device == device && block.start <= time ? stepAtOrBefore(trace, block.start) : 0;
        const bool isKept = block.end > time;
        if (step == 0 || isModelsOwn(block) ||
            (!isKept && stepAtOrBefore(trace, block.end) <= step + slackSteps))
            continue;
        Site& site = sites[{block.location, block.op, block.node,
                            block.location == 0 && block.op == 0 ? block.bytes : 0}];
        site.shrinks = site.shrinks || !isKept;
        if (isKept)
            site.kept.emplace_back(step, &block);
    }
    const std::map<std::string_view, Id> last = lastSteps(trace);
    Pile pile;
    for (const auto& [place, site] : sites) {
        std::set<Id> steps;
        for (const auto& [step, block] : site.kept)
            steps.insert(step);
        if (site.shrinks || steps.size() < leastSteps)
            continue;
        const Id newest = *steps.rbegin();
        const Id end = last.at(trace.steps.empty() ? "" : std::string_view(trace.steps[newest].kind));
        // A line may keep something only now and then, so it is given as long as it usually waits.
        const Id usualGap = (newest - *steps.begin()) / static_cast<Id>(steps.size() - 1);
        if (newest + usualGap + slackSteps < end || (newest - *steps.begin()) < end / 10)
            continue;
        pile.steps.merge(steps);
        for (const auto& [step, block] : site.kept) {
            pile.blocks.push_back(block);
            pile.bytes += block->bytes;
        }
    }
    return pile;
}

} // namespace

std::optional<Finding> memoryGrowth(const run::Run& run, const MemoryUse& use) {
    constexpr std::size_t mostMoments = 6;
    std::vector<std::int64_t> moments;
    for (const run::MemorySpan& span : run.trace.allocations.spans)
        if (span.start == span.end)
            moments.push_back(span.start);
    Pile pile;
    for (const std::int64_t time : std::span(moments).last(std::min(moments.size(), mostMoments)))
        if (Pile then = pileAt(run, use.peak.device, time); then.bytes > pile.bytes)
            pile = std::move(then);
    if (pile.bytes < std::max(leastBytes, use.peak.bytes / 100))
        return std::nullopt;

    const std::vector<Holder> holders = holdersOf(run, pile.blocks);
    const Id steps = *pile.steps.rbegin() - *pile.steps.begin() + 1;
    const std::int64_t each = std::max<std::int64_t>(pile.bytes / steps, 1);
    const std::string unit = stepInWords(run, 1).substr(0, 4);
    const bool isOfGraphs = std::ranges::count(pile.blocks, MemoryKind::Activation, &Allocation::kind) * 2 >
                            std::ssize(pile.blocks);
    const bool fillsUp = use.capacityBytes > use.peak.bytes && run.trace.allocations.failures.empty();
    Finding finding{
        .code = "memory-growth",
        .title = concat("Memory grows by ", formatMemory(each), " in each ", unit),
        .message = concat(
            plural(std::ssize(pile.blocks), "tensor"), " from ", plural(steps, unit),
            " were all still alive, and held ", formatMemory(pile.bytes), ": ", largestInWords(holders), '.',
            isOfGraphs ? " They were saved for a backward pass that never came." : "",
            fillsUp ? concat(" At this rate the GPU is full after about ",
                             plural((use.capacityBytes - use.peak.bytes) / each, "more " + unit), '.')
                    : ""),
        .advice =
            isOfGraphs
                ? "Something keeps a result, such as a loss in a list or in a running sum, and with it "
                  "autograd's whole graph. Keep its .item() or .detach(), or run under torch.no_grad()."
            : use.peak.device == run::hostDevice
                ? "Find what keeps that line's results, such as a list, and keep only what you need of them."
                : "Find what keeps that line's results, such as a list, and keep their .item() or "
                  ".detach().cpu() instead."};
    placeAt(holders, finding);
    return finding;
}

} // namespace fusescope::analysis::rules
