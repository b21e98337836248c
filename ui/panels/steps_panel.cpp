#include "ui/panels/steps_panel.h"

#include "core/support/text.h"
#include "ui/widgets/article.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/stacked_bars.h"
#include "ui/widgets/theme.h"

#include <QHelpEvent>
#include <QLabel>
#include <QMouseEvent>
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

constexpr std::size_t mostBars = 2000;

} // namespace

StepsPanel::StepsPanel(Selection& selection)
    : Panel(selection), list_(bars::makeList("Steps")), legend_(bars::makeLegend()) {
    list_->viewport()->installEventFilter(this);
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
        std::vector<bars::Piece> pieces;
        for (int part = 0; const std::int64_t time : bar.shares.ns)
            pieces.push_back(
                {bar.shares.shareOf(time) * bar.length, wordsFor(static_cast<Part>(part++)).color});
        bars::addRow(list_, qs(bar.label), bar.shares.totalNs(), pieces, qs(bar.remark), bar.call == 0)
            ->setForeground(bars::Remark, bar.isWarmUp ? theme().colors().muted : theme().colors().changed);
    }
    // Over a timeline it asks for no more than a few rows. On a tab it gets all the room anyway.
    if (program().passes.empty())
        setFixedHeight(std::min(list_->topLevelItemCount(), 8) * list_->sizeHintForRow(0) +
                       2 * fontMetrics().height() + 14);
    Html keys;
    for (const Part part : steps.parts)
        keys += bars::key(wordsFor(part).label, wordsFor(part).color);
    legend_->setText(keys.markup());
}

QRect StepsPanel::rectOf(int bar, Part part) const {
    const QModelIndex cell = list_->model()->index(bar, bars::Stack);
    const QRectF piece = bars::piecesOf(list_->visualRect(cell), cell).at(static_cast<std::size_t>(part));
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
