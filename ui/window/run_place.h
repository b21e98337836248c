#pragma once

#include "sessions/launcher.h"

#include <QObject>

class QGridLayout;
class QLabel;
class QLineEdit;

namespace fusescope::ui {

/// The run dialog's fields for capturing on another machine.
class RunPlace : public QObject {
    Q_OBJECT

public:
    RunPlace(const sessions::CaptureRequest& request, QObject* parent);

    /// Below what it holds. It has four columns: two labels, each with its field.
    void addRowsTo(QGridLayout& grid);

    /// Writes the fields into `request`, and returns what is wrong with them; empty when nothing is.
    QString apply(sessions::CaptureRequest& request);

signals:
    void edited();

private:
    QLineEdit* host_;
    QLineEdit* launcher_;
    QLineEdit* program_;
    QLabel* programLabel_ = nullptr;
};

} // namespace fusescope::ui
