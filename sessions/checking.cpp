#include "core/support/text.h"
#include "sessions/protocol.h"
#include "sessions/recording.h"
#include "sessions/worker.h"

#include <nlohmann/json.hpp>

namespace fusescope::sessions {
namespace {

std::string howGroupsRan(const profiler::Run& run) {
    if (run.program.groups.empty())
        return "";
    return run.device == profiler::Device::Cuda ? ", with groups fused on the GPU"
                                                : ", with groups fused in NNC's CPU evaluator";
}

} // namespace

void checkResults(const Job& job, profiler::Run& run) {
    const CaptureRequest& request = job.request;
    std::vector<std::string> calls;
    for (const profiler::Call& call : run.trace.calls)
        calls.push_back(call.inputs);
    nlohmann::json reply;
    try {
        Worker worker(job);
        job.open(worker, "check");
        reply = worker.ask({{"request", "verify"},
                            {"calls", calls},
                            {"unoptimized", request.verify},
                            {"expected", request.expect.string()},
                            {"save_to", request.saveIo.string()}});
    } catch (const CaptureEnded& ended) {
        run.outcome = ended.outcome;
        run.error = concat("The results were not checked. ", ended.what());
        return;
    }
    for (const nlohmann::json& each : reply.at("mismatches")) {
        profiler::Mismatch mismatch = protocol::mismatchFromJson(each);
        // Both workers made the same calls, so they number groups alike, unless forks race to make them.
        if (!run.program.groups.has(mismatch.group))
            mismatch.group = 0;
        run.mismatches.add(std::move(mismatch));
    }
    for (const nlohmann::json& warning : reply.at("warnings"))
        run.warnings.add(warning.get<std::string>());
    if (request.verify)
        run.environment["verified"] =
            concat(request.settings.backward ? "Outputs and gradients" : "Outputs", " of ",
                   plural(std::ssize(calls), "call"), " against an unoptimized run", howGroupsRan(run));
    if (!request.expect.empty())
        run.environment["expected"] = concat(
            "Outputs against ",
            request.expect.filename().empty() ? request.expect.string() : request.expect.filename().string(),
            howGroupsRan(run));
}

} // namespace fusescope::sessions
