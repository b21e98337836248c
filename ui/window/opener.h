#pragma once

#include "ui/model/selection.h"
#include "ui/window/loader.h"

#include <QFileSystemWatcher>
#include <QTimer>

namespace fusescope::ui {

class Banner;

/// Turns files and requests into the selection's document, and tells the user how that went. What is open
/// stays open until something can take its place.
class Opener : public QObject {
    Q_OBJECT

public:
    enum class Status { Fine, ModelFailed, BadInput };

    Opener(Selection& selection, Banner& banner);

    /// One model or session, a pair to diff, or several ranks' traces. A model is run as it was the last
    /// time.
    void open(const QStringList& paths);
    /// With these options, where the file is a model.
    void open(const QStringList& paths, const run::Request& options);
    /// IR text or a log, from the clipboard or a drop.
    void openText(const QString& text);
    void run(const run::Request& request);
    void record(const RecordedCommand& command);
    void close();
    /// Is asked before each of those. If it returns true nothing is done, unless it calls `proceed` later.
    using Guard = std::function<bool(const std::function<void()>& proceed)>;
    void setGuard(Guard guard) { isHeldBack_ = std::move(guard); }

    Loader& loader() { return loader_; }
    /// How the open model was last asked to run. Empty for a session or a trace, which never run anything.
    const std::optional<run::Request>& request() const { return request_; }
    /// The specs of that request, or the one that was inferred for it.
    std::vector<std::string> inputs() const;
    /// Why those inputs were chosen; empty when the user gave them.
    const QString& inputsReason() const { return reason_; }
    Status status() const { return status_; }

signals:
    /// The request, its inputs or whether something is loading.
    void changed();
    void settingsWanted(const fusescope::run::Request& request);
    /// The second of a pair, once the first is open.
    void diffWanted(const QString& path);

private:
    void begin(const QString& path, std::optional<run::Request> request);
    void showSavedGraph(const DocumentPtr& document);
    void show(const DocumentPtr& document);
    void tellOutcome(const run::Run& run);
    void tellFailure(const QString& message);
    void adopt(const DocumentPtr& document);
    bool isRerun() const;
    void offerSettings();
    void offerRerun();

    Selection& selection_;
    Banner& banner_;
    Loader loader_;
    Guard isHeldBack_ = [](const std::function<void()>&) { return false; };
    QFileSystemWatcher watcher_;
    QTimer quietAfterChange_;
    QString pendingPath_;
    QString pendingDiff_;
    std::optional<run::Request> pending_;
    std::optional<run::Request> request_;
    QString inferred_;
    QString reason_;
    Status status_ = Status::Fine;
};

} // namespace fusescope::ui
