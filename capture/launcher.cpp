#include "capture/launcher.h"

#include "capture/local/recording.h"
#include "capture/remote/remote.h"
#include "capture/remote/request.h"
#include "core/inputs/spec.h"
#include "core/run/needs_cpu.h"
#include "core/run/options.h"
#include "core/support/text.h"
#include "importers/file_kind.h"
#include "reports/output.h"
#include "sessions/session.h"

#include <regex>

namespace fusescope::capture {
namespace {

/// `--save-io` replaces or removes every numbered array in its folder.
void requireOutputsReplaceable(run::Request request) {
    std::vector<std::filesystem::path> inputs;
    remote::renameInputs(request, [&](const std::string& given) {
        std::ranges::copy(remote::filesAt(given), std::back_inserter(inputs));
        return given;
    });
    reports::requireReplaceable({request.output, reports::OutputKind::Session, inputs});
    static const std::regex numbered(R"((in|out)put_\d+\.npy)");
    for (const std::filesystem::path& file : remote::filesAt(request.saveIo))
        if (std::regex_match(file.filename().string(), numbered))
            reports::requireReplaceable({file, reports::OutputKind::Array, inputs});
}

CaptureResult captureHere(const Job& job) {
    if (!job.request.variants.empty())
        return compare(job);
    reports::OutputFile file({job.request.output, reports::OutputKind::Session});
    CaptureResult result = record(job, file.path());
    const bool hasRaised = result.outcome == run::Outcome::Raised;
    if (!usesCompile(job) && job.request.runs != 0 &&
        (job.request.verify != false || asksForChecks(job.request)) &&
        (hasRaised || result.outcome == run::Outcome::Completed)) {
        run::Run run = std::move(sessions::readSession(file.path()).runs.front());
        hasRaised ? checkRaising(job, run) : checkResults(job, run);
        sessions::SessionWriter(file.path()).commit(run);
        result = {run.outcome, run.error};
    }
    if (result.written)
        file.commit();
    return result;
}

CaptureResult captureTorchScript(const Job& job) {
    try {
        return captureHere(job);
    } catch (const run::NeedsCpu& why) {
        Job preview = job;
        preview.request.settings.device = "preview";
        preview.request.settings.whyNotGpu = why.what();
        job.print(concat("Using --device preview: ", why.what(), ".\n"));
        return captureHere(preview);
    }
}

/// Has Python save the model as TorchScript, and captures that.
CaptureResult captureAsTorchScript(const Job& given) {
    const TemporaryFolder folder;
    const std::string how = given.request.settings.frontend;
    Job job = given;
    job.request.settings.frontend = "compile";
    try {
        Worker worker(job);
        worker.open("convert", folder / "");
        job.request.inputs = chooseInputs(job, worker);
        if (job.request.inputs.empty() && how == "trace")
            throw UserError("--frontend trace needs --inputs to trace with.");
        worker.ask({{"request", "convert"},
                    {"how", how},
                    {"to", folder / "model.pt"},
                    {"inputs", job.request.inputs.empty() ? "" : job.request.inputs.front()}});
    } catch (const CaptureEnded& ended) {
        throw UserError(concat(given.request.settings.target.text(), " could not be loaded. ", ended.what()));
    }
    job.request.settings.frontend.clear();
    job.request.settings.target = {folder / "model.pt"};
    job.request.output = folder / "session.fscope";
    CaptureResult result = captureTorchScript(job);
    if (result.written) {
        sessions::Session session = sessions::readSession(job.request.output);
        for (run::Run& run : session.runs) {
            nameAfter(given.request.settings.target, run);
            run.environment["converted_by"] = how;
        }
        reports::saveSession(session, given.request.output);
    }
    return result;
}

} // namespace

CaptureResult capture(const run::Request& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel) {
    checkDestination(request);
    const std::string& frontend = request.settings.frontend;
    bool isPython = false;
    if (!isModelRemote(request)) {
        isPython =
            importers::requireModel(request.settings.target.text()) != importers::FileKind::TorchScript;
        if (!isPython && !frontend.empty() && frontend != "script")
            throw UserError(concat("--frontend ", frontend,
                                   " needs the model's Python or a .pt2, and this is a TorchScript file."));
        run::requireOptionsFit(request, isPython && (frontend.empty() || frontend == "compile")
                                            ? run::Frontend::Compile
                                            : run::Frontend::TorchScript);
    }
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

    Job job{request, callbacks, cancel};
    if (isPython && frontend.empty())
        job.request.settings.frontend = "compile";
    if (!request.remote.empty() || !request.launcher.empty())
        return captureElsewhere(job);
    if (isPython && !usesCompile(job))
        return captureAsTorchScript(job);
    return isPython ? captureHere(job) : captureTorchScript(job);
}

} // namespace fusescope::capture
