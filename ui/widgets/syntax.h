#pragma once

#include <QList>
#include <QTextLayout>

namespace fusescope::ui {

enum class Language { Plain, Cuda, Ptx, Python, Ir };

/// One line's colours, in the current theme. Lines are read alone, so only those on screen need reading.
QList<QTextLayout::FormatRange> highlight(const QString& line, Language language);

} // namespace fusescope::ui
