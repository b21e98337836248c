#include "core/analysis/common/rules.h"
#include "core/analysis/names/kernels.h"
#include "core/run/trace_steps.h"
#include "core/support/text.h"

#include <string>

namespace fusescope::analysis::rules {

void exposedCommunication(const Evidence& evidence, Findings& findings) {
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Communication});
    if (device == nullptr || device->judged.shareOf(device->judged[Part::Communication]) < 0.03)
        return;
    const run::Trace& trace = evidence.trace;
    const std::int64_t exposedNs = device->judged[Part::Communication];
    const run::EventId longest = Evidence::longestOf(*device, Part::Communication);
    const std::string name = longest != 0 ? shortKernelName(trace.names[trace.events[longest].name]) : "";
    const bool sendsFloats =
        contains(name, "AllReduce") && (contains(name, "_float") || contains(name, "_f32"));
    const bool trains = !run::batchOf(trace, 1);
    findings.push_back({
        .code = "exposed-communication",
        .title = concat("Collectives take ", formatShare(device->judged.shareOf(exposedNs)),
                        " of the time, with nothing computed meanwhile"),
        .message = concat("No computing hides ", formatDuration(exposedNs), " of communication",
                          evidence.breakdown.devices.size() > 1 ? " on " + device->name() : "", '.',
                          name.empty() ? "" : concat(" The longest is ", name, '.')),
        .advice =
            !trains ? "Spread the model over fewer GPUs if it fits, and run more copies of it: tensor "
                      "parallelism stops to communicate twice in every layer."
                    : concat("Communicate less often, by accumulating gradients under no_sync()",
                             sendsFloats ? ", or send them in half precision, with DDP's bf16_compress_hook."
                                         : ", or give each rank more work."),
        .stakeNs = exposedNs,
        .event = longest,
        .remedy = {.device = device->index, .parts = {Part::Communication}},
    });
}

} // namespace fusescope::analysis::rules
