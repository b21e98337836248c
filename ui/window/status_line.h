#pragma once

#include "ui/window/opener.h"

#include <QStatusBar>

class QLabel;
class QProgressBar;

namespace fusescope::ui {

/// The selected node with its Python line; and, while something loads, its progress and Cancel.
class StatusLine : public QStatusBar {
    Q_OBJECT

public:
    StatusLine(Selection& selection, Opener& opener);

private:
    void showSelection();
    void showProgress(const QString& text, double done);

    Selection& selection_;
    QLabel* selected_;
    QWidget* progress_;
    QLabel* activity_;
    QProgressBar* bar_;
};

} // namespace fusescope::ui
