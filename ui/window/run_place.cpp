#include "ui/window/run_place.h"

#include "core/support/error.h"
#include "sessions/remote/remote.h"
#include "ui/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/window/field_label.h"

#include <QLineEdit>

namespace fusescope::ui {

RunPlace::RunPlace(const sessions::CaptureRequest& request, QObject* parent)
    : QObject(parent), host_(new QLineEdit(qs(request.remote))),
      launcher_(new QLineEdit(qs(request.launcher))), program_(new QLineEdit(qs(request.remoteFusescope))) {
    host_->setPlaceholderText("This machine, or me@gpu1 over ssh");
    host_->setToolTip(
        "The model and other files are sent there over your own ssh, and the session comes back");
    launcher_->setPlaceholderText("A scheduler, such as srun -G1");
    launcher_->setToolTip("A scheduler's command that capture is started through, here or on the host");
    program_->setPlaceholderText("If it is not on the PATH there: ~/fusescope/build/bin/fusescope");
    for (QLineEdit* field : {host_, launcher_, program_})
        connect(field, &QLineEdit::textChanged, this, &RunPlace::edited);
}

void RunPlace::addRowsTo(QGridLayout& grid) {
    const int row = grid.rowCount() + 1;
    grid.setRowMinimumHeight(row - 1, 4);
    grid.addWidget(labelFor(host_, "&Host"), row, 0);
    grid.addWidget(host_, row, 1);
    grid.addWidget(labelFor(launcher_, "La&uncher"), row, 2);
    grid.addWidget(launcher_, row, 3);
    programLabel_ = labelFor(program_, "&Fusescope");
    grid.addWidget(programLabel_, row + 1, 0);
    grid.addWidget(program_, row + 1, 1, 1, 3);
}

QString RunPlace::apply(sessions::CaptureRequest& request) {
    const auto textOf = [](const QLineEdit* field) { return field->text().trimmed().toStdString(); };
    request.remote = textOf(host_);
    request.launcher = textOf(launcher_);
    const bool isElsewhere = !request.remote.empty() || !request.launcher.empty();
    request.remoteFusescope = isElsewhere ? textOf(program_) : "";
    program_->setVisible(isElsewhere);
    programLabel_->setVisible(isElsewhere);
    QString fault;
    try {
        sessions::checkDestination(request);
    } catch (const UserError& error) {
        fault = error.what();
    }
    setStyleProperty(host_, "invalid", !fault.isEmpty());
    return fault;
}

} // namespace fusescope::ui
