#pragma once

#include "ui/model/plain_text.h"

#include <QLabel>

namespace fusescope::ui {

/// A label whose mnemonic leads to the field, and whose words name it.
inline QLabel* labelFor(QWidget* field, const QString& text) {
    QLabel* label = plainLabel(text);
    label->setBuddy(field);
    field->setObjectName(QString(text).remove('&'));
    return label;
}

} // namespace fusescope::ui
