#include "core/analysis/torchscript/rules.h"

#include "core/support/text.h"

namespace fusescope::analysis::rules {

void notWarmedUp(const Evidence& evidence, Findings& findings) {
    const run::CallId last = evidence.trace.calls.size();
    if (last == 0 || !evidence.trace.calls[last].profiled || evidence.run.outcome != run::Outcome::Completed)
        return;
    findings.push_back({
        .code = "not-warmed-up",
        .title = "The calls ended before the plan was optimized",
        .message =
            concat("Call ", last,
                   ", the last, was still being profiled, so its time and its graph are not "
                   "what later calls would get. Fusion starts on the second call with the same inputs, or "
                   "the third with gradients on."),
        .advice = "Set no number of calls, and the model is called until the plan settles.",
        .call = last,
    });
}

} // namespace fusescope::analysis::rules
