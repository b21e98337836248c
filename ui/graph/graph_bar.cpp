#include "ui/graph/graph_bar.h"

#include "ui/graph/legend.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QHBoxLayout>
#include <QLabel>
#include <QMenu>
#include <QProgressBar>
#include <QToolButton>

namespace fusescope::ui {

GraphBar::GraphBar(GraphView& view, QWidget* parent)
    : QFrame(parent), row_(new QHBoxLayout(this)), legend_(new Legend(view, this)),
      progress_(new QWidget(this)) {
    setFixedHeight(26);
    row_->setContentsMargins(8, 1, 4, 1);
    row_->setSpacing(0);
    row_->addWidget(legend_, 1);
    row_->addWidget(progress_, 1);

    auto* bar = new QProgressBar;
    bar->setRange(0, 0);
    bar->setTextVisible(false);
    auto* cancel = new QToolButton;
    cancel->setText(tr("Cancel"));
    connect(cancel, &QToolButton::clicked, this, &GraphBar::cancelled);
    auto* progressRow = new QHBoxLayout(progress_);
    progressRow->setContentsMargins({});
    progressRow->addWidget(plainLabel(tr("Laying out…")));
    progressRow->addWidget(bar, 1);
    progressRow->addWidget(cancel);
    progress_->hide();
    patience_.setSingleShot(true);
    patience_.setInterval(300);
    connect(&patience_, &QTimer::timeout, legend_, &QWidget::hide);
    connect(&patience_, &QTimer::timeout, progress_, &QWidget::show);

    focus_ = newButton();
    focus_->setText(tr("Focused"));
    focus_->setToolTip(tr("Part of the graph is hidden. Show the whole graph (Esc)"));
    focus_->setIcon(Theme::icon("close"));
    focus_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    focus_->hide();
    connect(focus_, &QToolButton::clicked, this, &GraphBar::focusDismissed);
}

QToolButton* GraphBar::newButton() {
    auto* button = new QToolButton(this);
    button->setAutoRaise(true);
    button->setFocusPolicy(Qt::NoFocus);
    button->setIconSize({14, 14});
    row_->addWidget(button);
    return button;
}

void GraphBar::addButton(QAction* action, const QIcon& icon) {
    action->setIcon(icon);
    newButton()->setDefaultAction(action);
}

void GraphBar::addMenu(const QList<QAction*>& actions) {
    QToolButton* button = newButton();
    button->setIcon(Theme::icon("graph-more"));
    button->setToolTip(tr("Colouring, focus, export and more"));
    button->setAccessibleName(tr("Graph menu"));
    button->setPopupMode(QToolButton::InstantPopup);
    button->setMenu(new QMenu(button));
    button->menu()->addActions(actions);
}

void GraphBar::setBusy(bool busy) {
    if (busy && !patience_.isActive())
        patience_.start();
    if (busy)
        return;
    patience_.stop();
    progress_->hide();
    legend_->show();
}

void GraphBar::describe(const QString& costName, bool focused) {
    legend_->setCostName(costName);
    focus_->setVisible(focused);
}

} // namespace fusescope::ui
