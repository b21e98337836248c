#include "capture/local/recording.h"
#include "capture/local/worker.h"
#include "capture/protocol/protocol.h"
#include "core/analysis/sums/scope.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

#include <set>

namespace fusescope::capture {
namespace {

std::vector<std::string> howGroupsRan(const run::Run& run) {
    std::vector<std::string> ways;
    if (run.device == run::Device::Cuda && !run.program.groups.empty())
        ways.emplace_back("groups fused on the GPU");
    if (run.isVirtual() && !run.program.groups.empty())
        ways.emplace_back("groups run from CUDA source compiled for the CPU");
    return ways;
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

/// If it cannot be done, tells the run why.
void attemptCheck(const Job& job, run::Run& run, const std::function<void(const Job&)>& check) {
    const bool isAsked = asksForChecks(job.request);
    try {
        check(isAsked ? job : unasked(job));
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
}

/// "Outputs of 4 of 30 calls"
std::string checkedInWords(const run::Request& request, int proven, std::size_t calls) {
    return concat(request.settings.backward ? "Outputs and gradients" : "Outputs", " of ",
                  proven < static_cast<std::int64_t>(calls) ? concat(formatCount(proven), " of ") : "",
                  plural(static_cast<std::int64_t>(calls), "call"));
}

/// Has the worker check these calls, and tells the run what that found.
void verifyCalls(const Job& job, Worker& worker, const std::vector<std::string>& calls,
                 const std::vector<run::CallId>& repeated, run::Run& run) {
    const run::Request& request = job.request;
    const bool verifies = request.verify != false;
    const nlohmann::json reply =
        worker.ask({{"request", "verify"},
                    {"calls", protocol::callsToJson(calls)},
                    {"skip", request.verify == true ? std::vector<run::CallId>() : repeated},
                    {"unoptimized", verifies},
                    {"expected", request.expect.string()},
                    {"save_to", request.saveIo.string()}});
    for (run::Mismatch mismatch : reply.at("mismatches")) {
        // Both workers made the same calls, so they number groups alike, unless forks race to make them.
        if (!run.program.groups.has(mismatch.group))
            mismatch.group = 0;
        run.mismatches.add(std::move(mismatch));
    }
    for (const nlohmann::json& warning : reply.at("warnings"))
        run.warnings.add(warning.get<std::string>());
    using Against = run::Check::Against;
    std::vector<std::string> ways = howGroupsRan(run);
    for (const nlohmann::json& way : reply.at("ways"))
        ways.push_back(way);
    if (verifies && (reply.at("proven") > 0 || !run.mismatches.empty()))
        run.checks.add({usesCompile(job) ? Against::Eager : Against::Unoptimized,
                        checkedInWords(request, std::max(reply.at("proven").get<int>(), 1), calls.size()), "",
                        ways});
    if (const std::filesystem::path& file = request.expect; !file.empty())
        run.checks.add({Against::File, "Outputs", (file.filename().empty() ? file : file.filename()).string(),
                        usesCompile(job) ? std::vector<std::string>() : ways});
}

} // namespace

bool asksForChecks(const run::Request& request) {
    return request.verify == true || !request.expect.empty() || !request.saveIo.empty();
}

bool wantsChecks(const run::Request& request) {
    return request.runs != 0 && !request.settings.noValues &&
           (request.verify != false || asksForChecks(request));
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
                worker.ask({{"request", "call"}, {"inputs", protocol::inputsToJson(call.inputs)}});
        } catch (const std::runtime_error&) {
            return;
        }
        run.workingVariant = variant;
    }
}

int recheckResults(const Job& job, Worker& worker) try {
    if (!wantsChecks(job.request) || asksForChecks(job.request) || !job.request.variants.empty())
        return 0;
    job.report("Checking the results");
    worker.workFor(unasked(job));
    return worker.ask({{"request", "recheck"}}).value("proven", 0);
} catch (const std::runtime_error&) {
    return 0; // The new worker meets the same fault, and reports it.
}

void noteRechecked(const Job& job, int calls, run::Run& run) {
    run.checks.add({run::Check::Against::Unoptimized,
                    checkedInWords(job.request, calls, run.trace.calls.size()), "", howGroupsRan(run)});
}

void checkResults(const Job& job, run::Run& run) {
    std::vector<std::string> calls;
    for (const run::Call& call : run.trace.calls)
        calls.push_back(call.inputs);
    attemptCheck(job, run, [&](const Job& check) {
        Worker worker(check);
        worker.open("check");
        verifyCalls(check, worker, calls, repeatedCalls(run.trace), run);
    });
}

void checkCompiledResults(const Job& job, Worker& worker, const std::vector<std::string>& calls,
                          run::Run& run) {
    std::vector<run::CallId> repeated;
    std::set<std::string> seen;
    for (run::CallId id = 1; id <= std::ssize(calls); ++id)
        if (!seen.insert(calls[id - 1]).second)
            repeated.push_back(id);
    job.report("Checking the results");
    attemptCheck(job, run, [&](const Job& check) {
        worker.workFor(check);
        verifyCalls(check, worker, calls, repeated, run);
    });
}

} // namespace fusescope::capture
