#include "capture/launcher.h"

#include "capture/local/conversion.h"
#include "capture/local/recording.h"
#include "capture/remote/remote.h"
#include "capture/remote/request.h"
#include "core/analysis/findings.h"
#include "core/analysis/trial.h"
#include "core/inputs/spec.h"
#include "core/run/gpu_models.h"
#include "core/run/needs_cpu.h"
#include "core/run/options.h"
#include "core/run/variant.h"
#include "core/support/text.h"
#include "importers/file_kind.h"
#include "importers/output.h"
#include "reports/stored_overview.h"
#include "sessions/session.h"

#include <regex>

#include <algorithm>

namespace fusescope::capture {
namespace {

/// `--save-io` replaces or removes every numbered array in its folder.
void requireOutputsReplaceable(run::Request request) {
    std::vector<std::filesystem::path> inputs;
    remote::renameInputs(request, [&](const std::string& given) {
        std::ranges::copy(remote::filesAt(given), std::back_inserter(inputs));
        return given;
    });
    importers::requireReplaceable({request.output, importers::OutputKind::Session, inputs});
    static const std::regex numbered(R"((in|out)put_\d+\.npy)");
    for (const std::filesystem::path& file : remote::filesAt(request.saveIo))
        if (std::regex_match(file.filename().string(), numbered))
            importers::requireReplaceable({file, importers::OutputKind::Array, inputs});
}

/// Applies what --gpu and --no-values imply.
void settlePreview(run::Request& request) {
    run::Settings& settings = request.settings;
    if (!settings.gpu.empty() || settings.noValues)
        settings.device =
            run::deviceForPreviewOption(settings.device, settings.gpu.empty() ? "--no-values" : "--gpu");
    if (const run::GpuModel* model = run::findGpuModel(settings.gpu);
        model != nullptr && !settings.architecture.empty() &&
        std::stoi(settings.architecture.substr(3)) != model->capability)
        throw UserError(concat("--gpu ", settings.gpu, " is sm_", model->capability, ", and --arch is ",
                               settings.architecture, ". Give one of them."));
    if (settings.noValues && asksForChecks(request))
        throw UserError("Without values there are no results to verify, compare or save.");
}

CaptureResult captureHere(const Job& job) {
    if (!job.request.variants.empty())
        return compare(job);
    importers::OutputFile file({job.request.output, importers::OutputKind::Session});
    CaptureResult result = record(job, file.path());
    const bool hasRaised = result.outcome == run::Outcome::Raised;
    if (!usesCompile(job) && wantsChecks(job.request) &&
        (hasRaised || result.outcome == run::Outcome::Completed)) {
        run::Run run = std::move(sessions::readSession(file.path()).runs.front());
        hasRaised ? checkRaising(job, run) : checkResults(job, run);
        result = {run.outcome, run.error};
        reports::writeWithOverviews({{std::move(run)}}, file.path());
    }
    if (result.written)
        file.commit();
    return result;
}

/// A model that cannot run as it was asked to gets the nearest preview in which it can.
CaptureResult captureOrPreview(const Job& job) {
    Job preview = job;
    preview.request.settings.device = "preview";
    try {
        return captureHere(job);
    } catch (const run::NeedsCpu& why) {
        preview.request.settings.whyNotGpu = why.what();
        job.print(concat("Using --device preview, with the model on the CPU: ", why.what(), ".\n"));
    } catch (const run::TooLargeToCompute& why) {
        preview.request.settings.noValues = true;
        job.print(concat("Using --no-values: ", why.what(), ".\n"));
        settlePreview(preview.request);
    }
    if (preview.request.settings == job.request.settings)
        throw UserError("The model cannot be previewed.");
    return captureOrPreview(preview);
}

CaptureResult captureAsTorchScript(const Job& given) {
    const TemporaryFolder folder;
    Job job = given;
    job.scratch = folder / "";
    const Conversion converted(job, given.request.settings.frontend, given.request.verify != false);
    job.request.output = folder / "session.fscope";
    CaptureResult result = captureOrPreview(job);
    if (result.written) {
        sessions::Session session = sessions::readSession(job.request.output);
        for (run::Run& run : session.runs)
            converted.describe(run);
        importers::saveSession(session, given.request.output);
    }
    return result;
}

CaptureResult captureOnce(const Job& job, bool isPython) {
    if (isPython && !usesCompile(job))
        return captureAsTorchScript(job);
    return captureOrPreview(job);
}

/// Adds a run to the output for each setting that its findings advise.
void tryAdvice(const Job& given, bool isPython) {
    const TemporaryFolder folder;
    sessions::Session session = sessions::readSession(given.request.output);
    std::vector<analysis::Setting> tried;
    for (const analysis::Finding& finding : analysis::findingsOf(session.runs.front())) {
        if (finding.setting.first.empty() || std::ranges::count(tried, finding.setting) > 0 || given.cancel)
            continue;
        tried.push_back(finding.setting);
        const std::string words = analysis::settingInWords(finding.setting);
        Job job = given;
        job.callbacks.graphSaved = nullptr;
        job.callbacks.inputsInferred = nullptr;
        job.callbacks.progress = [&](const std::string& text) {
            given.report(concat("With ", words, ": ", text));
        };
        try {
            job.request = analysis::withSetting(given.request, finding.setting);
            job.request.output = folder / concat(tried.size(), ".fscope");
            job.request.saveIo.clear();
            if (!captureOnce(job, isPython).written)
                continue;
            session.runs.push_back(std::move(sessions::readSession(job.request.output).runs.front()));
            session.runs.back().label = "With " + words;
        } catch (const UserError& error) {
            given.print(concat("It cannot run with ", words, ": ", error.what(), '\n'));
        }
    }
    if (session.runs.size() > 1)
        importers::saveSession(session, given.request.output);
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
        run::Variant(request.settings.variant)
            .requireFits(isPython && (frontend.empty() || frontend == "compile"));
    }
    for (const std::string& spec : request.inputs)
        inputs::parse(spec);
    requireOutputsReplaceable(request);
    const bool checks = asksForChecks(request);
    const bool compares = !request.variants.empty();
    if (checks && compares)
        throw UserError("A comparison gives each variant's largest error. Use --verify, --expect and "
                        "--save-io without --variants.");
    if (compares && (request.tryAdvice || !request.settings.variant.empty()))
        throw UserError(
            "--try-advice and --apply are for `capture`. A comparison names its changes in --variants.");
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
    settlePreview(job.request);
    if (isPython && frontend.empty())
        job.request.settings.frontend = "compile";
    if (!request.remote.empty() || !request.launcher.empty())
        return captureElsewhere(job);
    if (const std::string& device = job.request.settings.device;
        request.counters && (device == "preview" || device == "cpu"))
        throw UserError("--counters needs a GPU. Use --device cuda, here or with --remote.");
    if (request.counters && !ChildProcess::succeeds({"ncu", "--version"}))
        throw UserError("--counters needs Nsight Compute's ncu on the PATH. It comes with the CUDA toolkit.");
    CaptureResult result = captureOnce(job, isPython);
    if (request.tryAdvice && result.written && result.outcome == run::Outcome::Completed)
        tryAdvice(job, isPython);
    return result;
}

} // namespace fusescope::capture
