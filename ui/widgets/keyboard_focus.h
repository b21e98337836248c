#pragma once

#include <QWidget>

namespace fusescope::ui {

/// Tab then goes through these parts of a window in turn, and through each in the order that it had.
void orderTabStops(std::initializer_list<QWidget*> parts);

/// From now on, a list, page or canvas in this window has an outline when Tab has led to it. They have no
/// frame of their own that could show it.
void outlineTabStops(QWidget& window);

} // namespace fusescope::ui
