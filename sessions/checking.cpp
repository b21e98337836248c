#include "core/support/text.h"
#include "sessions/protocol.h"
#include "sessions/recording.h"
#include "sessions/worker.h"

#include <nlohmann/json.hpp>

namespace fusescope::sessions {
namespace {

std::string howGroupsRan(const profiler::Run& run, const nlohmann::json& reply) {
    std::vector<std::string> ways;
    if (run.device == profiler::Device::Cuda && !run.program.groups.empty())
        ways.emplace_back("groups fused on the GPU");
    if (const int count = reply.value("compiled", 0); count > 0)
        ways.push_back(plural(count, "group") + " run from CUDA source compiled for the CPU");
    if (const int count = reply.value("evaluated", 0); count > 0)
        ways.push_back(plural(count, "group") + " fused in NNC's CPU evaluator");
    return ways.empty() ? "" : ", with " + join(ways, " and ");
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
        run.environment["verified"] = concat(request.settings.backward ? "Outputs and gradients" : "Outputs",
                                             " of ", plural(std::ssize(calls), "call"),
                                             " against an unoptimized run", howGroupsRan(run, reply));
    if (!request.expect.empty())
        run.environment["expected"] = concat(
            "Outputs against ",
            request.expect.filename().empty() ? request.expect.string() : request.expect.filename().string(),
            howGroupsRan(run, reply));
}

} // namespace fusescope::sessions
