#include "capture/interface/capture.h"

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
#include "sessions/session.h"

#include <regex>

#include <algorithm>

namespace fusescope::capture {
namespace {

/// What the request reads, and so must not replace.
std::vector<std::filesystem::path> filesRead(run::Request request) {
    std::vector<std::filesystem::path> files;
    remote::renameInputs(request, [&](const std::string& given) {
        std::ranges::copy(remote::filesAt(given), std::back_inserter(files));
        return given;
    });
    return files;
}

/// `--save-io` replaces or removes every numbered array in its folder.
void requireArraysReplaceable(const run::Request& request, const std::vector<std::filesystem::path>& inputs) {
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

sessions::Session recordAndCheck(const Job& job) {
    if (!job.request.variants.empty())
        return compare(job);
    sessions::Session session;
    run::Run& run = session.runs.emplace_back(record(job));
    if (!usesCompile(job) && wantsChecks(job.request) && run.checks.empty()) {
        if (run.outcome == run::Outcome::Raised)
            checkRaising(job, run);
        else if (run.outcome == run::Outcome::Completed)
            checkResults(job, run);
    }
    return session;
}

/// A model that cannot run as it was asked to gets the nearest preview in which it can.
sessions::Session captureOrPreview(const Job& job) {
    Job preview = job;
    preview.request.settings.device = "preview";
    try {
        return recordAndCheck(job);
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

sessions::Session captureOnce(Job job, bool isPython) {
    if (!isPython || usesCompile(job))
        return captureOrPreview(job);
    const TemporaryFolder folder;
    job.scratch = folder / "";
    const Conversion converted(job, job.request.settings.frontend, job.request.verify != false);
    sessions::Session session = captureOrPreview(job);
    for (run::Run& run : session.runs)
        converted.describe(run);
    return session;
}

bool endedWhileLoading(const run::Run& run) {
    return endsEverything(run.outcome) && run.program.modules.empty();
}

/// Adds a run for each setting that the first one's findings advise.
void tryAdvice(const Job& given, bool isPython, sessions::Session& session) {
    for (const auto& advised : analysis::advisedSettings(std::span(session.runs).first(1))) {
        if (given.cancel)
            break;
        const std::string words = analysis::settingInWords(advised.first);
        Job job = given;
        job.callbacks.graphSaved = nullptr;
        job.callbacks.inputsInferred = nullptr;
        job.callbacks.progress = [&](const std::string& text) {
            given.report(concat("With ", words, ": ", text));
        };
        try {
            job.request = analysis::withSetting(given.request, advised.first);
            job.request.saveIo.clear();
            run::Run run = std::move(captureOnce(job, isPython).runs.front());
            run.label = "With " + words;
            if (!endedWhileLoading(run))
                session.runs.push_back(std::move(run));
        } catch (const UserError& error) {
            given.print(concat("It cannot run with ", words, ": ", error.what(), '\n'));
        }
    }
}

/// A variant other than the baseline may fail without the capture failing.
CaptureResult resultOf(const sessions::Session& session, const run::Request& request) {
    const run::Run& first = session.runs.front();
    const auto stopped = std::ranges::find_if(session.runs, endsEverything, &run::Run::outcome);
    const run::Run& decisive = stopped == session.runs.end() ? first : *stopped;
    // A session with nothing in it is not worth the one that it would replace.
    const bool isWorthWriting = request.variants.empty()
                                    ? !endedWhileLoading(first) ||
                                          (first.outcome == run::Outcome::TimedOut && !exists(request.output))
                                    : !first.program.modules.empty();
    return {decisive.outcome, decisive.error, isWorthWriting};
}

/// Leaves the session in the job's partial file.
CaptureResult captureOnThisMachine(const Job& job, bool isPython) {
    const run::Request& request = job.request;
    if (request.counters && (request.settings.device == "preview" || request.settings.device == "cpu"))
        throw UserError("--counters needs a GPU. Use --device cuda, here or with --remote.");
    if (request.counters && !ChildProcess::succeeds({"ncu", "--version"}))
        throw UserError("--counters needs Nsight Compute's ncu on the PATH. It comes with the CUDA toolkit.");
    sessions::Session session = captureOnce(job, isPython);
    CaptureResult result = resultOf(session, request);
    if (request.tryAdvice && result.outcome == run::Outcome::Completed)
        tryAdvice(job, isPython, session);
    std::ranges::for_each(session.runs, run::showInEnvironment);
    if (result.written)
        importers::writeWithSums(session, job.partial);
    return result;
}

/// Throws UserError for options that do not fit the model. Returns whether that is Python's or exported.
bool checkModel(const run::Request& request) {
    const std::string& frontend = request.settings.frontend;
    const bool isPython =
        importers::requireModel(request.settings.target.text()) != importers::FileKind::TorchScript;
    if (!isPython && !frontend.empty() && frontend != "script")
        throw UserError(concat("--frontend ", frontend,
                               " needs the model's Python or a .pt2, and this is a TorchScript file."));
    const bool compiles = isPython && (frontend.empty() || frontend == "compile");
    run::requireOptionsFit(request, compiles ? run::Frontend::Compile : run::Frontend::TorchScript);
    run::Variant(request.settings.variant).requireFits(compiles);
    return isPython;
}

/// Throws UserError for options that cannot go together.
void checkOptions(const run::Request& request) {
    for (const std::string& spec : request.inputs)
        inputs::parse(spec);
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
}

} // namespace

CaptureResult capture(const run::Request& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel) {
    checkDestination(request);
    const bool isPython = !isModelRemote(request) && checkModel(request);
    checkOptions(request);
    const std::vector<std::filesystem::path> inputs = filesRead(request);
    importers::OutputFile output({request.output, importers::OutputKind::Session, inputs});
    requireArraysReplaceable(request, inputs);

    Job job{.request = request, .callbacks = callbacks, .cancel = cancel, .partial = output.path()};
    settlePreview(job.request);
    if (isPython && request.settings.frontend.empty())
        job.request.settings.frontend = "compile";
    const bool isHere = request.remote.empty() && request.launcher.empty();
    CaptureResult result = isHere ? captureOnThisMachine(job, isPython) : captureElsewhere(job);
    if (result.written)
        output.commit();
    return result;
}

} // namespace fusescope::capture
