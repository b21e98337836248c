#include "capture/launcher.h"

#include "capture/local/recording.h"
#include "capture/remote/remote.h"
#include "capture/remote/request.h"
#include "core/inputs/spec.h"
#include "core/run/needs_cpu.h"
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
    if (job.request.runs != 0 && (job.request.verify != false || asksForChecks(job.request)) &&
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

} // namespace

CaptureResult capture(const run::Request& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel) {
    checkDestination(request);
    if (!isModelRemote(request))
        importers::requireKind(request.settings.target.path, importers::FileKind::Model);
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
    } catch (const run::NeedsCpu& why) {
        Job preview = job;
        preview.request.settings.device = "preview";
        preview.request.settings.whyNotGpu = why.what();
        job.print(concat("Using --device preview: ", why.what(), ".\n"));
        return captureHere(preview);
    }
}

} // namespace fusescope::capture
