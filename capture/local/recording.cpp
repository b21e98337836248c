#include "capture/local/recording.h"

#include "capture/local/virtual_gpu.h"
#include "capture/local/worker.h"
#include "capture/protocol/protocol.h"
#include "core/analysis/sums/scope.h"
#include "core/inputs/traffic.h"
#include "core/support/error.h"
#include "core/support/file_hash.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "importers/recorded_log.h"
#include "sessions/session.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace fusescope::capture {
namespace {

using Json = nlohmann::json;
using run::Outcome;

// Without --runs, calls go on until the plan settles, and a few more then time it.
constexpr int maxWarmUpCalls = 30;
constexpr int minTimedCalls = 2;
constexpr int maxTimedCalls = 5;
constexpr int callsOneByOne = 10;
// torch.profiler, which takes a compiled call's timeline, costs more to start than our own recorder.
constexpr int scriptedCallsForOneInFull = 20;
constexpr int compiledCallsForOneInFull = 100;
constexpr int trafficCalls = 24;
constexpr std::int64_t timingBudgetNs = 3'000'000'000;

/// The requests that make one capture.
class Capture {
public:
    Capture(const Job& job, Worker& worker)
        : job_(job), request_(job.request), callbacks_(job.callbacks), worker_(worker) {}

    /// `afterCalls` is told each call's inputs, if all of them returned.
    CaptureResult run(const std::filesystem::path& output,
                      const std::function<void(const std::vector<std::string>&)>& afterCalls = {}) {
        CaptureResult result;
        const auto attempt = [&](const auto& step) {
            try {
                step();
            } catch (const CaptureEnded& ended) {
                if (result.outcome == Outcome::Completed)
                    result = {ended.outcome, ended.what()};
            }
        };
        attempt([&] {
            open(output);
            for (const std::string& spec : chooseInputs(job_, worker_))
                callRepeatedly(spec);
            if (worker_.onGraph && !calls_.empty())
                worker_.onGraph();
        });
        if (result.outcome == Outcome::Completed || result.outcome == Outcome::Raised) {
            attempt([&] {
                job_.report("Finishing the session");
                worker_.ask({{"request", "finish"}});
            });
        }
        if (afterCalls && result.outcome == Outcome::Completed)
            attempt([&] { afterCalls(calls_); });
        worker_.close();
        return result;
    }

private:
    void open(const std::filesystem::path& partial) {
        worker_.open("record", partial);
        if (callbacks_.graphSaved && !usesCompile(job_))
            callbacks_.graphSaved(partial);
    }

    /// With `most`, the worker may make up to that many calls, and record only some in full.
    Json call(const std::string& spec, int most = 0) {
        calls_.push_back(spec);
        job_.report(concat("Call ", calls_.size(), ": ", spec));
        try {
            Json reply = worker_.ask({{"request", "call"},
                                      {"inputs", protocol::inputsToJson(spec)},
                                      {"most", most},
                                      {"in_full_every", most == 0 || request_.everyCall ? 1
                                                        : usesCompile(job_) ? compiledCallsForOneInFull
                                                                            : scriptedCallsForOneInFull}});
            calls_.insert(calls_.end(), reply.value("made", 1) - 1, spec);
            return reply;
        } catch (const CaptureEnded& ended) {
            if (ended.outcome == Outcome::Raised)
                throw;
            // The session has no row for a call that never returned.
            throw CaptureEnded(ended.outcome, concat("Call ", calls_.size(), " (", spec,
                                                     most > 1 ? ") or one soon after it" : ")",
                                                     " did not return. ", ended.what()));
        }
    }

    void callRepeatedly(const std::string& spec) {
        if (const inputs::Traffic traffic(spec); traffic.varies()) {
            for (int made = 0; made < request_.runs.value_or(trafficCalls); ++made)
                call(traffic.draw(request_.settings.seed, static_cast<int>(calls_.size())));
            return;
        }
        if (request_.runs) {
            // Saving after each call leaves the next with cold caches. Once a model has shown that it runs,
            // its calls go back to back.
            for (int made = 0, steady = 0; made < *request_.runs;) {
                const Json reply = call(spec, steady < callsOneByOne ? 0 : *request_.runs - made);
                made += reply.value("made", 1);
                steady = reply.value("settled", false) ? steady + 1 : 0;
            }
            return;
        }
        for (int made = 0; made < maxWarmUpCalls && !call(spec).value("settled", false); ++made) {
        }
        std::int64_t spentNs = 0;
        for (int made = 0; made < maxTimedCalls && (made < minTimedCalls || spentNs < timingBudgetNs); ++made)
            spentNs += call(spec).value("duration_ns", std::int64_t{0});
    }

    const Job& job_;
    const run::Request& request_;
    const CaptureCallbacks& callbacks_;
    Worker& worker_;
    std::vector<std::string> calls_;
};

/// For a capture that ended before its worker had recorded anything.
run::Run emptyRun(const Job& job, const CaptureResult& result) {
    const run::Target& target = job.request.settings.target;
    if (!endsEverything(result.outcome))
        throw UserError(concat(target.text(), " could not be loaded. ", result.error));
    return {.name = target.title(),
            .frontend = usesCompile(job) ? run::Frontend::Compile : run::Frontend::TorchScript,
            .outcome = result.outcome,
            .error = result.error,
            .environment = {{"fusescope", std::string(version())}}};
}

/// Hands on the plans in a log that is still being written. The calls are left out, since one may be under
/// way.
void showGraphsSoFar(const Job& job, const std::filesystem::path& log) {
    const TemporaryFolder copy;
    std::filesystem::copy_file(log / "log.jsonl", copy / "log.jsonl");
    std::optional<run::Run> run = importers::readRecordedLog(copy / "");
    if (!run)
        return;
    nameAfter(job.request.settings.target, *run);
    sessions::Session session;
    session.runs.push_back(std::move(*run));
    sessions::writeSession(session, copy / "graphs.fscope");
    job.callbacks.graphSaved(copy / "graphs.fscope");
}

/// A compilation takes too long to repeat, so the worker that made the calls also checks their results.
run::Run recordCompiled(const Job& job) {
    const std::filesystem::path folder = job.scratch / "log";
    std::filesystem::remove_all(folder);
    std::filesystem::create_directory(folder);
    run::Run checked{.outcome = Outcome::Completed};
    CaptureResult result;
    {
        Worker worker(job);
        if (job.callbacks.graphSaved)
            worker.onGraph = [&] { showGraphsSoFar(job, folder); };
        result = Capture(job, worker).run(folder / "", [&](const std::vector<std::string>& calls) {
            if (wantsChecks(job.request))
                checkCompiledResults(job, worker, calls, checked);
            if (!job.request.variants.empty() && !job.request.settings.noValues &&
                checked.outcome == Outcome::Completed) {
                const Json error =
                    worker.ask({{"request", "error"}, {"calls", protocol::callsToJson({calls.back()})}})
                        .at("largest_error");
                checked.measurements.add({.largestError = error.is_null() ? INFINITY : error.get<double>()});
            }
        });
    }
    if (result.outcome == Outcome::Completed)
        result = {checked.outcome, checked.error};
    std::optional<run::Run> run = importers::readRecordedLog(folder / "");
    if (!run)
        return emptyRun(job, result);
    nameAfter(job.request.settings.target, *run);
    run->outcome = result.outcome;
    run->error = result.error;
    run->checks = checked.checks;
    run->measurements = checked.measurements;
    addNotices(job.scratch, *run);
    for (const std::string& warning : checked.warnings)
        run->warnings.add(warning);
    return std::move(*run);
}

run::Run recordTorchScript(const Job& job) {
    std::filesystem::resize_file(job.partial, 0); // An earlier variant's run must not pass for this one's.
    CaptureResult result;
    ir::NodeId runningNode = 0;
    int rechecked = 0;
    {
        Worker worker(job);
        result = Capture(job, worker).run(job.partial, [&](const auto&) {
            rechecked = recheckResults(job, worker);
        });
        runningNode = result.outcome == Outcome::Completed ? 0 : worker.runningNode();
    }
    if (!sessions::recoverSession(job.partial, result.outcome, result.error, runningNode))
        return emptyRun(job, result);
    run::Run run = std::move(sessions::readSession(job.partial).runs.front());
    if (rechecked > 0)
        noteRechecked(job, rechecked, run);
    return run;
}

} // namespace

void nameAfter(const run::Target& target, run::Run& run) {
    run.name = target.title();
    run.setup.modelPath = target.isModule() ? target.path : std::filesystem::absolute(target.path).string();
    run.setup.modelHash = target.isModule() ? "" : hashOfFile(target.path);
    run.setup.modelEntry = target.entry;
}

std::vector<std::string> chooseInputs(const Job& job, Worker& worker) {
    for (const std::string& spec : job.request.inputs)
        worker.ask({{"request", "check"}, {"inputs", protocol::inputsToJson(spec)}});
    if (!job.request.inputs.empty() || job.request.runs == 0)
        return job.request.inputs;
    job.report("Inferring the inputs");
    const Json reply = worker.ask({{"request", "describe"}});
    const std::string spec = reply.value("inputs", "");
    if (job.callbacks.inputsInferred)
        job.callbacks.inputsInferred(spec, reply.value("reason", ""));
    return {spec};
}

run::Run record(const Job& given) {
    const TemporaryFolder folder;
    Job job = given;
    job.scratch = job.scratch.empty() ? folder / "" : job.scratch;
    std::filesystem::create_directory(job.scratch / "modules");
    run::Run run = usesCompile(job) ? recordCompiled(job) : recordTorchScript(job);
    if (std::ranges::any_of(job.request.inputs,
                            [](const std::string& spec) { return inputs::Traffic(spec).varies(); }))
        run.setup.traffic = job.request.inputs;
    lookInsideKernels(job, run);
    std::filesystem::remove_all(job.scratch / "modules");
    return run;
}

std::vector<std::string> warmUpCalls(const run::Run& run) {
    run::CallId last = 1;
    for (run::CallId id = 1; id <= run.trace.calls.size(); ++id)
        last = analysis::isSteady(run.trace.calls[id]) ? last : id;
    std::vector<std::string> calls;
    for (run::CallId id = 1; id <= last; ++id)
        calls.push_back(run.trace.calls[id].inputs);
    return calls;
}

} // namespace fusescope::capture
