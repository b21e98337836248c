#include "ui/model/plain_text.h"

#include <QLabel>

namespace fusescope::ui {

QString escaped(const QString& text) {
    return text.toHtmlEscaped().replace('\n', "<br>");
}

QString plainTooltip(const QString& text) {
    constexpr qsizetype longest = 1500;
    constexpr qsizetype longestUnwrapped = 80;
    if (text.isEmpty())
        return {};
    const QString shown = text.size() > longest ? text.left(longest) + "…" : text;
    const QString wrapping = text.size() > longestUnwrapped ? "pre-wrap" : "pre";
    return "<p style='white-space:" + wrapping + "'>" + escaped(shown) + "</p>";
}

QString withoutMnemonics(QString text) {
    return text.replace('&', "&&");
}

QLabel* plainLabel(const QString& text, QWidget* parent) {
    auto* label = new QLabel(parent);
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    return label;
}

} // namespace fusescope::ui
