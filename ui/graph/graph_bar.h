#pragma once

#include <QFrame>
#include <QTimer>

class QHBoxLayout;
class QToolButton;

namespace fusescope::ui {

class GraphView;
class Legend;

/// The strip under a graph: its legend, word of a slow layout or of a focus, and buttons.
class GraphBar : public QFrame {
    Q_OBJECT

public:
    GraphBar(GraphView& view, QWidget* parent);

    void addButton(QAction* action, const QIcon& icon);
    void addMenu(const QList<QAction*>& actions);
    /// A layout that ends quickly is never mentioned.
    void setBusy(bool busy);
    void describe(const QString& costName, bool focused);

signals:
    void cancelled();
    void focusDismissed();

private:
    QToolButton* newButton();

    QHBoxLayout* row_;
    Legend* legend_;
    QWidget* progress_;
    QToolButton* focus_;
    QTimer patience_;
};

} // namespace fusescope::ui
