#include "ui/panels/calls_strip.h"

#include "core/run/steps.h"
#include "core/run/trace_steps.h"
#include "core/support/text.h"
#include "ui/widgets/call_looks.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QListWidget>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>
#include <span>

namespace fusescope::ui {
namespace {

enum Datum { FirstCall = Qt::UserRole, LastCall, StateOfCall, MedianTime, Brief, ShownStep };
constexpr int chipHeight = 26;

QString labelOf(const QModelIndex& chip, bool isBrief) {
    return chip.data(isBrief ? static_cast<int>(Brief) : Qt::DisplayRole).toString();
}

QString timeOf(const QModelIndex& chip, bool isBrief) {
    const bool isMedian = chip.data(FirstCall) != chip.data(LastCall);
    return (isMedian && !isBrief ? "median " : "") + chip.data(MedianTime).toString();
}

int chipWidth(const QFontMetrics& metrics, const QModelIndex& chip, bool isBrief) {
    return 50 + metrics.horizontalAdvance(labelOf(chip, isBrief)) +
           metrics.horizontalAdvance(timeOf(chip, isBrief));
}

class ChipDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return {chipWidth(option.fontMetrics, index, isBrief()), chipHeight};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        const auto state = static_cast<CallState>(index.data(StateOfCall).toInt());
        const RoleColors colors = colorsOf(state);
        const bool selected = option.state.testFlag(QStyle::State_Selected);
        const bool hovered = option.state.testFlag(QStyle::State_MouseOver);
        const QRect box = option.rect.adjusted(1, 1, -4, -1);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setBrush(colors.fill);
        painter->setPen(selected ? QPen(theme().colors().accent, 2)
                                 : QPen(hovered ? colors.stroke : colors.fill));
        painter->drawRoundedRect(box, 5, 5);
        iconOf(state).paint(painter, QRect(box.left() + 6, box.center().y() - 7, 16, 16));
        painter->setPen(colors.text);
        painter->drawText(box.adjusted(27, 0, 0, 0), Qt::AlignVCenter, labelOf(index, isBrief()));
        painter->setPen(theme().colors().muted);
        painter->drawText(box.adjusted(0, 0, -8, 0), Qt::AlignVCenter | Qt::AlignRight,
                          timeOf(index, isBrief()));
        painter->restore();
    }

private:
    bool isBrief() const { return parent()->property("isBrief").toBool(); }
};

} // namespace

CallsStrip::CallsStrip(Selection& selection)
    : Panel(selection), chips_(new QListWidget), settled_(mutedLabel({})) {
    chips_->setObjectName("Calls strip");
    chips_->setAccessibleName("Calls strip");
    chips_->setFlow(QListView::LeftToRight);
    chips_->setItemDelegate(new ChipDelegate(chips_));
    chips_->setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
    chips_->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    chips_->setFixedHeight(chipHeight);
    chips_->viewport()->setAttribute(Qt::WA_Hover);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(8, 3, 0, 3);
    row->addWidget(chips_, 1);
    row->addWidget(settled_);
    connect(chips_->horizontalScrollBar(), &QScrollBar::rangeChanged, this, [this](int, int most) {
        chips_->setFixedHeight(chipHeight +
                               (most > 0 ? chips_->horizontalScrollBar()->sizeHint().height() : 0));
    });
    connect(chips_, &QListWidget::itemSelectionChanged, this, [this] {
        const QList<QListWidgetItem*> chosen = chips_->selectedItems();
        const run::StepId step = chosen.isEmpty() ? 0 : chosen.front()->data(ShownStep).toInt();
        if (step == 0)
            return this->selection().selectCall(chosen.isEmpty() ? 0
                                                                 : chosen.front()->data(FirstCall).toInt());
        if (const run::CallId call = document().overview().steps.all[step].firstCall)
            this->selection().selectCall(call);
        const run::Step& shown = document().trace().steps[step];
        emit stepChosen(shown.start, std::max(shown.end, shown.finish));
    });
}

void CallsStrip::rebuild() {
    const QSignalBlocker quiet(chips_);
    const auto& calls = document().trace().calls;
    const auto& states = document().overview().calls;
    chips_->clear();
    if (!document().trace().steps.empty())
        return addSteps();
    const analysis::Breakdown& breakdown = document().overview().breakdown;
    for (analysis::CallStates::Span span : states.spans()) {
        const std::string& inputs = calls[span.first].inputs;
        // Such a step lasts until its last kernel ends.
        if (document().run().isImported() && run::isFoundStep(inputs) &&
            std::ssize(breakdown.steps) == calls.size())
            span.medianNs = breakdown.devices.front().steps[span.first - 1].totalNs();
        QListWidgetItem* chip = addChip(span, qs(span.numbers()), qs(inputs));
        if (const std::optional<run::Batch> batch = run::Batch::parse(inputs))
            chip->setText(qs(concat(span.first, "  ", batch->kind)));
    }
    fitChips();
    if (calls.empty() && !document().run().isImported())
        settled_->setText(document().run().outcome == run::Outcome::Running ? "" : "No calls were recorded ");
    else if (document().run().isImported())
        settled_->clear();
    else
        settled_->setText(states.settledAt() ? QString("Settles at call %1 ").arg(states.settledAt())
                                             : "Not settled ");
}

void CallsStrip::addSteps() {
    constexpr std::size_t mostChips = 200;
    const analysis::Steps& steps = document().overview().steps;
    for (const analysis::Steps::Span& span :
         std::span(steps.spans).first(std::min(steps.spans.size(), mostChips))) {
        const std::string& kind = document().trace().steps[span.first].kind;
        const std::string numbers = concat(steps.kinds.size() > 1 ? kind + ' ' : "", span.numbers());
        const std::string about =
            concat(plural(span.count, span.isCutShort ? "unfinished step"
                                      : span.isWarmUp ? "warm-up step"
                                                      : "step"),
                   ": ", kind, ", with ", plural(steps.all[span.shown].calls, "compiled call"));
        addChip({span.first, span.last, span.state, span.medianNs}, qs(numbers), qs(about))
            ->setData(ShownStep, span.shown);
    }
    fitChips();
    settled_->setText(qs(plural(steps.all.size(), "step") + ' '));
}

QListWidgetItem* CallsStrip::addChip(const analysis::CallStates::Span& span, const QString& plainNumbers,
                                     const QString& about) {
    const auto& [first, last, state, medianNs, what] = span;
    const QString numbers = QString(plainNumbers).replace('-', "–");
    bool isNamed = false;
    for (int row = 0; row < chips_->count() && !isNamed; ++row)
        isNamed = chips_->item(row)->data(StateOfCall).toInt() == static_cast<int>(state);
    const QString time = duration(static_cast<double>(medianNs));
    auto* chip = new QListWidgetItem(numbers + "  " + analysis::nameOf(state), chips_);
    chip->setData(FirstCall, first);
    chip->setData(LastCall, last);
    chip->setData(StateOfCall, static_cast<int>(state));
    chip->setData(MedianTime, time);
    chip->setData(Brief, isNamed ? numbers : chip->text());
    chip->setToolTip(plainTooltip(about + "\n" + analysis::meaningOf(state) +
                                  (first == last ? "\n" : "\nmedian ") + time + ", " +
                                  document().timesLabel()));
    return chip;
}

void CallsStrip::resizeEvent(QResizeEvent* event) {
    Panel::resizeEvent(event);
    fitChips();
}

/// Times always show. Where room is short, only the first chip of each state names it beside its icon.
void CallsStrip::fitChips() {
    int needed = 0;
    for (int row = 0; row < chips_->count(); ++row)
        needed += chipWidth(chips_->fontMetrics(), chips_->model()->index(row, 0), false);
    chips_->setProperty("isBrief",
                        needed > width() - fontMetrics().horizontalAdvance("Settles at call 1000") - 16);
    chips_->doItemsLayout();
}

void CallsStrip::follow() {
    const QSignalBlocker quiet(chips_);
    const run::Trace& trace = document().trace();
    const run::CallId call = selection().call();
    const run::StepId step = call != 0 ? run::stepAt(trace, trace.calls[call].start) : 0;
    const Id number = trace.steps.empty() ? call : step;
    if (!number)
        chips_->clearSelection();
    for (int row = 0; row < chips_->count(); ++row)
        if (const QListWidgetItem* chip = chips_->item(row);
            chip->data(FirstCall).toInt() <= number && number <= chip->data(LastCall).toInt() &&
            (step == 0 || trace.steps[step].kind == trace.steps[chip->data(FirstCall).toInt()].kind))
            chips_->setCurrentRow(row, QItemSelectionModel::ClearAndSelect);
}

} // namespace fusescope::ui
