#pragma once

#include "capture/interface/capture.h"
#include "ui/model/document.h"

#include <QObject>

#include <list>

class QThread;

namespace fusescope::ui {

struct RecordedCommand {
    QString text; ///< As a shell reads it.
    QString folder;
    capture::RecordOptions options;
    run::Setting
        tried; ///< With one, the run is added to the open session, as a try of the one that is shown.
};

/// Captures, reads, imports and writes files on other threads. A new capture or read abandons the one before.
class Loader : public QObject {
    Q_OBJECT

public:
    explicit Loader(QObject* parent = nullptr);
    /// Stops what it can, and waits for the rest.
    ~Loader() override;

    /// The run is added to those of `earlier`, if there is one.
    void capture(run::Request request, DocumentPtr earlier = nullptr);
    void record(const RecordedCommand& command, DocumentPtr earlier);
    void read(const QString& session);
    void import(const QStringList& traces);
    void importText(const QString& text);
    /// `work` writes `path`, and may throw. It is never abandoned.
    void write(const QString& path, std::function<void()> work);

    /// A cancelled capture still delivers what it had recorded.
    void cancel();
    /// Stops the current capture or read, and delivers nothing more from it.
    void abandon();
    bool isLoading() const { return current_ != nullptr; }
    bool isBusy() const { return !threads_.empty(); }

signals:
    /// `done` is from 0 to 1, or negative when that is not known.
    void progressed(const QString& text, double done);
    /// The model as saved, while its capture goes on.
    void graphLoaded(fusescope::ui::DocumentPtr document);
    void inputsInferred(const QString& spec, const QString& reason);
    void loaded(fusescope::ui::DocumentPtr document);
    void failed(const QString& message);
    /// Before `loaded` or `failed`, or alone when nothing came of a cancelled job.
    void stopped();
    /// `error` is empty on success.
    void written(const QString& path, const QString& error);

private:
    using Job = std::shared_ptr<std::atomic<bool>>; ///< Set to cancel it.

    void load(const QString& text, std::function<DocumentPtr(const Job&)> work);
    void start(std::function<void()> work);
    /// Runs `act` on this object's thread, unless the job has been abandoned by then.
    void post(const Job& job, std::function<void()> act);
    capture::CaptureCallbacks callbacksFor(const Job& job);

    std::function<void(double)> importProgressFor(const Job& job);

    Job current_;
    std::list<QThread*> threads_;
};

} // namespace fusescope::ui
