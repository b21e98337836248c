#include "capture/local/recording.h"
#include "capture/local/worker.h"
#include "capture/protocol/protocol.h"
#include "core/analysis/facts/scope.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/reproducer/python_literal.h"

#include <nlohmann/json.hpp>

#include <set>

namespace fusescope::capture {
namespace {

std::string howGroupsRan(const run::Run& run, const nlohmann::json& reply) {
    std::vector<std::string> ways;
    if (run.device == run::Device::Cuda && !run.program.groups.empty())
        ways.emplace_back("groups fused on the GPU");
    if (run.isVirtual() && !run.program.groups.empty())
        ways.emplace_back("groups run from CUDA source compiled for the CPU");
    if (const int count = reply.value("compiled", 0); count > 0)
        ways.push_back(plural(count, "group") + " run from CUDA source compiled for the CPU");
    if (const int count = reply.value("evaluated", 0); count > 0)
        ways.push_back(plural(count, "group") + " fused in NNC's CPU evaluator");
    return ways.empty() ? "" : ", with " + join(ways, " and ");
}

/// Once the plan has settled, further calls with the same inputs take the same path.
std::vector<run::CallId> repeatedCalls(const run::Trace& trace) {
    constexpr int steadyCallsChecked = 2;
    std::map<std::string, int> seen;
    std::vector<run::CallId> repeated;
    for (run::CallId id = 1; id <= trace.calls.size(); ++id) {
        const run::Call& call = trace.calls[id];
        if (!analysis::isSteady(call))
            seen.clear();
        else if (++seen[call.inputs] > steadyCallsChecked)
            repeated.push_back(id);
    }
    return repeated;
}

/// For work that the user did not ask for by name. It gets ten times what the capture took, and what the
/// model prints has been shown once already.
Job unasked(const Job& given) {
    Job job = given;
    job.callbacks.printed = [](std::string_view) {};
    constexpr double leastSeconds = 30;
    const double spent =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - job.started).count();
    const double limit = spent + std::max(leastSeconds, 10 * spent);
    double& timeout = job.request.timeoutSeconds;
    timeout = timeout > 0 ? std::min(timeout, limit) : limit;
    return job;
}

/// Returns whether it could be done, and otherwise tells the run why not.
bool attemptCheck(const Job& job, run::Run& run, const std::function<void(const Job&)>& check) {
    const bool isAsked = asksForChecks(job.request);
    try {
        check(isAsked ? job : unasked(job));
        return true;
    } catch (const CaptureEnded& ended) {
        // The capture itself went well, and only a check that was asked for can fail it.
        if (isAsked || ended.outcome == run::Outcome::Cancelled) {
            run.outcome = ended.outcome;
            run.error = concat("The results were not checked. ", ended.what());
        } else {
            run.warnings.add(
                concat("The results were not checked. ",
                       ended.outcome == run::Outcome::TimedOut
                           ? "That took too long; asked for by name, verifying has no limit of its own."
                           : ended.what()));
        }
    } catch (const UserError& error) {
        if (isAsked)
            throw;
        run.warnings.add(concat("The results were not checked. ", error.what()));
    }
    return false;
}

/// "Outputs of 4 of 30 calls"
std::string checkedInWords(const run::Request& request, const nlohmann::json& reply, std::size_t calls) {
    const std::int64_t proven = std::max(reply.at("proven").get<int>(), 1);
    return concat(request.settings.backward ? "Outputs and gradients" : "Outputs", " of ",
                  proven < static_cast<std::int64_t>(calls) ? concat(formatCount(proven), " of ") : "",
                  plural(static_cast<std::int64_t>(calls), "call"));
}

std::string expectedInWords(const std::filesystem::path& file) {
    return "Outputs against " + (file.filename().empty() ? file : file.filename()).string();
}

} // namespace

bool asksForChecks(const run::Request& request) {
    return request.verify == true || !request.expect.empty() || !request.saveIo.empty();
}

void checkRaising(const Job& job, run::Run& run) {
    if (job.request.verify == false || job.request.settings.executor != "profiling")
        return;
    Job trial = unasked(job);
    for (const char* variant : {"unoptimized", "no-fusion"}) {
        trial.request.settings.variant = variant;
        try {
            Worker worker(trial);
            worker.open("record");
            for (const run::Call& call : run.trace.calls)
                worker.ask({{"request", "call"}, {"inputs", call.inputs}});
        } catch (const std::runtime_error&) {
            return;
        }
        run.raisesUnless = variant;
    }
}

void checkResults(const Job& job, run::Run& run) {
    const run::Request& request = job.request;
    const bool verifies = request.verify != false;
    std::vector<std::string> calls;
    for (const run::Call& call : run.trace.calls)
        calls.push_back(call.inputs);
    const auto skipped = request.verify == true ? std::vector<run::CallId>() : repeatedCalls(run.trace);
    nlohmann::json reply;
    const bool isChecked = attemptCheck(job, run, [&](const Job& check) {
        Worker worker(check);
        worker.open("check");
        reply = worker.ask({{"request", "verify"},
                            {"calls", calls},
                            {"skip", skipped},
                            {"unoptimized", verifies},
                            {"expected", request.expect.string()},
                            {"save_to", request.saveIo.string()}});
    });
    if (!isChecked)
        return;

    for (const nlohmann::json& each : reply.at("mismatches")) {
        run::Mismatch mismatch = protocol::mismatchFromJson(each);
        // Both workers made the same calls, so they number groups alike, unless forks race to make them.
        if (!run.program.groups.has(mismatch.group))
            mismatch.group = 0;
        run.mismatches.add(std::move(mismatch));
    }
    for (const nlohmann::json& warning : reply.at("warnings"))
        run.warnings.add(warning.get<std::string>());
    if (verifies && (reply.at("proven") > 0 || !run.mismatches.empty()))
        run.environment["verified"] = concat(checkedInWords(request, reply, calls.size()),
                                             " against an unoptimized run", howGroupsRan(run, reply));
    if (!request.expect.empty())
        run.environment["expected"] = expectedInWords(request.expect) + howGroupsRan(run, reply);
}

void checkCompiledResults(const Job& job, Worker& worker, const std::vector<std::string>& calls,
                          run::Run& run) {
    const run::Request& request = job.request;
    if (calls.empty() || request.settings.noValues || (request.verify == false && !asksForChecks(request)))
        return;
    nlohmann::json chosen;
    std::set<std::string> seen;
    for (int number = 1; const std::string& spec : calls) {
        if (seen.insert(spec).second || request.verify == true)
            chosen.push_back({{"number", number}, {"python", reports::pythonArguments(spec)}});
        ++number;
    }
    job.report("Checking the results");
    attemptCheck(job, run, [&](const Job& check) {
        worker.workFor(check);
        const nlohmann::json reply = worker.ask({{"request", "verify"},
                                                 {"calls", chosen},
                                                 {"unoptimized", request.verify != false},
                                                 {"expected", request.expect.string()},
                                                 {"save_to", request.saveIo.string()}});
        if (reply.at("proven") > 0)
            run.environment["verified"] = concat(checkedInWords(request, reply, calls.size()),
                                                 " against eager PyTorch", reply.value("how", ""));
        if (!request.expect.empty())
            run.environment["expected"] = expectedInWords(request.expect);
    });
}

} // namespace fusescope::capture
