#include "app/cli/commands.h"

#include "app/cli/lookup.h"
#include "app/cli/terminal.h"
#include "capture/interface/capture.h"
#include "capture/remote/remote.h"
#include "core/analysis/comparison.h"
#include "core/ir/kernel_forms.h"
#include "core/ir/printer.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/file_kind.h"
#include "reports/data/export.h"
#include "reports/query/query.h"
#include "reports/text/report.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

namespace fusescope::app {
namespace {

namespace fs = std::filesystem;
using importers::FileKind;

capture::CaptureResult captureWithProgress(const run::Request& request) {
    StatusLine status;
    capture::CaptureCallbacks callbacks;
    callbacks.progress = [&](const std::string& text) { status.show(text); };
    callbacks.printed = [&](std::string_view text) {
        status.clear();
        std::cerr << printable(text) << std::flush;
    };
    callbacks.inputsInferred = [&](const std::string& spec, const std::string& reason) {
        callbacks.printed(concat("Using --inputs ", shellQuote(spec), ": ", reason, '\n'));
    };
    return capture::capture(request, callbacks, catchInterrupts());
}

ExitStatus statusOf(const capture::CaptureResult& result) {
    if (!result.written)
        throw UserError(result.error + " The model had not loaded yet, so nothing was written.");
    if (result.outcome == run::Outcome::Completed)
        return Done;
    std::cerr << "fusescope: " << printable(trim(result.error)) << '\n';
    return ModelFailed;
}

ExitStatus captureAndReport(CommandLine line) {
    const TemporaryFolder folder;
    line.capture.output = folder / "capture.fscope";
    const ExitStatus status = statusOf(captureWithProgress(line.capture));
    line.files = {line.capture.output};
    report(line);
    return status;
}

FileKind kindOf(const fs::path& file, const CommandLine& line) {
    return capture::isModelRemote(line.capture) ? FileKind::TorchScript : importers::identify(file);
}

bool hasDisplay() {
    const auto isSet = [](const char* name) {
        const char* value = std::getenv(name);
        return value && *value;
    };
    return isSet("DISPLAY") || isSet("WAYLAND_DISPLAY") || isSet("QT_QPA_PLATFORM");
}

} // namespace

ExitStatus openWindow(const CommandLine& line, char** argv) {
    bool isPair = false;
    for (const fs::path& file : line.files) {
        const FileKind kind = kindOf(file, line);
        isPair |= line.files.size() == 2 && kind == FileKind::Session;
        if (line.files.size() > (isModel(kind) ? 1 : 2) && (isModel(kind) || kind == FileKind::Session))
            throw UserError(concat(
                file.string(),
                " must be opened alone. Two sessions open as a diff, and traces as the ranks of one job."));
    }
    std::string program = programFolder() / "fusescope-gui";
    const bool isBuilt = fs::exists(program);
    if (isBuilt && (hasDisplay() || !line.screenshot.empty())) {
        if (!hasDisplay())
            ::setenv("QT_QPA_PLATFORM", "offscreen", 1);
        argv[0] = program.data();
        ::execv(program.c_str(), argv);
        throw UserError(concat("Cannot start ", program, ": ", std::generic_category().message(errno), '.'));
    }
    const std::string lack = isBuilt ? "There is no display" : "This build has no window";
    if (!line.screenshot.empty())
        throw UserError(lack + ", so it cannot take a screenshot. Build with -DFUSESCOPE_GUI=ON.");
    if (line.files.empty())
        throw UserError(lack + ". Name a file to print its report, or see fusescope --help.");
    std::cerr << lack << ", so here is the report.\n";
    if (isPair)
        return diff(line);
    return isModel(kindOf(line.files[0], line)) ? captureAndReport(line) : report(line);
}

ExitStatus capture(const CommandLine& line) {
    const ExitStatus status = statusOf(captureWithProgress(line.capture));
    if (!line.capture.variants.empty())
        reports::printComparison(importers::openSession(line.output), std::cout);
    else if (status != Done)
        reports::printFailures(importers::openSession(line.output).runs.front(), std::cerr);
    else if (line.capture.tryAdvice)
        reports::printTrials(importers::openSession(line.output).runs, std::cout);
    std::cerr << "Wrote " << printable(line.output.string())
              << (status == Done ? ".\n" : ", with what was recorded until then.\n");
    return status;
}

ExitStatus report(const CommandLine& line) {
    const sessions::Session session = load(line);
    const run::GpuModel* gpu = run::findGpuModel(line.estimatedGpu);
    if (line.json) {
        reports::printJsonReport(session, findRun(session, line), std::cout, line.only, gpu);
    } else if (gpu != nullptr) {
        reports::printReport(analysis::Overview(findRun(session, line), session.runs, gpu), std::cout);
    } else if (line.run == 0 && analysis::isComparison(session.runs)) {
        reports::printComparison(session, std::cout);
    } else if (line.run != 0 || session.runs.size() == 1) {
        reports::printReport(analysis::Overview(findRun(session, line), session.runs), std::cout);
    } else if (const auto job = std::make_shared<const analysis::Job>(session.runs); !job->ranks.empty()) {
        reports::printJob(job, std::cout);
    } else {
        for (int number = 0; const run::Run& run : session.runs) {
            std::cout << (++number > 1 ? "\n" : "");
            std::cout << "Run " << number << " of " << session.runs.size() << ": ";
            reports::printReport(analysis::Overview(run, job), std::cout);
        }
    }
    return Done;
}

ExitStatus query(const CommandLine& line) {
    reports::printQuery(load(line), line.sql, line.json, std::cout);
    return Done;
}

ExitStatus show(const CommandLine& line) {
    const sessions::Session session = load(line);
    const ir::Program& program = findRun(session, line).program;
    if (line.group == 0) {
        std::cout << printable(ir::printGraph(ir::Graph(program, findPass(program, line).graph)));
        return Done;
    }
    const ir::Group& group = findGroup(program, line.group);
    const std::vector<const ir::KernelBuild*> builds = ir::buildsOf(program, line.group);
    const std::vector<ir::KernelForm> forms = ir::formsOf(group, builds.empty() ? nullptr : builds.front());
    const auto form = std::ranges::find(forms, line.form, &ir::KernelForm::name);
    if (form == forms.end())
        throw UserError(concat("Group ", line.group, " is in ", ir::labelOf(group.language),
                               ", which has no ", line.form, '.'));
    const bool isSource = form == forms.begin();
    if (form->text.empty())
        throw UserError(concat("Group ", line.group, " has no ", form->label, isSource ? " source. " : ". ",
                               builds.empty() || isSource ? group.error : builds.front()->error));
    if (builds.size() > 1 && !isSource)
        std::cerr << printable(concat("This is the first of ", builds.size(),
                                      " candidates: ", builds.front()->configuration, ".\n"));
    std::cout << printable(trim(form->text)) << '\n';
    return Done;
}

} // namespace fusescope::app
