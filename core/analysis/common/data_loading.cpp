#include "core/analysis/common/rules.h"
#include "core/analysis/facts/gpu_summary.h"
#include "core/support/text.h"

#include <algorithm>
#include <string>

namespace fusescope::analysis::rules {

void dataLoading(const Evidence& evidence, Findings& findings) {
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Loading});
    if (device == nullptr || device->judged.shareOf(device->judged[Part::Loading]) < 0.05)
        return;
    const run::Trace& trace = evidence.trace;
    const std::int64_t idleNs = device->judged[Part::Loading];
    const run::EventId longest = evidence.longestOf(*device, Part::Loading);
    const std::string name = longest != 0 ? trace.names[trace.events[longest].name] : "";
    const bool hasNoWorkers = contains(name, "SingleProcess");
    const bool isUnpinned = std::ranges::any_of(
        trace.names, [](const std::string& each) { return contains(each, "HtoD (Pageable"); });
    findings.push_back({
        .code = "data-loading",
        .title = concat(evidence.subject(*device), " waits for data ",
                        formatShare(device->judged.shareOf(idleNs)), " of the time"),
        .message = concat(
            "It stood idle for ", formatDuration(idleNs), " while the host was in a DataLoader",
            hasNoWorkers ? ", which has no workers and so prepares each batch between two steps." : "."),
        .advice = concat(
            hasNoWorkers
                ? "Give the DataLoader num_workers, so that the next batch is ready when the step ends."
            : contains(name, "MultiProcessing") ? "Its workers cannot keep up. Raise num_workers, or make "
                                                  "each sample cheaper to read and decode."
                                                : "Prepare batches in other processes, with num_workers.",
            isUnpinned ? " With pin_memory=True its copy to the GPU is quicker too." : ""),
        .stakeNs = idleNs,
        .event = longest,
    });
}

} // namespace fusescope::analysis::rules
