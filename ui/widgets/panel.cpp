#include "ui/widgets/panel.h"

#include "ui/widgets/theme.h"

namespace fusescope::ui {

Panel::Panel(Selection& selection) : selection_(selection) {
    connect(&selection, &Selection::documentChanged, this, &Panel::invalidate);
    connect(&selection, &Selection::changed, this, &Panel::refresh);
    connect(&theme(), &Theme::changed, this, &Panel::invalidate);
}

void Panel::invalidate() {
    built_ = false;
    refresh();
}

void Panel::refresh() {
    followed_ = false;
    document_ = selection_.document();
    if (isVisible())
        catchUp();
}

void Panel::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    catchUp();
}

void Panel::selectNextOf(const std::vector<ir::NodeId>& nodes) {
    const auto current = std::find(nodes.begin(), nodes.end(), selection_.node());
    selection_.selectNode(nodes.end() - current > 1 ? *(current + 1) : nodes.front());
}

void Panel::catchUp() {
    if (!document_)
        return;
    if (!std::exchange(built_, true))
        rebuild();
    if (!std::exchange(followed_, true))
        follow();
}

} // namespace fusescope::ui
