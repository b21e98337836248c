#include "sessions/launcher.h"

#include "core/inputs/spec.h"
#include "core/inputs/strategy.h"
#include "core/support/text.h"
#include "sessions/atomic_file.h"
#include "sessions/file_kind.h"
#include "sessions/installation.h"
#include "sessions/protocol.h"
#include "sessions/session.h"
#include "sessions/worker.h"

#include <nlohmann/json.hpp>

namespace fusescope::sessions {
namespace {

using Json = nlohmann::json;
using profiler::Outcome;

// Without --runs, calls go on until the plan settles, and a few more then time it.
constexpr int maxWarmUpCalls = 30;
constexpr int minTimedCalls = 2;
constexpr int maxTimedCalls = 5;
constexpr std::int64_t timingBudgetNs = 3'000'000'000;

/// The requests that make one capture.
class Capture {
public:
    Capture(const CaptureRequest& request, const CaptureCallbacks& callbacks, Worker& worker)
        : request_(request), callbacks_(callbacks), worker_(worker) {}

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
                report("Finishing the session");
                worker_.ask({{"request", "finish"}});
                worker_.awaitExit();
            });
        }
        return result;
    }

private:
    void report(const std::string& text) const {
        if (callbacks_.progress)
            callbacks_.progress(text);
    }

    void open(const std::filesystem::path& partial) {
        report("Loading " + std::filesystem::path(request_.settings.model).filename().string());
        worker_.ask({{"request", "open"},
                     {"settings", protocol::toJson(request_.settings)},
                     {"output", partial.string()}});
        if (callbacks_.graphSaved)
            callbacks_.graphSaved(partial);
    }

    std::vector<std::string> chooseInputs() {
        for (const std::string& spec : request_.inputs)
            worker_.ask({{"request", "check"}, {"inputs", spec}});
        if (!request_.inputs.empty() || request_.runs == 0)
            return request_.inputs;
        report("Inferring the inputs");
        const Json reply = worker_.ask({{"request", "describe"}});
        const std::string spec = reply.value("inputs", "");
        if (callbacks_.inputsInferred)
            callbacks_.inputsInferred(spec, reply.value("reason", ""));
        return {spec};
    }

    Json call(const std::string& spec) {
        report(concat("Call ", ++calls_, ": ", spec));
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

    const CaptureRequest& request_;
    const CaptureCallbacks& callbacks_;
    Worker& worker_;
    int calls_ = 0;
};

/// For a capture that ended before the model had loaded. Returns whether it wrote a session.
bool recordEmptyRun(const CaptureRequest& request, const CaptureResult& result,
                    const std::filesystem::path& partial) {
    if (result.outcome != Outcome::TimedOut && result.outcome != Outcome::Cancelled)
        throw UserError(concat(request.settings.model, " could not be loaded. ", result.error));
    // An empty session is not worth the one that it would replace.
    if (result.outcome == Outcome::Cancelled || std::filesystem::exists(request.output))
        return false;
    profiler::Run run;
    run.name = std::filesystem::path(request.settings.model).filename().string();
    run.outcome = result.outcome;
    run.error = result.error;
    run.environment["fusescope"] = version();
    SessionWriter(partial).commit(run);
    return true;
}

} // namespace

CaptureResult capture(const CaptureRequest& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel) {
    requireKind(request.settings.model, FileKind::Model);
    requireDistinct(request.settings.model, request.output);
    for (const std::string& spec : request.inputs)
        inputs::parse(spec);

    PartialFile file(request.output);
    CaptureResult result;
    ir::NodeId runningNode = 0;
    {
        Worker worker(request.timeoutSeconds, callbacks, cancel);
        result = Capture(request, callbacks, worker).run(file.path());
        runningNode = worker.runningNode();
    }
    result.written = recoverSession(file.path(), result.outcome, result.error, runningNode) ||
                     recordEmptyRun(request, result, file.path());
    if (result.written)
        file.commit();
    return result;
}

std::string commandLine(const CaptureRequest& request) {
    const inputs::CaptureSettings& settings = request.settings;
    const inputs::CaptureSettings defaults;
    const auto path = [](const std::string& text) {
        return shellQuote(text.starts_with('-') ? "./" + text : text);
    };
    const std::string output = request.output.empty()
                                   ? std::filesystem::path(settings.model).stem().string() + ".fscope"
                                   : request.output.string();
    std::string line = concat("fusescope capture ", path(settings.model), " -o ", path(output));
    const auto add = [&](bool wanted, const char* option, const auto&... value) {
        if (wanted)
            line += concat(' ', option, (' ' + shellQuote(concat(value)))...);
    };
    for (const std::string& spec : request.inputs)
        add(true, "--inputs", spec);
    add(request.runs.has_value(), "--runs", request.runs.value_or(0));
    add(!settings.method.empty(), "--method", settings.method);
    add(settings.device != defaults.device, "--device", settings.device);
    add(settings.executor != defaults.executor, "--executor", settings.executor);
    add(!settings.strategy.empty(), "--strategy", inputs::printStrategy(settings.strategy));
    add(settings.profiledRuns != defaults.profiledRuns, "--profiled-runs", settings.profiledRuns);
    add(settings.backward, "--backward");
    add(!settings.recordOps, "--nodes-only");
    add(settings.seed != defaults.seed, "--seed", settings.seed);
    for (const std::string& library : settings.libraries)
        add(true, "--load-library", library);
    add(!settings.architecture.empty(), "--arch", settings.architecture);
    add(request.timeoutSeconds > 0, "--timeout", request.timeoutSeconds);
    return line;
}

} // namespace fusescope::sessions
