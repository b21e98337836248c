#include "core/analysis/torchscript/rules.h"

#include "core/analysis/common/data_dependence.h"
#include "core/analysis/facts/fusion_summary.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {

void foreseenHostSync(const Evidence& evidence, Findings& findings) {
    using Index = ir::Graph::Index;
    if (evidence.run.device != run::Device::Preview || evidence.run.outcome != run::Outcome::Completed)
        return;
    std::map<Index, std::int64_t> runs;
    const std::vector<std::int64_t> runsByNode = countRuns(evidence.run, evidence.steady);
    for (ir::NodeId node = 1; node <= evidence.program.nodes.size(); ++node)
        if (const Index origin = evidence.saved.originOf(node);
            runsByNode[node] > 0 && origin != ir::Graph::none &&
            evidence.kindOf(node) == evidence.saved[origin].kind)
            runs[origin] += runsByNode[node];
    const DataDependence dependence(evidence);
    std::vector<std::pair<Index, std::int64_t>> places;
    std::ranges::copy_if(runs, std::back_inserter(places),
                         [&](const auto& each) { return dependence.waits(each.first); });
    if (places.empty())
        return;
    std::ranges::stable_sort(places, std::greater(), &std::pair<Index, std::int64_t>::second);

    Finding finding{
        .code = "host-sync",
        .advice =
            "Keep values on the GPU. Select with torch.where, or multiply by the mask, so that sizes stay "
            "fixed. Read numbers and test conditions once, outside loops.",
        .plan = 1};
    std::int64_t total = 0;
    for (const auto& [index, count] : places) {
        finding.nodes.push_back(evidence.saved[index].id);
        total += count;
    }
    const auto timesEach = [&](std::int64_t count) {
        const double each = static_cast<double>(count) / static_cast<double>(evidence.callCount());
        return each == 1 ? "once" : formatAverage(each) + " times";
    };
    finding.title = concat("On a GPU, the host would wait for it ", timesEach(total), " in each call");
    finding.message = concat(
        dependence.nameOf(places.front().first), evidence.at(finding.nodes.front()),
        " needs values from the GPU before the host can go on, ", timesEach(places.front().second),
        " in a call.",
        places.size() > 1 ? concat(" The rest are in ", plural(std::ssize(places) - 1, "other place"), '.')
                          : "",
        " Only a capture on a GPU can time the waits.");
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
