#include "ui/panels/steps_panel.h"

#include "core/support/text.h"
#include "ui/widgets/article.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QHeaderView>
#include <QHelpEvent>
#include <QLabel>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <QTreeWidget>
#include <QVBoxLayout>
#include <algorithm>
#include <span>
#include <vector>

namespace fusescope::ui {
namespace {

using analysis::Part;
using Bar = analysis::StepBars::Bar;

enum StepColumn { StepLabel, StepTime, StepStack, StepRemark };
constexpr std::size_t mostBars = 2000;

QColor colorOf(Part part) {
    return QColor::fromRgb(wordsFor(part).color);
}

/// The cell holds each part's share of its width.
std::vector<QRectF> piecesOf(const QRect& cell, const QModelIndex& index) {
    const QRectF room = cell.adjusted(10, 3, -10, -3);
    std::vector<QRectF> pieces;
    for (const QVariant& share : index.data(Qt::UserRole).toList())
        pieces.emplace_back(pieces.empty() ? room.left() : pieces.back().right(), room.top(),
                            share.toDouble() * room.width(), room.height());
    return pieces;
}

void paintStack(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) {
    for (int part = 0; const QRectF& piece : piecesOf(option.rect, index))
        painter.fillRect(piece, colorOf(static_cast<Part>(part++)));
}

} // namespace

StepsPanel::StepsPanel(Selection& selection)
    : Panel(selection), list_(columnTree("Steps", {"", "", "", ""})), legend_(new QLabel) {
    list_->setHeaderHidden(true);
    list_->header()->setSectionResizeMode(StepLabel, QHeaderView::ResizeToContents);
    list_->header()->setSectionResizeMode(StepStack, QHeaderView::Stretch);
    list_->viewport()->installEventFilter(this);
    decorateColumn(list_, StepStack, paintStack);
    legend_->setTextFormat(Qt::RichText);
    legend_->setWordWrap(true);
    legend_->setContentsMargins(8, 3, 8, 4);
    stack(this, {legend_, list_});
    setFocusProxy(list_);
    connect(list_, &QTreeWidget::itemActivated, this, [this](QTreeWidgetItem* item) {
        const int bar = list_->indexOfTopLevelItem(item);
        const std::vector<Part> parts = steps_ ? steps_->bars.at(bar).shares.largest() : std::vector<Part>();
        if (!parts.empty())
            choose(bar, parts.front());
    });
}

void StepsPanel::rebuild() {
    const analysis::StepBars& steps = steps_.emplace(document().overview());
    list_->clear();
    for (const Bar& bar : std::span(steps.bars).first(std::min(steps.bars.size(), mostBars))) {
        auto* row = new QTreeWidgetItem(
            list_, {qs(bar.label).left(60), qs(formatDuration(bar.shares.totalNs())), {}, qs(bar.remark)});
        QVariantList shares;
        for (const std::int64_t time : bar.shares.ns)
            shares << bar.shares.shareOf(time) * bar.length;
        row->setData(StepStack, Qt::UserRole, shares);
        row->setTextAlignment(StepTime, Qt::AlignRight | Qt::AlignVCenter);
        row->setForeground(StepRemark, bar.isWarmUp ? theme().colors().muted : theme().colors().changed);
        QFont weight = font();
        weight.setWeight(bar.call == 0 ? QFont::DemiBold : QFont::Normal);
        row->setFont(StepLabel, weight);
    }
    // Over a timeline it asks for no more than a few rows. On a tab it gets all the room anyway.
    if (program().passes.empty())
        setFixedHeight(std::min(list_->topLevelItemCount(), 8) * list_->sizeHintForRow(0) +
                       2 * fontMetrics().height() + 14);
    Html keys;
    for (const Part part : steps.parts)
        keys += html::colored("■", colorOf(part)) +
                html::muted(QString(" %1").arg(wordsFor(part).label).replace(' ', QChar::Nbsp) + "   ");
    legend_->setText(keys.markup());
}

QRect StepsPanel::rectOf(int bar, Part part) const {
    const QModelIndex cell = list_->model()->index(bar, StepStack);
    const QRectF piece = piecesOf(list_->visualRect(cell), cell).at(static_cast<std::size_t>(part));
    return piece.width() > 0 ? piece.toAlignedRect() : QRect();
}

bool StepsPanel::eventFilter(QObject* /*watched*/, QEvent* event) {
    const bool isClick = event->type() == QEvent::MouseButtonRelease;
    if (!steps_ || (!isClick && event->type() != QEvent::ToolTip))
        return false;
    const QPoint point = isClick ? static_cast<QMouseEvent*>(event)->position().toPoint()
                                 : static_cast<QHelpEvent*>(event)->pos();
    const int bar = list_->indexAt(point).row();
    for (const Part part : bar < 0 ? std::vector<Part>() : steps_->parts) {
        if (!rectOf(bar, part).contains(point))
            continue;
        const analysis::Shares& shares = steps_->bars.at(bar).shares;
        if (isClick)
            choose(bar, part);
        else
            QToolTip::showText(
                list_->viewport()->mapToGlobal(point),
                plainTooltip(
                    qs(concat(wordsFor(part).label, ": ", formatDuration(shares[part]), ", ",
                              formatShare(shares.shareOf(shares[part])), '\n', wordsFor(part).meaning))));
        return !isClick;
    }
    return false;
}

void StepsPanel::choose(int bar, Part part) {
    if (!steps_)
        return;
    const Bar chosen = steps_->bars.at(bar);
    if (chosen.run != &document().run())
        selection().setDocument(
            document().withRun(static_cast<std::size_t>(chosen.run - document().runs().data())));
    selection().selectCall(chosen.call);
    emit partChosen(chosen, part);
}

} // namespace fusescope::ui
