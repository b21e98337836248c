#include "sessions/launcher.h"

#include "core/inputs/needs_cpu.h"
#include "core/inputs/spec.h"
#include "core/inputs/strategy.h"
#include "core/support/text.h"
#include "sessions/atomic_file.h"
#include "sessions/file_kind.h"
#include "sessions/recording.h"
#include "sessions/remote/remote.h"
#include "sessions/remote/request.h"
#include "sessions/session.h"

#include <regex>

namespace fusescope::sessions {
namespace {

/// `--save-io` replaces or removes every numbered array in its folder.
void requireOutputsReplaceable(CaptureRequest request) {
    std::vector<std::filesystem::path> inputs;
    remote::renameInputs(request, [&](const std::string& given) {
        std::ranges::copy(remote::filesAt(given), std::back_inserter(inputs));
        return given;
    });
    requireReplaceable({request.output, OutputKind::Session, inputs});
    static const std::regex numbered(R"((in|out)put_\d+\.npy)");
    for (const std::filesystem::path& file : remote::filesAt(request.saveIo))
        if (std::regex_match(file.filename().string(), numbered))
            requireReplaceable({file, OutputKind::Array, inputs});
}

CaptureResult captureHere(const Job& job) {
    if (!job.request.variants.empty())
        return compare(job);
    PartialFile file({job.request.output, OutputKind::Session});
    CaptureResult result = record(job, file.path());
    const bool hasRaised = result.outcome == profiler::Outcome::Raised;
    if (job.request.runs != 0 && (job.request.verify != false || asksForChecks(job.request)) &&
        (hasRaised || result.outcome == profiler::Outcome::Completed)) {
        profiler::Run run = std::move(readSession(file.path()).runs.front());
        hasRaised ? checkRaising(job, run) : checkResults(job, run);
        SessionWriter(file.path()).commit(run);
        result = {run.outcome, run.error};
    }
    if (result.written)
        file.commit();
    return result;
}

} // namespace

CaptureResult capture(const CaptureRequest& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel) {
    checkDestination(request);
    if (!isModelRemote(request))
        requireKind(request.settings.model, FileKind::Model);
    for (const std::string& spec : request.inputs)
        inputs::parse(spec);
    requireOutputsReplaceable(request);
    const bool checks = asksForChecks(request);
    const bool compares = !request.variants.empty();
    if (checks && compares)
        throw UserError("A comparison gives each variant's largest error. Use --verify, --expect and "
                        "--save-io without --variants.");
    if (compares && request.verify == false)
        throw UserError(
            "A comparison always checks results, so that a wrong variant cannot win. Leave out --no-verify.");
    if ((checks || compares) && request.runs == 0)
        throw UserError("With --runs 0 there are no results to check or compare.");
    if (compares && request.settings.executor != "profiling")
        throw UserError("Variants are compared on the profiling executor. Leave out --executor.");
    if (request.remote.empty() && !request.expect.empty() && !std::filesystem::exists(request.expect))
        throw UserError(concat("--expect: ", request.expect.string(), " does not exist."));

    const Job job{request, callbacks, cancel};
    if (!request.remote.empty() || !request.launcher.empty())
        return captureElsewhere(job);
    try {
        return captureHere(job);
    } catch (const inputs::NeedsCpu& why) {
        Job preview = job;
        preview.request.settings.device = "preview";
        preview.request.settings.whyNotGpu = why.what();
        job.print(concat("Using --device preview: ", why.what(), ".\n"));
        return captureHere(preview);
    }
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
    std::string line = concat("fusescope ", request.variants.empty() ? "capture " : "compare ",
                              path(settings.model), " -o ", path(output));
    const auto add = [&](bool wanted, const char* option, const auto&... value) {
        if (wanted)
            line += concat(' ', option, (' ' + shellQuote(concat(value)))...);
    };
    add(!request.variants.empty(), "--variants", join(request.variants, ","));
    for (const std::string& spec : request.inputs)
        add(true, "--inputs", spec);
    add(request.runs.has_value(), "--runs", request.runs.value_or(0));
    add(!settings.method.empty(), "--method", settings.method);
    add(settings.device != defaults.device, "--device", settings.device);
    add(settings.executor != defaults.executor, "--executor", settings.executor);
    add(!settings.strategy.empty(), "--strategy", inputs::printStrategy(settings.strategy));
    add(settings.profiledRuns != defaults.profiledRuns, "--profiled-runs", settings.profiledRuns);
    add(settings.backward, "--backward");
    add(request.verify == true, "--verify");
    add(request.verify == false, "--no-verify");
    add(!request.expect.empty(), "--expect", request.expect.string());
    add(!request.saveIo.empty(), "--save-io", request.saveIo.string());
    add(!settings.recordOps, "--nodes-only");
    add(settings.seed != defaults.seed, "--seed", settings.seed);
    for (const std::string& library : settings.libraries)
        add(true, "--load-library", library);
    add(!settings.architecture.empty(), "--arch", settings.architecture);
    add(request.timeoutSeconds > 0, "--timeout", request.timeoutSeconds);
    add(!request.remote.empty(), "--remote", request.remote);
    add(!request.launcher.empty(), "--launcher", request.launcher);
    add(!request.remoteFusescope.empty(), "--remote-fusescope", request.remoteFusescope);
    return line;
}

} // namespace fusescope::sessions
