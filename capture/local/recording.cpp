#include "capture/local/recording.h"

#include "capture/local/worker.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"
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

    CaptureResult run(const std::filesystem::path& partial) {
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
            open(partial);
            for (const std::string& spec : chooseInputs())
                callRepeatedly(spec);
        });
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
        if (callbacks_.graphSaved)
            callbacks_.graphSaved(partial);
    }

    std::vector<std::string> chooseInputs() {
        for (const std::string& spec : request_.inputs)
            worker_.ask({{"request", "check"}, {"inputs", spec}});
        if (!request_.inputs.empty() || request_.runs == 0)
            return request_.inputs;
        job_.report("Inferring the inputs");
        const Json reply = worker_.ask({{"request", "describe"}});
        const std::string spec = reply.value("inputs", "");
        if (callbacks_.inputsInferred)
            callbacks_.inputsInferred(spec, reply.value("reason", ""));
        return {spec};
    }

    Json call(const std::string& spec) {
        job_.report(concat("Call ", ++calls_, ": ", spec));
        try {
            return worker_.ask({{"request", "call"}, {"inputs", spec}});
        } catch (const CaptureEnded& ended) {
            if (ended.outcome == Outcome::Raised)
                throw;
            // The session has no row for a call that never returned.
            throw CaptureEnded(ended.outcome,
                               concat("Call ", calls_, " (", spec, ") did not return. ", ended.what()));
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
    int calls_ = 0;
};

/// For a capture that ended before the model had loaded. Returns whether it wrote a session.
bool recordEmptyRun(const run::Request& request, const CaptureResult& result,
                    const std::filesystem::path& partial) {
    if (result.outcome != Outcome::TimedOut && result.outcome != Outcome::Cancelled)
        throw UserError(concat(request.settings.target.path, " could not be loaded. ", result.error));
    // An empty session is not worth the one that it would replace.
    if (result.outcome == Outcome::Cancelled || std::filesystem::exists(request.output))
        return false;
    run::Run run;
    run.name = request.settings.target.title();
    run.frontend = run::Frontend::TorchScript;
    run.outcome = result.outcome;
    run.error = result.error;
    run.environment["fusescope"] = version();
    sessions::SessionWriter(partial).commit(run);
    return true;
}

} // namespace

CaptureResult record(const Job& job, const std::filesystem::path& file) {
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
