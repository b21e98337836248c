#include "ui/window/status_line.h"

#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QProgressBar>
#include <QPushButton>

namespace fusescope::ui {

StatusLine::StatusLine(Selection& selection, Opener& opener)
    : selection_(selection), selected_(new ElidedLabel(true)), progress_(new QWidget),
      activity_(new ElidedLabel), bar_(new QProgressBar) {
    setSizeGripEnabled(false);
    selected_->setObjectName("Selected");
    selected_->setContentsMargins(8, 0, 0, 0);
    activity_->setObjectName("Activity");
    activity_->setMaximumWidth(600);
    bar_->setTextVisible(false);
    bar_->setFixedWidth(160);
    auto* cancel = new QPushButton("Cancel");
    cancel->setObjectName("Cancel");
    cancel->setStyleSheet("padding: 0 10px");
    auto* row = new QHBoxLayout(progress_);
    row->setContentsMargins(0, 0, 4, 0);
    row->setSpacing(10);
    row->addWidget(activity_);
    row->addWidget(bar_);
    row->addWidget(cancel);
    addWidget(selected_, 1);
    addPermanentWidget(progress_);
    progress_->hide();

    connect(&selection, &Selection::changed, this, &StatusLine::showSelection);
    connect(&selection, &Selection::documentChanged, this, &StatusLine::showSelection);
    connect(&opener.loader(), &Loader::progressed, cancel, [cancel](const QString& text) {
        cancel->setText(text.startsWith("Recording") ? "Stop" : "Cancel");
    });
    connect(cancel, &QPushButton::clicked, &opener.loader(), &Loader::cancel);
    connect(&opener.loader(), &Loader::progressed, this, &StatusLine::showProgress);
    connect(&opener, &Opener::changed, this,
            [this, &opener] { progress_->setVisible(opener.loader().isLoading()); });
}

void StatusLine::showSelection() {
    QStringList parts;
    if (const ir::NodeId node = selection_.node()) {
        const ir::Program& program = selection_.document()->program();
        const ir::LocationId frame = ir::userFrame(program, node);
        parts
            << nodeTitle(*selection_.document(), node) << moduleTitle(program, node)
            << qs(concat(ir::locationLabel(program, frame), "   ", ir::sourceLine(program, frame))).trimmed();
        parts.removeAll("");
    }
    selected_->setText(parts.join("  ·  "));
}

void StatusLine::showProgress(const QString& text, double done) {
    constexpr int steps = 1000;
    activity_->setText(text);
    bar_->setRange(0, done < 0 ? 0 : steps);
    bar_->setValue(static_cast<int>(done * steps));
}

} // namespace fusescope::ui
