#pragma once

#include <QString>

#include <QFile>
#include <filesystem>
#include <string_view>

class QLabel;
class QWidget;

/// Qt reads some strings as HTML or as mnemonics. Text from a model or a trace goes through these.
namespace fusescope::ui {

inline QString qs(std::string_view text) {
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

inline std::filesystem::path toPath(const QString& path) {
    return QFile::encodeName(path).toStdString();
}

/// For use inside rich text. Line breaks are kept.
QString escaped(const QString& text);
inline QString escaped(const std::string& text) {
    return escaped(qs(text));
}
/// A tooltip that shows exactly `text`, wrapped, and cut short where it would fill the screen.
QString plainTooltip(const QString& text);
/// For menus, tabs and buttons, where "&" marks a shortcut.
QString withoutMnemonics(QString text);
/// A label that never reads its text as HTML.
QLabel* plainLabel(const QString& text = {}, QWidget* parent = nullptr);

} // namespace fusescope::ui
