#pragma once

#include "core/analysis/overview.h"
#include "sessions/session.h"

#include <QString>

#include <map>
#include <memory>
#include <mutex>
#include <typeindex>
#include <vector>

namespace fusescope::ui {

class Document;
/// Null when nothing is open. A worker thread keeps a copy for as long as it reads.
using DocumentPtr = std::shared_ptr<const Document>;

/// An open session and the run being looked at. It never changes, so any thread may read it.
class Document {
public:
    /// `runs` must not be empty. `path` is the session's file, or empty when it has none.
    static DocumentPtr create(std::vector<run::Run> runs, QString path = {});
    static DocumentPtr create(run::Run run);
    /// These runs and then one more, looking at that one.
    DocumentPtr with(run::Run added) const;
    /// Whether this is the same session as `earlier`, or that one with a run added.
    bool continues(const Document& earlier) const;
    /// The same session, looking at another of its runs.
    DocumentPtr withRun(std::size_t position) const;

    const QString& path() const { return path_; }
    const sessions::Session& session() const { return *session_; }
    const std::vector<run::Run>& runs() const { return session_->runs; }
    std::size_t runPosition() const { return position_; }
    const run::Run& run() const { return runs()[position_]; }
    const ir::Program& program() const { return run().program; }
    const run::Trace& trace() const { return run().trace; }

    const analysis::Overview& overview() const { return index<analysis::Overview>(); }
    /// An entry of the run's environment; empty when it has none.
    QString environment(const std::string& key) const;
    /// "GPU times": where the times on screen were measured.
    QString timesLabel() const;
    /// The same in a few sentences, with what follows from it.
    QString timesExplanation() const;

    /// The one `Index` of this run, built on first use from the Run, the Program, the Trace or this
    /// Document. Thread-safe, and an index may ask for another while it is built.
    template <class Index>
    const Index& index() const {
        Slot& entry = slot(typeid(Index));
        std::call_once(entry.built, [&] { entry.value = build<Index>(); });
        return *static_cast<const Index*>(entry.value.get());
    }

private:
    struct Slot {
        std::once_flag built;
        std::shared_ptr<const void> value;
    };

    Document(std::shared_ptr<const sessions::Session> shared, std::size_t position, QString path);
    std::shared_ptr<const analysis::Overview> buildOverview() const;
    Slot& slot(std::type_index type) const;

    template <class Index>
    std::shared_ptr<const void> build() const {
        if constexpr (std::is_same_v<Index, analysis::Overview>)
            return buildOverview();
        else if constexpr (std::is_constructible_v<Index, const run::Run&>)
            return std::make_shared<const Index>(run());
        else if constexpr (std::is_constructible_v<Index, const ir::Program&>)
            return std::make_shared<const Index>(program());
        else if constexpr (std::is_constructible_v<Index, const run::Trace&>)
            return std::make_shared<const Index>(trace());
        else
            return std::make_shared<const Index>(*this);
    }

    std::shared_ptr<const sessions::Session> session_;
    std::weak_ptr<const sessions::Session> grownFrom_;
    /// The runs of one session share it.
    struct SharedJob {
        std::once_flag built;
        std::shared_ptr<const analysis::Job> value;
    };
    std::shared_ptr<SharedJob> job_ = std::make_shared<SharedJob>();
    std::size_t position_;
    QString path_;
    mutable std::mutex mutex_;
    mutable std::map<std::type_index, Slot> indexes_;
};

} // namespace fusescope::ui
