#include "ui/window/loader.h"

#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/trial.h"
#include "core/ir/lineage.h"
#include "core/ir/tensor_type.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/timeline/track_index.h"
#include "importers/bundle.h"
#include "importers/ir_text.h"
#include "ui/model/costs.h"
#include "ui/model/latest_job.h"
#include "ui/model/notes.h"
#include "ui/model/plain_text.h"
#include "ui/panels/pass_choice.h"
#include "ui/panels/source_files.h"

#include <QDir>
#include <QTemporaryDir>
#include <QThread>

#include <future>
#include <malloc.h>

namespace fusescope::ui {
namespace {

struct Cancelled : std::exception {};

/// Builds here the indexes that the first picture needs, to spare the window's thread.
DocumentPtr prepared(DocumentPtr document) {
    // The timeline takes longest, and fills in once the rest is on screen.
    if (document->trace().events.isHeld())
        backgroundJobs().start([document] { document->index<timeline::TrackIndex>(); });
    auto findings = std::async(std::launch::async, [document] { document->overview(); });
    document->index<ir::Lineage>();
    document->index<ir::ValueTypes>();
    document->index<PassChanges>();
    document->index<SteadyCosts>();
    document->index<SourceFiles>();
    findings.get();
    // The first click on an op would otherwise wait for these.
    if (document->trace().events.isHeld())
        backgroundJobs().start([document] {
            document->index<ShownRoofline>();
            document->index<analysis::TensorCoreEvidence>();
        });
    return document;
}

DocumentPtr prepared(sessions::Session session, const QString& path = {}) {
    return prepared(atSavedRun(Document::create(std::move(session.runs), path)));
}

/// The run is named for how it differs from the one that was shown.
DocumentPtr withTry(const Document& earlier, run::Run run) {
    run.label = analysis::Trial(earlier.run(), run).change;
    if (std::ranges::count(earlier.runs(), run.label, &run::Run::label) > 0)
        run.label += concat(" (run ", earlier.runs().size() + 1, ')');
    return earlier.with(std::move(run));
}

/// Why `work` failed; empty if it did not, or was cancelled.
QString attempt(const std::function<void()>& work) {
    try {
        work();
    } catch (const Cancelled&) {
        return {};
    } catch (const std::bad_alloc&) {
        return "There is not enough memory for this file.";
    } catch (const std::exception& error) {
        return error.what();
    }
    return {};
}

} // namespace

Loader::Loader(QObject* parent) : QObject(parent) {
    // By default glibc keeps up to 32 MB of each freed array, which adds up while a large session opens.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

Loader::~Loader() {
    abandon();
    for (QThread* thread : threads_)
        thread->wait();
}

void Loader::capture(run::Request request, DocumentPtr earlier) {
    load("Loading the model",
         [this, request = std::move(request), earlier = std::move(earlier)](const Job& job) mutable {
             const QTemporaryDir folder(QDir::temp().filePath("fusescope-XXXXXX"));
             if (!folder.isValid())
                 throw UserError("Cannot make a temporary folder: " + folder.errorString().toStdString());
             request.output = toPath(folder.filePath("capture.fscope"));
             const capture::CaptureResult result = capture::capture(request, callbacksFor(job), *job);
             if (result.written && earlier)
                 return prepared(
                     withTry(*earlier, std::move(importers::openSession(request.output).runs.front())));
             if (result.written)
                 return prepared(importers::openSession(request.output));
             if (result.outcome == run::Outcome::Cancelled)
                 throw Cancelled();
             throw UserError(result.error);
         });
}

capture::CaptureCallbacks Loader::callbacksFor(const Job& job) {
    capture::CaptureCallbacks callbacks;
    callbacks.progress = [this, job](const std::string& text) {
        post(job, [this, text] { emit progressed(qs(text), -1); });
    };
    callbacks.graphSaved = [this, job](const std::filesystem::path& session) {
        post(job,
             [this, document = prepared(importers::openSession(session))] { emit graphLoaded(document); });
    };
    callbacks.inputsInferred = [this, job](const std::string& spec, const std::string& reason) {
        post(job, [this, spec, reason] { emit inputsInferred(qs(spec), qs(reason)); });
    };
    return callbacks;
}

void Loader::record(const RecordedCommand& command, DocumentPtr earlier) {
    load("Starting the command", [this, command, earlier = std::move(earlier)](const Job& job) {
        sessions::Session session = capture::recordShellCommand(
            command.text.toStdString(), toPath(command.folder), command.options, callbacksFor(job), *job);
        if (!earlier)
            return prepared(std::move(session));
        return prepared(
            earlier->with(analysis::tryOf(earlier->run(), std::move(session.runs), command.tried)));
    });
}

void Loader::read(const QString& session) {
    load("Reading the session", [session](const Job& job) {
        DocumentPtr document = prepared(importers::openSession(toPath(session)), session);
        return *job ? nullptr : document;
    });
}

void Loader::import(const QStringList& traces) {
    load("Importing", [this, traces](const Job& job) {
        std::vector<std::filesystem::path> paths;
        for (const QString& trace : traces)
            paths.push_back(toPath(trace));
        return prepared(importers::importTraces(paths, importProgressFor(job)));
    });
}

void Loader::importText(const QString& text) {
    load("Importing", [this, text](const Job& job) {
        return prepared(importers::importText(text.toStdString(), importProgressFor(job)));
    });
}

std::function<void(double)> Loader::importProgressFor(const Job& job) {
    return [this, job](double done) {
        if (*job)
            throw Cancelled();
        post(job, [this, done] { emit progressed("Importing", done); });
    };
}

void Loader::write(const QString& path, std::function<void()> work) {
    start([this, path, work = std::move(work)] {
        QMetaObject::invokeMethod(this, [this, path, error = attempt(work)] { emit written(path, error); });
    });
}

void Loader::cancel() {
    if (current_) {
        *current_ = true;
        emit progressed("Stopping", -1);
    }
}

void Loader::abandon() {
    if (const Job job = std::exchange(current_, nullptr))
        *job = true;
}

void Loader::load(const QString& text, std::function<DocumentPtr(const Job&)> work) {
    abandon();
    current_ = std::make_shared<std::atomic<bool>>(false);
    emit progressed(text, -1);
    start([this, job = current_, work = std::move(work)] {
        DocumentPtr document;
        const QString error = attempt([&] { document = work(job); });
        post(job, [this, document, error] {
            current_.reset();
            emit stopped();
            if (document)
                emit loaded(document);
            else if (!error.isEmpty())
                emit failed(error);
        });
    });
}

void Loader::start(std::function<void()> work) {
    QThread* thread = QThread::create(std::move(work));
    thread->setParent(this);
    threads_.push_back(thread);
    connect(thread, &QThread::finished, this, [this, thread] {
        threads_.remove(thread);
        thread->wait();
        thread->deleteLater();
    });
    thread->start();
}

void Loader::post(const Job& job, std::function<void()> act) {
    QMetaObject::invokeMethod(this, [this, job, act = std::move(act)] {
        if (job == current_)
            act();
    });
}

} // namespace fusescope::ui
