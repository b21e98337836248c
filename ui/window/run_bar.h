#pragma once

#include "ui/window/opener.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;

namespace fusescope::ui {

/// Specs are set apart by ";", except inside quotes.
std::vector<std::string> splitInputSets(const QString& text);

/// The toolbar's middle: the inputs, which Enter runs; the session's runs; and where times were measured.
class RunBar : public QWidget {
    Q_OBJECT

public:
    RunBar(Selection& selection, Opener& opener);

    /// The open model's request, with the inputs as they now stand in the field.
    run::Request request() const;

private:
    void showInputs();
    void showDocument();

    Selection& selection_;
    Opener& opener_;
    QLineEdit* inputs_;
    QComboBox* runs_;
    QLabel* device_;
    QLabel* executor_;
    QString shown_; ///< The inputs and the model that the field was last filled from.
};

} // namespace fusescope::ui
