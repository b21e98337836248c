#pragma once

#include "sessions/launcher.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QLabel;
class QLayout;
class QLineEdit;
class QPlainTextEdit;
class QSpinBox;

namespace fusescope::ui {

class InputSets;
class RunChecks;
class RunPlace;

/// How to run a model, with the command that does the same.
class RunDialog : public QDialog {
    Q_OBJECT

public:
    /// `methods` is empty when the model has not loaded.
    RunDialog(sessions::CaptureRequest request, Table<profiler::Method> methods, QWidget* parent);

    /// As the fields last stood when all were valid.
    const sessions::CaptureRequest& request() const { return request_; }

private:
    void fill();
    QLayout* arrangeSettings();
    void arrange();
    void showMethod(const std::vector<std::string>& specs);
    void collect();

    sessions::CaptureRequest request_;
    Table<profiler::Method> methods_;
    QComboBox* method_;
    InputSets* inputs_;
    QComboBox* device_;
    QComboBox* executor_;
    QComboBox* architecture_;
    QLineEdit* strategy_;
    QLineEdit* libraries_;
    QSpinBox* runs_;
    QSpinBox* profiledRuns_;
    QCheckBox* backward_;
    RunChecks* checks_;
    RunPlace* place_;
    QLabel* fault_;
    QPlainTextEdit* command_;
    QPushButton* run_;
};

} // namespace fusescope::ui
