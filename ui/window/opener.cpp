#include "ui/window/opener.h"

#include "capture/interface/capture.h"
#include "core/analysis/comparison.h"
#include "core/ir/source.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/file_kind.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/banner.h"
#include "ui/window/preferences.h"
#include "ui/window/saved_model.h"

#include <QFileInfo>

namespace fusescope::ui {
namespace {

using run::Outcome;
using Tone = Banner::Tone;

QString describeFailure(const run::Run& run) {
    const ir::LocationId frame = run.failedNode ? ir::userFrame(run.program, run.failedNode) : 0;
    const std::string place = ir::locationLabel(run.program, frame);
    std::string text = run.error.empty() ? "The run did not complete." : run.error;
    if (text.find(place) == std::string::npos)
        text += concat("\n", place, "  ", ir::sourceLine(run.program, frame));
    return qs(text);
}

} // namespace

Opener::Opener(Selection& selection, Banner& banner) : selection_(selection), banner_(banner) {
    connect(&selection, &Selection::documentChanged, this, &Opener::followRun);
    connect(&loader_, &Loader::graphLoaded, this, &Opener::showSavedGraph);
    connect(&loader_, &Loader::loaded, this, &Opener::show);
    connect(&loader_, &Loader::failed, this, &Opener::tellFailure);
    connect(&loader_, &Loader::stopped, this, &Opener::changed);
    connect(&loader_, &Loader::inputsInferred, this, [this](const QString& spec, const QString& reason) {
        inferred_ = spec;
        reason_ = reason;
        banner_.tell(Tone::Info, ("The inputs above were inferred. " + reason).simplified(), "Change…",
                     [this] { offerSettings(); });
        emit changed();
    });
    // A model is written in many pieces; wait for the last.
    quietAfterChange_.setSingleShot(true);
    quietAfterChange_.setInterval(400);
    connect(&watcher_, &QFileSystemWatcher::fileChanged, &quietAfterChange_, qOverload<>(&QTimer::start));
    connect(&quietAfterChange_, &QTimer::timeout, this, &Opener::offerRerun);
}

void Opener::open(const QStringList& paths) {
    open(paths, preferences::requestFor(paths.value(0)));
}

void Opener::open(const QStringList& paths, const run::Request& options) {
    using importers::FileKind;
    if (paths.isEmpty() || isHeldBack_([this, paths, options] { open(paths, options); }))
        return;
    run::Request request = options;
    run::Target& target = request.settings.target;
    // A file's name alone leaves the entry that it was last opened with.
    if (const run::Target named = run::Target::parse(toPath(paths.front()));
        named.path != target.path || !named.entry.empty())
        target = named;
    if (paths.size() == 1 && capture::isModelRemote(request))
        return run(request);
    std::vector<FileKind> kinds;
    try {
        for (const QString& path : paths)
            kinds.push_back(importers::identify(toPath(path)));
    } catch (const std::exception& error) {
        status_ = Status::BadInput;
        banner_.tell(Tone::Error, error.what());
        return;
    }
    const auto isTrace = [](FileKind kind) { return !isModel(kind) && kind != FileKind::Session; };
    if (std::all_of(kinds.begin(), kinds.end(), isTrace)) {
        begin(paths.size() == 1 && paths.front() != "-" ? paths.front() : QString(), std::nullopt);
        loader_.import(paths);
    } else if (kinds.size() == 2 && std::ranges::none_of(kinds, importers::isModel)) {
        open({paths.front()}, options);
        if (kinds.front() == FileKind::Session)
            loader_.read(paths.front()); // A diff takes every event.
        pendingDiff_ = paths.back();
    } else if (kinds.size() > 1) {
        status_ = Status::BadInput;
        banner_.tell(Tone::Error, "Open one model or session at a time. Two sessions open as a diff, and "
                                  "traces as the ranks of one job.");
    } else if (kinds.front() == FileKind::Session) {
        begin(paths.front(), std::nullopt);
        loader_.read(paths.front());
    } else {
        if (!target.isModule())
            target.path = toPath(QFileInfo(qs(target.path)).absoluteFilePath());
        run(request);
    }
    emit changed();
}

void Opener::openText(const QString& text) {
    if (isHeldBack_([this, text] { openText(text); }))
        return;
    begin({}, std::nullopt);
    loader_.importText(text);
    emit changed();
}

void Opener::run(const run::Request& request) {
    const DocumentPtr earlier = addsRun(request) ? selection_.document() : nullptr;
    if (!earlier && isHeldBack_([this, request] { run(request); }))
        return;
    begin(qs(request.settings.target.path), request);
    if (isRerun()) {
        request_ = pending_;
        inferred_.clear();
        reason_.clear();
    }
    loader_.capture(*pending_, earlier);
    emit changed();
}

bool Opener::addsRun(const run::Request& request) const {
    const DocumentPtr& open = selection_.document();
    return open && request_ && request.settings.target == request_->settings.target &&
           request.settings.method == request_->settings.method && request.variants.empty() &&
           !request.tryAdvice && !analysis::isComparison(open->runs()) && !open->trace().calls.empty();
}

void Opener::tryWith(const analysis::Setting& setting) {
    whenRunnable([this, setting] {
        try {
            run(analysis::withSetting(request_.value_or(run::Request()), setting));
        } catch (const UserError& error) {
            banner_.tell(Tone::Error, error.what());
        }
    });
}

bool Opener::canRun() const {
    return request_ || (selection_.document() && capture::requestOf(selection_.document()->run()));
}

void Opener::whenRunnable(const std::function<void()>& proceed) {
    if (request_)
        return proceed();
    if (!canRun())
        return;
    askToRunSavedModel(selection_.document(), unpacked_ / "", banner_,
                       [this, proceed](const run::Request& request) {
                           requests_[selection_.document()->runPosition()] = request;
                           followRun();
                           proceed();
                       });
}

void Opener::followRun() {
    const DocumentPtr& document = selection_.document();
    if (const auto own = document ? requests_.find(document->runPosition()) : requests_.end();
        own != requests_.end()) {
        request_ = own->second;
        emit changed();
    }
}

void Opener::record(const RecordedCommand& command) {
    const DocumentPtr earlier = command.tried.first.empty() ? nullptr : selection_.document();
    if (!earlier && isHeldBack_([this, command] { record(command); }))
        return;
    begin({}, std::nullopt);
    loader_.record(command, earlier);
    emit changed();
}

void Opener::close() {
    if (isHeldBack_([this] { close(); }))
        return;
    loader_.abandon();
    begin({}, std::nullopt);
    adopt(nullptr);
}

std::vector<std::string> Opener::inputs() const {
    if (request_ && request_->inputs.empty() && !inferred_.isEmpty())
        return {inferred_.toStdString()};
    return request_ ? request_->inputs : std::vector<std::string>();
}

void Opener::begin(const QString& path, std::optional<run::Request> request) {
    pendingPath_ = path;
    pendingDiff_.clear();
    isShowingUnfinished_ = false;
    pending_ = std::move(request);
    status_ = Status::Fine;
    banner_.hide();
}

bool Opener::isRerun() const {
    return pending_ && request_ && pending_->settings.target == request_->settings.target;
}

void Opener::showSavedGraph(const DocumentPtr& document) {
    // Earlier results outlive a second run that turns out to be refused.
    const bool sameMethod =
        isRerun() && selection_.document()->run().setup.method == document->run().setup.method;
    if (!sameMethod || selection_.document()->trace().calls.empty())
        adopt(document);
    isShowingUnfinished_ = selection_.document() == document;
}

void Opener::adopt(const DocumentPtr& document) {
    if (!isRerun()) {
        inferred_.clear();
        reason_.clear();
    }
    request_ = pending_;
    if (!document || !selection_.document() || !document->continues(*selection_.document()))
        requests_.clear();
    if (document && request_)
        requests_[document->runPosition()] = *request_;
    if (!watcher_.files().isEmpty())
        watcher_.removePaths(watcher_.files());
    if (request_ && !request_->settings.target.isModule())
        watcher_.addPath(pendingPath_);
    if (!pendingPath_.isEmpty())
        preferences::addRecentFile(pendingPath_);
    // A run's nodes keep their ids as it grows, so what the user chose meanwhile stays chosen.
    const ir::NodeId chosen = std::exchange(isShowingUnfinished_, false) ? selection_.node() : 0;
    selection_.setDocument(document);
    if (chosen != 0)
        selection_.selectNode(chosen);
    emit changed();
}

void Opener::show(const DocumentPtr& document) {
    adopt(document);
    if (request_ && document->run().outcome == Outcome::Completed)
        preferences::rememberRequest(*request_);
    tellOutcome(document->run());
    if (!pendingDiff_.isEmpty())
        emit diffWanted(std::exchange(pendingDiff_, {}));
}

void Opener::tellOutcome(const run::Run& run) {
    if (run.outcome == Outcome::Cancelled) {
        const std::string place = run.failedNode ? ir::sourceLabel(run.program, run.failedNode) : "";
        banner_.tell(
            Tone::Warning,
            qs(concat("Cancelled after ",
                      run.trace.steps.empty() ? plural(run.trace.calls.size(), "finished call")
                                              : plural(run.trace.steps.size(), "step"),
                      place.empty() ? "" : ", at " + place, ". This is what had been recorded by then.")));
    } else if (run.outcome != Outcome::Completed && run.outcome != Outcome::Running) {
        // A session that tells of a failure has itself opened well.
        status_ = request_ ? Status::ModelFailed : Status::Fine;
        banner_.tell(Tone::Error, describeFailure(run), request_ ? "Change inputs…" : "",
                     [this] { offerSettings(); });
    } else if (const run::Run* before = analysis::runBefore(selection_.document()->runs(), run)) {
        const analysis::Trial trial(*before, run);
        banner_.tell(run.mismatches.empty() ? Tone::Info : Tone::Warning,
                     qs(trim(concat(trial.sentence, '\n', trial.python))), "Compare runs",
                     [this] { emit trialDiffWanted(); });
    } else if (!run.warnings.empty()) {
        banner_.tell(Tone::Warning, qs(join(run.warnings, " ")));
    } else if (const QString method = qs(selection_.document()->run().setup.method);
               request_ && !run.isCompiled() && request_->settings.method.empty() && method != "forward") {
        banner_.tell(Tone::Info,
                     "This model has no forward, so " + method + " was called. " +
                         (banner_.isHidden() ? "" : banner_.message()),
                     "Change…", [this] { offerSettings(); });
    }
}

void Opener::tellFailure(const QString& message) {
    status_ = Status::BadInput;
    banner_.tell(Tone::Error, message, pending_ ? "Run settings…" : "",
                 [this, request = pending_.value_or(run::Request())] { emit settingsWanted(request); });
}

void Opener::offerSettings() {
    if (request_)
        emit settingsWanted(*request_);
}

void Opener::offerRerun() {
    if (!request_)
        return;
    const QFileInfo model(qs(request_->settings.target.path));
    if (!model.exists())
        return;
    // Replacing a file ends the watch on it.
    if (watcher_.files().isEmpty())
        watcher_.addPath(model.filePath());
    banner_.tell(Tone::Info, model.fileName() + " has changed on disk.", "Run again", [this] {
        if (request_)
            run(*request_);
    });
}

} // namespace fusescope::ui
