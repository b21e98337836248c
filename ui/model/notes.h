#pragma once

#include "ui/model/selection.h"

#include <functional>
#include <set>

namespace fusescope::ui {

/// The open session's notes as the user edits them. A Document never changes, so the edits are kept here.
class Notes : public QObject {
    Q_OBJECT

public:
    Notes(Selection& selection, QObject* parent);

    /// Those of the run that is shown.
    std::vector<run::Note> shown() const;
    void setShown(std::vector<run::Note> notes);

    /// While a load is about to replace the session, nothing may be added to it.
    bool isEditable() const { return selection_.document() && !locked_; }
    void setLocked(bool locked);

    bool hasUnsaved() const { return revision_ != savedRevision_; }
    int revision() const { return revision_; }
    /// The notes as they were at that revision are now in a file.
    void markSaved(int revision);

    /// The text of every note that this session has had since it was opened. A file with no others may be
    /// replaced.
    const std::set<std::string>& known() const { return known_; }

    /// Makes a copy of the session with the notes and the selection as they are now, on any thread.
    std::function<sessions::Session()> snapshot() const;

signals:
    void changed();

private:
    void followDocument();

    Selection& selection_;
    DocumentPtr document_;
    std::map<std::size_t, std::vector<run::Note>> edited_; ///< By run.
    std::set<std::string> known_;
    int revision_ = 0;
    int savedRevision_ = 0;
    bool locked_ = false;
};

/// The same session, looking at the run that was shown when it was saved.
DocumentPtr atSavedRun(DocumentPtr document);
/// Selects what was selected at saving. False if nothing was.
bool restoreSelection(Selection& selection);

} // namespace fusescope::ui
