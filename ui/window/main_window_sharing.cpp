#include "ui/window/main_window.h"

#include "reports/reproducer/reproducer.h"
#include "ui/model/notes.h"
#include "ui/share/share_dialog.h"
#include "ui/widgets/naming.h"
#include "ui/window/workspace.h"

#include <QMessageBox>
#include <QPushButton>
#include <QScopedValueRollback>

namespace fusescope::ui {

void MainWindow::saveSession(const std::function<void()>& then) {
    const Notes& notes = workspace_->notes();
    saveAs("Save session", suggestedName(".fscope"),
           [this, then, snapshot = notes.snapshot(), revision = notes.revision(),
            known = notes.known()](const auto& path) {
               importers::saveSession(snapshot(), path, known);
               QMetaObject::invokeMethod(this, [this, then, revision] {
                   workspace_->notes().markSaved(revision);
                   if (then)
                       then();
               });
           });
}

void MainWindow::share(bool groupOnly) {
    const DocumentPtr& document = selection_.document();
    ir::GroupId group = groupAt(*document, selection_.node());
    if (const auto blamed = reports::blamedGroups(document->run()); group == 0)
        group = blamed.empty() ? std::min(document->program().groups.size(), 1) : blamed.front();
    auto* dialog = new ShareDialog(document, workspace_->notes().snapshot(), group,
                                   groupOnly ? "reproducer" : "bundle", this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    // Queued, so that one dialog has gone before the next takes the keyboard.
    connect(dialog, &QDialog::accepted, this, [this, dialog] {
        QMetaObject::invokeMethod(
            this,
            [this, name = dialog->fileName(), write = dialog->writer(workspace_->notes().known())] {
                saveAs("Export", name, write);
            },
            Qt::QueuedConnection);
    });
    dialog->open();
}

bool MainWindow::asksAboutNotes(const std::function<void()>& proceed) {
    if (discardsNotes_ || !workspace_->notes().hasUnsaved())
        return false;
    auto* question =
        new QMessageBox(QMessageBox::NoIcon, "Unsaved notes",
                        "Your notes have changed, and are in no file yet. Save the session first?",
                        QMessageBox::NoButton, this);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* save = question->addButton("Save…", QMessageBox::AcceptRole);
    const QPushButton* discard = question->addButton("Discard notes", QMessageBox::DestructiveRole);
    question->addButton("Cancel", QMessageBox::RejectRole);
    question->setDefaultButton(save);
    connect(
        save, &QPushButton::clicked, this, [this, proceed] { saveSession(proceed); }, Qt::QueuedConnection);
    // The notes stay unsaved, since what was to replace them may yet fail to load.
    const auto proceedAnyway = [this, proceed] {
        const QScopedValueRollback agreed(discardsNotes_, true);
        proceed();
    };
    connect(discard, &QPushButton::clicked, this, proceedAnyway, Qt::QueuedConnection);
    question->open();
    return true;
}

} // namespace fusescope::ui
