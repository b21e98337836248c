#include "capture/local/recording.h"

#include "capture/local/worker.h"
#include "core/support/error.h"
#include "core/support/file_hash.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "importers/recorded_log.h"
#include "sessions/session.h"

#include <nlohmann/json.hpp>

namespace fusescope::capture {
namespace {

using Json = nlohmann::json;
using run::Outcome;

// Without --runs, calls go on until the plan settles, and a few more then time it.
constexpr int maxWarmUpCalls = 30;
constexpr int minTimedCalls = 2;
constexpr int maxTimedCalls = 5;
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
        if (afterCalls && result.outcome == Outcome::Completed)
            attempt([&] { afterCalls(calls_); });
        if (result.outcome == Outcome::Completed || result.outcome == Outcome::Raised) {
            attempt([&] {
                job_.report("Finishing the session");
                worker_.ask({{"request", "finish"}});
                worker_.awaitExit();
            });
        }
        return result;
    }

private:
    void open(const std::filesystem::path& partial) {
        worker_.open("record", partial);
        if (callbacks_.graphSaved && !usesCompile(job_))
            callbacks_.graphSaved(partial);
    }

    Json call(const std::string& spec) {
        calls_.push_back(spec);
        job_.report(concat("Call ", calls_.size(), ": ", spec));
        try {
            return worker_.ask({{"request", "call"}, {"inputs", spec}});
        } catch (const CaptureEnded& ended) {
            if (ended.outcome == Outcome::Raised)
                throw;
            // The session has no row for a call that never returned.
            throw CaptureEnded(ended.outcome, concat("Call ", calls_.size(), " (", spec, ") did not return. ",
                                                     ended.what()));
        }
    }

    void callRepeatedly(const std::string& spec) {
        if (request_.runs) {
            for (int made = 0; made < *request_.runs; ++made)
                call(spec);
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
    const TemporaryFolder folder;
    run::Run checked{.outcome = Outcome::Completed};
    CaptureResult result;
    {
        Worker worker(job);
        result = Capture(job, worker).run(folder / "", [&](const std::vector<std::string>& calls) {
            worker.ask({{"request", "assemble"}});
            checkCompiledResults(job, worker, calls, checked);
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
    for (const std::string& warning : checked.warnings)
        run->warnings.add(warning);
    sessions::writeSession({{std::move(*run)}}, file);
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
        worker.ask({{"request", "check"}, {"inputs", spec}});
    if (!job.request.inputs.empty() || job.request.runs == 0)
        return job.request.inputs;
    job.report("Inferring the inputs");
    const Json reply = worker.ask({{"request", "describe"}});
    const std::string spec = reply.value("inputs", "");
    if (job.callbacks.inputsInferred)
        job.callbacks.inputsInferred(spec, reply.value("reason", ""));
    return {spec};
}

CaptureResult record(const Job& job, const std::filesystem::path& file) {
    if (usesCompile(job))
        return recordCompiled(job, file);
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

} // namespace fusescope::capture
