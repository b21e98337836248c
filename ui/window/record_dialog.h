#pragma once

#include "ui/window/loader.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QLineEdit;

namespace fusescope::ui {

/// Asks for a command to record. It starts with the last one that was accepted.
class RecordDialog : public QDialog {
    Q_OBJECT

public:
    explicit RecordDialog(QWidget* parent);

    RecordedCommand command() const;

private:
    QLineEdit* text_;
    QLineEdit* folder_;
    QComboBox* device_;
    QComboBox* gpu_;
    QCheckBox* noValues_;
    QCheckBox* verify_;
};

} // namespace fusescope::ui
