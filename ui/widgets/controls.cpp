#include "ui/widgets/controls.h"

#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QAction>
#include <QComboBox>
#include <QEvent>
#include <QFileDialog>
#include <QHeaderView>
#include <QPainter>
#include <QPushButton>
#include <QScreen>
#include <QStylePainter>
#include <QStyledItemDelegate>
#include <QToolButton>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

class ElidedCombo : public QComboBox {
public:
    void showPopup() override {
        view()->setMinimumWidth(view()->sizeHintForColumn(0) + 24);
        QComboBox::showPopup();
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QStylePainter painter(this);
        QStyleOptionComboBox option;
        initStyleOption(&option);
        const int room =
            style()
                ->subControlRect(QStyle::CC_ComboBox, &option, QStyle::SC_ComboBoxEditField, this)
                .width() -
            (option.currentIcon.isNull() ? 0 : iconSize().width() + 4);
        option.currentText = fontMetrics().elidedText(option.currentText, Qt::ElideRight, room);
        painter.drawComplexControl(QStyle::CC_ComboBox, option);
        painter.drawControl(QStyle::CE_ComboBoxLabel, option);
    }
};

} // namespace

ElidedLabel::ElidedLabel(bool muted) {
    setTextFormat(Qt::PlainText);
    setProperty("muted", muted);
}

QSize ElidedLabel::minimumSizeHint() const {
    return {20, fontMetrics().height()};
}

void ElidedLabel::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.drawText(contentsRect(), static_cast<int>(alignment()) | Qt::TextSingleLine,
                     fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
}

bool ElidedLabel::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip)
        setToolTip(sizeHint().width() > width() ? plainTooltip(text()) : QString());
    return QLabel::event(event);
}

QVBoxLayout* stack(QWidget* parent, std::initializer_list<QWidget*> widgets) {
    auto* layout = new QVBoxLayout(parent);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(0);
    for (QWidget* widget : widgets)
        layout->addWidget(widget);
    layout->setStretch(layout->count() - 1, 1);
    return layout;
}

QFrame* headerBar(std::initializer_list<QWidget*> widgets, QWidget* stretched) {
    auto* bar = new QFrame;
    bar->setProperty("bar", true);
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(8, 4, 6, 4);
    layout->setSpacing(5);
    for (QWidget* widget : widgets)
        layout->addWidget(widget, widget == stretched ? 1 : 0);
    return bar;
}

QLabel* mutedLabel(const QString& text) {
    QLabel* label = plainLabel(text);
    label->setProperty("muted", true);
    return label;
}

QToolButton* toolButton(QAction* action, Qt::ToolButtonStyle style) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setToolButtonStyle(style);
    button->setFocusPolicy(Qt::TabFocus);
    return button;
}

QPushButton* primaryButton(const QString& text) {
    auto* button = new QPushButton(text);
    button->setProperty("primary", true);
    return button;
}

QComboBox* narrowCombo(const QString& name) {
    auto* combo = new ElidedCombo;
    combo->setObjectName(name);
    combo->setAccessibleName(name);
    combo->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    combo->setMinimumContentsLength(5);
    combo->setMaxVisibleItems(24);
    combo->setFocusPolicy(Qt::StrongFocus);
    return combo;
}

QTreeWidget* columnTree(const QString& name, const QStringList& headings) {
    auto* tree = new QTreeWidget;
    tree->setObjectName(name);
    tree->setAccessibleName(name);
    tree->setHeaderLabels(headings);
    tree->setProperty("padded", true);
    tree->setUniformRowHeights(true);
    tree->setRootIsDecorated(false);
    tree->setIndentation(14);
    tree->header()->setStretchLastSection(false);
    tree->header()->setMinimumSectionSize(16);
    tree->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    tree->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    for (int column = 1; column < headings.size(); ++column)
        tree->headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    return tree;
}

QAction* makeAction(QObject* parent, const QString& text, const QString& icon, const QKeySequence& keys) {
    auto* action = new QAction(icon.isEmpty() ? QIcon() : Theme::icon(icon), text, parent);
    action->setObjectName(action->iconText().remove("…"));
    action->setIconVisibleInMenu(false);
    action->setShortcut(keys);
    if (!keys.isEmpty())
        action->setToolTip(action->objectName() + "  (" + keys.toString(QKeySequence::NativeText) + ")");
    return action;
}

QFileDialog* fileDialog(QWidget* parent, const QString& title, const QString& start) {
    auto* dialog = new QFileDialog(parent, title, start);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    // Where the desktop has no dialog of its own, Qt's starts too small for its columns.
    resizeWithinScreen(*dialog, {860, 540});
    if (auto* files = dialog->findChild<QTreeView*>()) {
        files->header()->setStretchLastSection(false);
        files->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
        files->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    }
    return dialog;
}

void resizeWithinScreen(QWidget& window, QSize size) {
    constexpr QSize titleBar(0, 40);
    window.resize(size.boundedTo(window.screen()->availableSize() - titleBar));
}

void setStyleProperty(QWidget* widget, const char* name, const QVariant& value) {
    widget->setProperty(name, value);
    widget->style()->unpolish(widget);
    widget->style()->polish(widget);
}

void decorateColumn(QTreeWidget* tree, int column, CellPainter decoration) {
    struct Decorator : QStyledItemDelegate {
        Decorator(QObject* parent, CellPainter given) : QStyledItemDelegate(parent), decorate(given) {}
        void paint(QPainter* painter, const QStyleOptionViewItem& option,
                   const QModelIndex& index) const override {
            QStyledItemDelegate::paint(painter, option, index);
            decorate(*painter, option, index);
        }
        CellPainter decorate;
    };
    tree->setItemDelegateForColumn(column, new Decorator(tree, decoration));
}

} // namespace fusescope::ui
