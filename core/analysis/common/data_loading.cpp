#include "core/analysis/common/rules.h"
#include "core/support/text.h"

#include <algorithm>
#include <string>

namespace fusescope::analysis::rules {

namespace {

struct Loading {
    std::int64_t ns = 0;
    run::EventId longest = 0;
    std::string title;
    std::string message;
};

std::optional<Loading> measuredLoading(const Evidence& evidence) {
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Loading});
    if (device == nullptr || device->judged.shareOf(device->judged[Part::Loading]) < 0.05)
        return std::nullopt;
    const std::int64_t idleNs = device->judged[Part::Loading];
    return Loading{
        idleNs, Evidence::longestOf(*device, Part::Loading),
        concat(evidence.subject(*device), " waits for data ", formatShare(device->judged.shareOf(idleNs)),
               " of the time"),
        concat("It stood idle for ", formatDuration(idleNs), " while the host was in a DataLoader")};
}

/// A loader takes the host as long beside any GPU. The rest of a preview's step is longer than on one.
std::optional<Loading> loadingInPreview(const Evidence& evidence) {
    constexpr std::int64_t leastNs = 1'000'000;
    constexpr std::int64_t longAnywayNs = 50'000'000;
    Tally all;
    for (const Sums::Row& row : evidence.sums.rows)
        if (row.kind == run::EventKind::Range && evidence.steadyNs() > 0 &&
            partOfHostRange(evidence.trace.names[row.name]) == Part::Loading)
            all += row;
    Loading loading{all.ns, all.longest};
    const std::int64_t each = loading.ns / evidence.callCount();
    if (each < leastNs || (20 * each < evidence.steadyNs() && each < longAnywayNs))
        return std::nullopt;
    loading.title = concat("Each step waits ", formatDuration(each), " for data");
    loading.message = concat("Of the ", formatDuration(std::max(each, evidence.steadyNs())),
                             " that a step takes here, no GPU would shorten the ", formatDuration(each),
                             " that the host is in a DataLoader");
    return loading;
}

} // namespace

void dataLoading(const Evidence& evidence, Findings& findings) {
    const bool isPreview = evidence.run.device == run::Device::Preview && !evidence.steady.steps.empty();
    const std::optional<Loading> loading = isPreview ? loadingInPreview(evidence) : measuredLoading(evidence);
    if (!loading)
        return;
    const run::Trace& trace = evidence.trace;
    const run::EventId longest = loading->longest;
    const std::string name = longest != 0 ? trace.names[trace.events[longest].name] : "";
    const bool hasNoWorkers = contains(name, "SingleProcess");
    const bool isUnpinned = std::ranges::any_of(
        trace.names, [](const std::string& each) { return contains(each, "HtoD (Pageable"); });
    findings.push_back({
        .code = "data-loading",
        .title = loading->title,
        .message = concat(
            loading->message,
            hasNoWorkers ? ", which has no workers and so prepares each batch between two steps." : "."),
        .advice = concat(
            hasNoWorkers
                ? "Give the DataLoader num_workers, so that the next batch is ready when the step ends."
            : contains(name, "MultiProcessing") ? "Its workers cannot keep up. Raise num_workers, or make "
                                                  "each sample cheaper to read and decode."
                                                : "Prepare batches in other processes, with num_workers.",
            isUnpinned ? " With pin_memory=True its copy to the GPU is quicker too." : ""),
        .stakeNs = loading->ns,
        .event = longest,
    });
    if (const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Loading}))
        findings.back().remedy = {.device = device->index, .parts = {Part::Loading}};
}

} // namespace fusescope::analysis::rules
