#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <QDialog>

class QComboBox;
class QGridLayout;
class QLabel;
class QLineEdit;
class QLayout;
class QPlainTextEdit;

namespace fusescope::ui {

class InputSets;
class RunChecks;

/// How to run a model, with the command that does the same.
class RunDialog : public QDialog {
    Q_OBJECT

public:
    /// `methods` is empty when the model has not loaded.
    RunDialog(run::Request request, Table<run::Method> methods, QWidget* parent);

    /// As the fields last stood when all were valid.
    const run::Request& request() const { return request_; }

private:
    /// One of the capture's options.
    struct Field {
        std::string_view flag;
        QString label;
        QWidget* widget;
        QString tip;
        QWidget* caption = nullptr;
    };

    void fill();
    QLayout* arrangeSettings();
    void arrange();
    void showMethod(const std::vector<std::string>& specs);
    bool applies(const Field& field) const;
    void placeFields();
    void collect();

    run::Request request_;
    Table<run::Method> methods_;
    QComboBox* method_;
    QLineEdit* entry_;
    QGridLayout* grid_ = nullptr;
    bool isPython_;
    InputSets* inputs_;
    std::vector<Field> fields_;
    RunChecks* checks_;
    QLabel* fault_;
    QPlainTextEdit* command_;
    QPushButton* run_;
};

} // namespace fusescope::ui
