#pragma once

#include "ui/widgets/panel.h"

class QLabel;
class QTreeWidget;

namespace fusescope::ui {

class Notes;

/// Lists the run's notes and goes to them. Its actions add, edit and delete one.
class NotesPanel : public Panel {
    Q_OBJECT

public:
    NotesPanel(Selection& selection, Notes& notes);

    /// Writes a note on what is selected.
    QAction* addNoteAction() const { return add_; }

signals:
    /// The user went to a note on a range of time, which is now selected.
    void rangeChosen();

private:
    void rebuild() override;
    void updateActions();
    /// What a new note could be about, the likeliest first.
    std::vector<run::Note> subjects() const;
    /// Opens the editor. The result replaces that row, or is added if `row` is -1.
    void write(int row, const std::vector<run::Note>& choices);
    int currentRow() const;
    void goToCurrent();

    Notes& notes_;
    QAction* add_;
    QAction* edit_;
    QAction* delete_;
    QLabel* hint_;
    QTreeWidget* list_;
};

} // namespace fusescope::ui
