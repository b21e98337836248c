#include "sessions/migrations.h"

namespace fusescope::sessions::format {

void migrate(run::Run& run, int version) {
    if (version >= 2)
        return;
    // Format 2 added columns, which read as empty. Those of `runs` were entries of the environment, or
    // implied.
    using run::Origin;
    run.origin = run.device != run::Device::Imported ? Origin::Capture
                 : fact(run, "source") == "JIT log"  ? Origin::Log
                 : run.program.passes.empty()        ? Origin::Trace
                                                     : Origin::Text;
    run.frontend = run.origin == Origin::Trace ? run::Frontend::None : run::Frontend::TorchScript;
    run.setup = {.variant = fact(run, "variant"),
                 .backward = fact(run, "backward") == "true",
                 .gradMode = run.environment.contains("grad_mode"),
                 .nodesOnly = fact(run, "recorded") == "nodes",
                 .bailouts = fact(run, "executor") == "bailout",
                 .traced = fact(run, "traced") == "true",
                 .tracedBatch = std::strtoll(fact(run, "traced_batch").c_str(), nullptr, 10)};
    run.startupNs = std::strtoll(fact(run, "startup_ns").c_str(), nullptr, 10);
    run.raisesUnless = fact(run, "raises_unless");
    run.redacted = run.environment.contains("redacted");
}

} // namespace fusescope::sessions::format
