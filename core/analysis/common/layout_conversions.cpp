#include "core/analysis/common/rules.h"
#include "core/analysis/facts/surroundings.h"
#include "core/analysis/names/kernels.h"
#include "core/support/text.h"

#include <string>

namespace fusescope::analysis::rules {

void layoutConversions(const Evidence& evidence, Findings& findings) {
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Layout});
    if (device == nullptr || device->index == Breakdown::cpu)
        return;
    const Shares& shares = device->judged;
    const std::int64_t time = shares[Part::Layout];
    const run::EventId longest = shares.shareOf(time) < 0.01 || 20 * time < shares.computingNs()
                                     ? 0
                                     : Evidence::longestOf(*device, Part::Layout);
    if (longest == 0)
        return;
    const run::Trace& trace = evidence.trace;
    const std::string name = shortKernelName(trace.names[trace.events[longest].name]);
    const run::EventId op = owningOp(trace, trace.events[longest]);
    const bool isCudnns = contains(lowerCase(name), "hwc");
    findings.push_back({
        .code = "layout-conversions",
        .title = concat(formatShare(static_cast<double>(time) / static_cast<double>(shares.computingNs())),
                        " of the computing only changes layouts"),
        .message = concat("Kernels such as ", name,
                          op != 0 ? ", from " + trace.names[trace.events[op].name] + "," : "", " took ",
                          formatDuration(time), '.',
                          isCudnns ? " cuDNN's fastest convolutions want channels innermost, and it converts "
                                     "each tensor there and back."
                                   : ""),
        .advice = isCudnns ? "Keep the model and its inputs in that layout: "
                             ".to(memory_format=torch.channels_last), or channels_last_3d."
                           : "Keep tensors in the layout that the next op wants, in place of transposing "
                             "them each time.",
        .stakeNs = time,
        .event = longest,
        .remedy = {.device = device->index, .parts = {Part::Layout}},
    });
    if (isCudnns)
        findings.back().setting = {"--apply", "channels-last"};
}

} // namespace fusescope::analysis::rules
