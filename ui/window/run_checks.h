#pragma once

#include "core/run/request.h"

#include <QObject>

class QCheckBox;
class QGridLayout;
class QLineEdit;
class QMenu;

namespace fusescope::ui {

/// The run dialog's fields for checking results and for comparing variants, which exclude each other.
class RunChecks : public QObject {
    Q_OBJECT

public:
    RunChecks(const run::Request& request, QObject* parent);

    /// Below what it holds. It has four columns: two labels, each with its field.
    void addRowsTo(QGridLayout& grid, bool isPython);

    /// Writes the fields into `request`, and returns what is wrong with them; empty when nothing is.
    QString apply(run::Request& request);

signals:
    void edited();

private:
    QMenu* variantsMenu(QWidget* button, bool isPython);
    void browse(QLineEdit* field);

    QLineEdit* variants_;
    QCheckBox* verify_;
    QLineEdit* expect_;
    QLineEdit* saveIo_;
};

} // namespace fusescope::ui
