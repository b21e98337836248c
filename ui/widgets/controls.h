#pragma once

#include <QBoxLayout>
#include <QLabel>

class QAction;
class QComboBox;
class QFileDialog;
class QFrame;
class QPushButton;
class QToolButton;
class QStyleOptionViewItem;
class QTreeWidget;

/// Small widgets, made the same way everywhere.
namespace fusescope::ui {

/// One line of plain text that gives way to its neighbours, ending in "…" with the whole in a tooltip.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(bool muted = false);
    QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
    bool event(QEvent* event) override;
};

/// A layout with no margins or spacing, holding the widgets from top to bottom; the last takes spare height.
QVBoxLayout* stack(QWidget* parent, std::initializer_list<QWidget*> widgets);
/// The strip of controls at the top of a panel. `stretched` takes the spare width.
QFrame* headerBar(std::initializer_list<QWidget*> widgets, QWidget* stretched);
QLabel* mutedLabel(const QString& text);
QToolButton* toolButton(QAction* action, Qt::ToolButtonStyle style = Qt::ToolButtonIconOnly);
QPushButton* primaryButton(const QString& text);
/// One that can be narrower than its longest entry.
QComboBox* narrowCombo(const QString& name);
/// The first column takes the spare width, and the others fit their contents.
QTreeWidget* columnTree(const QString& name, const QStringList& headings);
/// Its tooltip names its shortcut.
QAction* makeAction(QObject* parent, const QString& text, const QString& icon = {},
                    const QKeySequence& keys = {});
/// Deleted when it closes.
QFileDialog* fileDialog(QWidget* parent, const QString& title, const QString& start = {});
/// To that size, or to what the screen has room for.
void resizeWithinScreen(QWidget& window, QSize size);
/// For properties that the style sheet selects on.
void setStyleProperty(QWidget* widget, const char* name, const QVariant& value);

using CellPainter = void (*)(QPainter&, const QStyleOptionViewItem&, const QModelIndex&);
/// Has it draw over each cell of a column.
void decorateColumn(QTreeWidget* tree, int column, CellPainter decoration);

} // namespace fusescope::ui
