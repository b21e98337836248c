#include "core/analysis/common/rules.h"
#include "core/analysis/facts/surroundings.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

namespace fusescope::analysis::rules {
namespace {

struct Copies : Tally {
    std::int64_t bytes = 0;
};

/// `name` is such as "Memcpy HtoD (Pinned -> Device)".
std::string directionOf(std::string_view name) {
    const char* memory = contains(name, "Pinned")     ? "pinned host memory"
                         : contains(name, "Pageable") ? "pageable host memory"
                                                      : "the host";
    return contains(name, "HtoD")    ? concat("from ", memory, " to the GPU")
           : contains(name, "DtoH")  ? concat("from the GPU to ", memory)
           : contains(name, "PtoP")  ? "between GPUs"
           : contains(name, "emset") ? "to fill the GPU's memory"
                                     : "within the GPU";
}

std::string adviceOnCopies(std::string_view name, const Shares& shares) {
    if (!contains(name, "HtoD") && !contains(name, "DtoH"))
        return "Look at the op that makes them for a clone(), a contiguous() or a to() that is not needed.";
    if (contains(name, "Pageable"))
        return "Copy through pinned memory: pin_memory(), and non_blocking=True. Keep on the GPU whatever "
               "does not change.";
    return concat(
        "Copy less: keep on the GPU whatever does not change between steps, or send it in a smaller dtype.",
        2 * shares.computingNs() < shares[Part::Copies]
            ? concat(" Overlapping would hide no more than the ", formatDuration(shares.computingNs()),
                     " that the GPU computes.")
            : " Or copy a step ahead, on a stream of its own.");
}

} // namespace

void copyBound(const Evidence& evidence, Findings& findings) {
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Copies});
    if (device == nullptr || device->index == Breakdown::cpu ||
        device->judged.shareOf(device->judged[Part::Copies]) < 0.1)
        return;
    const run::Trace& trace = evidence.trace;
    std::map<run::NameId, Copies> byName;
    for (const Sums::Row& row : evidence.sums.rows) {
        if (!row.onGpu() || run::ownerOf(trace, row.stream) != device->index ||
            (row.kind == run::EventKind::Kernel && partOfKernel(trace.names[row.name]) != Part::Copies))
            continue;
        byName[row.name] += row;
        byName[row.name].bytes += row.bytes;
    }
    if (byName.empty())
        return;
    const auto& [name, copies] =
        *std::ranges::max_element(byName, {}, [](const auto& entry) { return entry.second.ns; });
    const run::Event& longest = trace.events[copies.longest];
    const run::EventId op = outermostOp(trace, longest);
    const std::int64_t exposedNs = device->judged[Part::Copies];
    findings.push_back({
        .code = "copy-bound",
        .title = concat(evidence.subject(*device), " only copies for ",
                        formatShare(device->judged.shareOf(exposedNs)), " of the time"),
        .message =
            concat(plural(copies.count, "copy", "copies"), ' ', directionOf(trace.names[name]), " took ",
                   formatDuration(copies.ns),
                   copies.bytes > 0
                       ? concat(", for ", formatBytes(copies.bytes), " at ",
                                formatBandwidth(copies.bytes,
                                                static_cast<double>(std::max<std::int64_t>(copies.ns, 1))))
                       : "",
                   '.',
                   op != 0 ? concat(" The longest is from ", trace.names[trace.events[op].name],
                                    longest.node != 0 ? evidence.at(longest.node) : "", '.')
                           : ""),
        .advice = adviceOnCopies(trace.names[name], device->judged),
        .stakeNs = exposedNs,
        .event = copies.longest,
        .remedy = {.device = device->index, .parts = {Part::Copies}},
    });
}

} // namespace fusescope::analysis::rules
