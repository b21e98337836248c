#pragma once

#include "core/analysis/trial.h"
#include "core/support/temporary_folder.h"
#include "ui/model/selection.h"
#include "ui/window/loader.h"

#include <QFileSystemWatcher>
#include <QTimer>
#include <map>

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
    /// Another run of the open model is added to its session.
    void run(const run::Request& request);
    /// Runs the model as the shown run did, but with this setting.
    void tryWith(const analysis::Setting& setting);
    /// Calls `proceed` once there is a request(). A session's model is looked for, and the user is asked
    /// first.
    void whenRunnable(const std::function<void()>& proceed);
    bool canRun() const;
    void record(const RecordedCommand& command);
    void close();
    /// Is asked before each of those. If it returns true nothing is done, unless it calls `proceed` later.
    using Guard = std::function<bool(const std::function<void()>& proceed)>;
    void setGuard(Guard guard) { isHeldBack_ = std::move(guard); }

    Loader& loader() { return loader_; }
    /// How the shown run was asked for. Empty for a trace, and for a session until the user agrees to run it.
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
    /// The shown run beside the one that it is a second try of.
    void trialDiffWanted();

private:
    void begin(const QString& path, std::optional<run::Request> request);
    void showSavedGraph(const DocumentPtr& document);
    void show(const DocumentPtr& document);
    void tellOutcome(const run::Run& run);
    void tellFailure(const QString& message);
    void adopt(const DocumentPtr& document);
    bool isRerun() const;
    bool addsRun(const run::Request& request) const;
    void followRun();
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
    std::map<std::size_t, run::Request> requests_; ///< Of the session's runs, by position.
    TemporaryFolder unpacked_;                     ///< For a model out of a bundle.
    QString inferred_;
    QString reason_;
    bool isShowingUnfinished_ = false; ///< The document is an early look at the run that is under way.
    Status status_ = Status::Fine;
};

} // namespace fusescope::ui
