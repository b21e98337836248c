#include "ui/widgets/keyboard_focus.h"

#include "ui/widgets/theme.h"

#include <QAbstractScrollArea>
#include <QApplication>
#include <QFocusEvent>
#include <QPainter>

namespace fusescope::ui {
namespace {

/// Covers the widget that it outlines, until that loses the keyboard.
class FocusOutline : public QWidget {
public:
    explicit FocusOutline(QWidget& focused) : QWidget(&focused) {
        setObjectName("Focus outline");
        setAttribute(Qt::WA_TransparentForMouseEvents);
        setGeometry(focused.rect());
        focused.installEventFilter(this);
        show();
    }

protected:
    bool eventFilter(QObject* /*focused*/, QEvent* event) override {
        if (event->type() == QEvent::Resize) {
            setGeometry(parentWidget()->rect());
        } else if (event->type() == QEvent::FocusOut) {
            hide();
            deleteLater();
        }
        return false;
    }

    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.setPen(theme().colors().accent);
        painter.drawRect(rect().adjusted(0, 0, -1, -1));
    }
};

class TabWatcher : public QObject {
public:
    using QObject::QObject;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override {
        if (event->type() != QEvent::FocusIn || !watched->isWidgetType())
            return false;
        auto* widget = static_cast<QWidget*>(watched);
        const Qt::FocusReason reason = static_cast<QFocusEvent*>(event)->reason();
        const bool isFrameless =
            qobject_cast<QAbstractScrollArea*>(widget) || widget->property("canvas").toBool();
        if (isFrameless && (reason == Qt::TabFocusReason || reason == Qt::BacktabFocusReason))
            new FocusOutline(*widget);
        return false;
    }
};

} // namespace

void orderTabStops(std::initializer_list<QWidget*> parts) {
    QWidgetList stops;
    for (QWidget* part : parts) {
        QWidget* const start = part->window();
        for (QWidget* each = start->nextInFocusChain(); each != start; each = each->nextInFocusChain())
            if ((each == part || part->isAncestorOf(each)) && (each->focusPolicy() & Qt::TabFocus) &&
                !each->focusProxy())
                stops << each;
    }
    for (qsizetype at = 1; at < stops.size(); ++at)
        QWidget::setTabOrder(stops[at - 1], stops[at]);
}

void outlineTabStops(QWidget& window) {
    qApp->installEventFilter(new TabWatcher(&window));
}

} // namespace fusescope::ui
