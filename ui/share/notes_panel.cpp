#include "ui/share/notes_panel.h"

#include "reports/markdown/markdown.h"
#include "ui/model/notes.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"

#include <QAction>
#include <QComboBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QHeaderView>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QShortcut>
#include <QToolButton>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

using run::Note;

class NoteEditor : public QDialog {
public:
    NoteEditor(const run::Run& run, std::vector<Note> choices, QWidget* parent)
        : QDialog(parent), choices_(std::move(choices)), subject_(narrowCombo("Note on")),
          text_(new QPlainTextEdit) {
        setWindowTitle(choices_.front().text.empty() ? "Add a note" : "Edit the note");
        setAttribute(Qt::WA_DeleteOnClose);
        for (const Note& choice : choices_)
            subject_->addItem(qs(reports::subjectOf(run, choice)));
        subject_->setEnabled(choices_.size() > 1);
        text_->setAccessibleName("Note");
        text_->setPlaceholderText("What should the next reader see here?");
        text_->setTabChangesFocus(true);
        text_->setPlainText(qs(choices_.front().text));
        text_->moveCursor(QTextCursor::End);

        QPushButton* done = primaryButton("Done");
        connect(new QShortcut(QKeySequence("Ctrl+Return"), this), &QShortcut::activated, done,
                &QPushButton::click);
        done->setToolTip("Ctrl+Enter");
        const auto requireText = [this, done] { done->setEnabled(!note().text.empty()); };
        connect(text_, &QPlainTextEdit::textChanged, this, requireText);
        requireText();
        auto* buttons = new QDialogButtonBox;
        buttons->addButton("Cancel", QDialogButtonBox::RejectRole);
        buttons->addButton(done, QDialogButtonBox::AcceptRole);
        connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
        connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);

        auto* layout = new QVBoxLayout(this);
        layout->addWidget(subject_);
        layout->addWidget(text_);
        layout->addWidget(buttons);
        resize(460, 220);
        text_->setFocus();
    }

    Note note() const {
        Note written = choices_.at(subject_->currentIndex());
        written.text = text_->toPlainText().trimmed().toStdString();
        return written;
    }

private:
    std::vector<Note> choices_;
    QComboBox* subject_;
    QPlainTextEdit* text_;
};

} // namespace

NotesPanel::NotesPanel(Selection& selection, Notes& notes)
    : Panel(selection), notes_(notes), add_(makeAction(this, "Add note…", "plus", QKeySequence("Ctrl+M"))),
      edit_(makeAction(this, "Edit note…", {}, QKeySequence("F2"))),
      delete_(makeAction(this, "Delete note", {}, QKeySequence::Delete)), hint_(new ElidedLabel(true)),
      list_(columnTree("Notes", {"On", "Note"})) {
    list_->header()->setSectionResizeMode(0, QHeaderView::ResizeToContents);
    list_->header()->setSectionResizeMode(1, QHeaderView::Stretch);
    list_->headerItem()->setTextAlignment(1, Qt::AlignLeft | Qt::AlignVCenter);
    for (QAction* action : {edit_, delete_}) {
        action->setShortcutContext(Qt::WidgetShortcut);
        list_->addAction(action);
    }
    stack(this, {headerBar({toolButton(add_, Qt::ToolButtonTextBesideIcon),
                            toolButton(edit_, Qt::ToolButtonTextOnly),
                            toolButton(delete_, Qt::ToolButtonTextOnly), hint_},
                           hint_),
                 list_});

    connect(add_, &QAction::triggered, this, [this] { write(-1, subjects()); });
    connect(edit_, &QAction::triggered, this,
            [this] { write(currentRow(), {notes_.shown().at(currentRow())}); });
    connect(delete_, &QAction::triggered, this, [this] {
        std::vector<Note> rest = notes_.shown();
        rest.erase(rest.begin() + currentRow());
        notes_.setShown(std::move(rest));
    });
    setFocusProxy(list_);
    connect(list_, &QTreeWidget::itemClicked, this, &NotesPanel::goToCurrent);
    connect(list_, &QTreeWidget::itemActivated, this, [this] {
        goToCurrent();
        if (this->selection().range())
            emit rangeChosen();
    });
    connect(list_, &QTreeWidget::currentItemChanged, this, &NotesPanel::updateActions);
    connect(&selection, &Selection::changed, this, &NotesPanel::updateActions);
    connect(&notes, &Notes::changed, this, [this] {
        list_->clear();
        invalidate();
        updateActions();
    });
    updateActions();
}

void NotesPanel::rebuild() {
    list_->clear();
    const std::vector<Note> notes = notes_.shown();
    for (const Note& note : notes) {
        auto* row = new QTreeWidgetItem(list_, {qs(reports::subjectOf(document().run(), note)).left(100),
                                                qs(note.text).left(1000).simplified()});
        row->setToolTip(1, plainTooltip(qs(note.text)));
    }
    hint_->setText(
        notes.empty() ? "Select a node, or drag over the timeline, and add a note. Notes travel with saved "
                        "sessions and bundles."
                      : "Click a note to select its subject. Double-click to see its range on the timeline.");
}

void NotesPanel::updateActions() {
    add_->setEnabled(notes_.isEditable() && !subjects().empty());
    for (QAction* action : {edit_, delete_})
        action->setEnabled(notes_.isEditable() && currentRow() >= 0);
}

std::vector<Note> NotesPanel::subjects() const {
    std::vector<Note> found;
    const auto addTime = [&found](const auto& span) {
        found.push_back({.start = span.start, .end = span.end});
    };
    if (selection().range())
        addTime(*selection().range());
    const bool isCallLatest = selection().latest() == Selection::Call;
    if (selection().call() && isCallLatest)
        addTime(selection().document()->trace().calls[selection().call()]);
    if (selection().node())
        found.push_back({.node = selection().node()});
    if (selection().eventId())
        addTime(selection().document()->trace().events[selection().eventId()]);
    return found;
}

void NotesPanel::write(int row, const std::vector<Note>& choices) {
    auto* editor = new NoteEditor(selection().document()->run(), choices, window());
    connect(editor, &QDialog::accepted, this, [this, editor, row] {
        std::vector<Note> notes = notes_.shown();
        const int place = row < 0 ? static_cast<int>(notes.size()) : row;
        (row < 0 ? notes.emplace_back() : notes.at(row)) = editor->note();
        notes_.setShown(std::move(notes));
        list_->setCurrentItem(list_->topLevelItem(place));
    });
    editor->open();
}

int NotesPanel::currentRow() const {
    return list_->indexOfTopLevelItem(list_->currentItem());
}

void NotesPanel::goToCurrent() {
    const Note note = notes_.shown().at(currentRow());
    selection().selectRange(note.start < note.end ? std::optional(TimeRange{note.start, note.end})
                                                  : std::nullopt);
    if (note.node)
        selection().selectNode(note.node);
}

} // namespace fusescope::ui
