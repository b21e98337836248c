#pragma once

#include "ui/widgets/controls.h"

namespace fusescope::ui {

/// A view's conclusion over its small print. Buttons can be added to its layout, to their right.
inline QFrame* headline(QLabel* conclusion, QLabel* smallPrint) {
    QFont font = conclusion->font();
    font.setPointSizeF(font.pointSizeF() + 2);
    font.setWeight(QFont::DemiBold);
    conclusion->setFont(font);
    conclusion->setWordWrap(true);
    conclusion->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* words = new QWidget;
    stack(words, {conclusion, smallPrint})->setSpacing(3);
    QFrame* bar = headerBar({words}, words);
    bar->layout()->setContentsMargins(12, 10, 12, 10);
    bar->layout()->setSpacing(8);
    return bar;
}

} // namespace fusescope::ui
