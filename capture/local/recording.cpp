#include "capture/local/recording.h"

#include "capture/local/virtual_gpu.h"
#include "capture/local/worker.h"
#include "capture/protocol/protocol.h"
#include "core/analysis/facts/scope.h"
#include "core/inputs/traffic.h"
#include "core/support/error.h"
#include "core/support/file_hash.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "importers/recorded_log.h"
#include "reports/stored_overview.h"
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

/// For a capture that ended before the model had loaded. Returns whether it wrote a session.
bool recordEmptyRun(const run::Request& request, const CaptureResult& result,
                    const std::filesystem::path& partial) {
    if (result.outcome != Outcome::TimedOut && result.outcome != Outcome::Cancelled)
        throw UserError(concat(request.settings.target.text(), " could not be loaded. ", result.error));
    // An empty session is not worth the one that it would replace.
    if (result.outcome == Outcome::Cancelled || std::filesystem::exists(request.output))
        return false;
    run::Run run;
    run.name = request.settings.target.title();
    run.frontend =
        request.settings.frontend == "compile" ? run::Frontend::Compile : run::Frontend::TorchScript;
    run.outcome = result.outcome;
    run.error = result.error;
    run.environment["fusescope"] = version();
    sessions::SessionWriter(partial).commit(run);
    return true;
}

/// A compilation takes too long to repeat, so the worker that made the calls also checks their results.
CaptureResult recordCompiled(const Job& job, const std::filesystem::path& file) {
    const std::filesystem::path folder = job.scratch / "log";
    std::filesystem::remove_all(folder);
    std::filesystem::create_directory(folder);
    run::Run checked{.outcome = Outcome::Completed};
    CaptureResult result;
    {
        Worker worker(job);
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
    if (!run || (result.outcome == Outcome::Cancelled && run->program.modules.empty())) {
        result.written = recordEmptyRun(job.request, result, file);
        return result;
    }
    nameAfter(job.request.settings.target, *run);
    run->outcome = result.outcome;
    run->error = result.error;
    run->environment.merge(checked.environment);
    run->measurements = checked.measurements;
    addNotices(job.scratch, *run);
    for (const std::string& warning : checked.warnings)
        run->warnings.add(warning);
    reports::writeWithOverviews({{std::move(*run)}}, file);
    return result;
}

CaptureResult recordTorchScript(const Job& job, const std::filesystem::path& file) {
    CaptureResult result;
    ir::NodeId runningNode = 0;
    {
        Worker worker(job);
        result = Capture(job, worker).run(file);
        runningNode = worker.runningNode();
    }
    result.written = sessions::recoverSession(file, result.outcome, result.error, runningNode) ||
                     recordEmptyRun(job.request, result, file);
    return result;
}

} // namespace

void nameAfter(const run::Target& target, run::Run& run) {
    run.name = target.title();
    run.environment.erase("model_hash");
    run.environment["model_path"] =
        target.isModule() ? target.path : std::filesystem::absolute(target.path).string();
    if (!target.isModule())
        run.environment["model_hash"] = hashOfFile(target.path);
    if (!target.entry.empty())
        run.environment["model_entry"] = target.entry;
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

CaptureResult record(const Job& given, const std::filesystem::path& file) {
    const TemporaryFolder folder;
    Job job = given;
    job.scratch = job.scratch.empty() ? folder / "" : job.scratch;
    std::filesystem::create_directory(job.scratch / "modules");
    CaptureResult result = usesCompile(job) ? recordCompiled(job, file) : recordTorchScript(job, file);
    const bool hasTraffic = std::ranges::any_of(
        job.request.inputs, [](const std::string& spec) { return inputs::Traffic(spec).varies(); });
    const bool mayBeGpu =
        job.request.settings.device.starts_with("cuda") ||
        (job.request.settings.device == "auto" && std::filesystem::exists("/dev/nvidiactl"));
    if (result.written && (hasTraffic || mayBeGpu || sessions::isWorthWritingAgain(file) ||
                           job.request.counters || !std::filesystem::is_empty(job.scratch / "modules"))) {
        run::Run run = std::move(sessions::readSession(file).runs.front());
        if (hasTraffic)
            run.environment["traffic"] = join(job.request.inputs, "\n");
        lookInsideKernels(job, run);
        sessions::Session whole;
        whole.runs.push_back(std::move(run));
        reports::writeWithOverviews(whole, file);
    }
    std::filesystem::remove_all(job.scratch / "modules");
    return result;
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
