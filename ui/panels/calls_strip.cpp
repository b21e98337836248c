#include "ui/panels/calls_strip.h"

#include "ui/panels/call_states.h"
#include "ui/panels/naming.h"
#include "ui/widgets/controls.h"

#include <QListWidget>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>

namespace fusescope::ui {
namespace {

enum Datum { FirstCall = Qt::UserRole, LastCall, StateOfCall, Time };
constexpr int chipHeight = 26;

int chipWidth(const QFontMetrics& metrics, const QModelIndex& chip, bool withTime) {
    return 40 + metrics.horizontalAdvance(chip.data().toString()) +
           (withTime ? 10 + metrics.horizontalAdvance(chip.data(Time).toString()) : 0);
}

class ChipDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return {chipWidth(option.fontMetrics, index, showsTimes()), chipHeight};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        const auto state = static_cast<CallStates::State>(index.data(StateOfCall).toInt());
        const RoleColors colors = CallStates::colors(state);
        const bool selected = option.state.testFlag(QStyle::State_Selected);
        const bool hovered = option.state.testFlag(QStyle::State_MouseOver);
        const QRect box = option.rect.adjusted(1, 1, -4, -1);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setBrush(colors.fill);
        painter->setPen(selected ? QPen(theme().colors().accent, 2)
                                 : QPen(hovered ? colors.stroke : colors.fill));
        painter->drawRoundedRect(box, 5, 5);
        CallStates::icon(state).paint(painter, QRect(box.left() + 6, box.center().y() - 7, 16, 16));
        painter->setPen(colors.text);
        painter->drawText(box.adjusted(27, 0, 0, 0), Qt::AlignVCenter, index.data().toString());
        painter->setPen(theme().colors().muted);
        if (showsTimes())
            painter->drawText(box.adjusted(0, 0, -8, 0), Qt::AlignVCenter | Qt::AlignRight,
                              index.data(Time).toString());
        painter->restore();
    }

private:
    bool showsTimes() const { return parent()->property("showsTimes").toBool(); }
};

/// Such calls differ too much from each other for a median to speak for them.
bool isKeptApart(CallStates::State state) {
    using enum CallStates::State;
    return state == Step || state == Compiling || state == Optimizing;
}

std::int64_t medianDuration(const profiler::Trace& trace, profiler::CallId first, profiler::CallId last) {
    std::vector<std::int64_t> times;
    for (profiler::CallId call = first; call <= last; ++call)
        times.push_back(trace.calls[call].durationNs());
    std::sort(times.begin(), times.end());
    return times[(times.size() - 1) / 2]; // By nearest rank, as in the findings and the tables.
}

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
        this->selection().selectCall(chosen.isEmpty() ? 0 : chosen.front()->data(FirstCall).toInt());
    });
}

void CallsStrip::rebuild() {
    const QSignalBlocker quiet(chips_);
    const auto& calls = document().trace().calls;
    const auto& states = document().index<CallStates>();
    chips_->clear();
    for (profiler::CallId first = 1, last = 1; first <= calls.size(); first = ++last) {
        while (last < calls.size() && states.of(last + 1) == states.of(first) &&
               !isKeptApart(states.of(first)) && calls[last + 1].inputs == calls[first].inputs)
            ++last;
        addChip(first, last);
    }
    fitChips();
    if (calls.empty())
        settled_->setText("No calls were recorded ");
    else if (document().run().device == profiler::Device::Imported)
        settled_->clear();
    else
        settled_->setText(states.settledAt() ? QString("Settles at call %1 ").arg(states.settledAt())
                                             : "Not settled ");
}

void CallsStrip::addChip(profiler::CallId first, profiler::CallId last) {
    const CallStates::State state = document().index<CallStates>().of(first);
    const QString numbers = first == last ? QString::number(first) : QString("%1–%2").arg(first).arg(last);
    const QString time = qs(first == last ? "" : "median ") +
                         duration(static_cast<double>(medianDuration(document().trace(), first, last)));
    auto* chip = new QListWidgetItem(numbers + "  " + CallStates::name(state), chips_);
    chip->setData(FirstCall, first);
    chip->setData(LastCall, last);
    chip->setData(StateOfCall, static_cast<int>(state));
    chip->setData(Time, time);
    chip->setToolTip(plainTooltip(qs(document().trace().calls[first].inputs) + "\n" +
                                  CallStates::meaning(state) + "\n" + time + ", " + document().timesLabel()));
}

void CallsStrip::resizeEvent(QResizeEvent* event) {
    Panel::resizeEvent(event);
    fitChips();
}

/// Seeing every state matters more than seeing times, which the tooltips and the table also give.
void CallsStrip::fitChips() {
    int needed = 0;
    for (int row = 0; row < chips_->count(); ++row)
        needed += chipWidth(chips_->fontMetrics(), chips_->model()->index(row, 0), true);
    const bool steps = chips_->count() > 0 && chips_->item(0)->data(StateOfCall).toInt() ==
                                                  static_cast<int>(CallStates::State::Step);
    chips_->setProperty("showsTimes",
                        steps ||
                            needed <= width() - fontMetrics().horizontalAdvance("Settles at call 1000") - 16);
    chips_->doItemsLayout();
}

void CallsStrip::follow() {
    const QSignalBlocker quiet(chips_);
    const profiler::CallId call = selection().call();
    if (!call)
        chips_->clearSelection();
    for (int row = 0; row < chips_->count(); ++row)
        if (const QListWidgetItem* chip = chips_->item(row);
            chip->data(FirstCall).toInt() <= call && call <= chip->data(LastCall).toInt())
            chips_->setCurrentRow(row, QItemSelectionModel::ClearAndSelect);
}

} // namespace fusescope::ui
