#include "ui/panels/calls_table.h"

#include "core/analysis/facts/call_states.h"
#include "ui/panels/calls_chart.h"
#include "ui/widgets/call_looks.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QHeaderView>
#include <QPainter>
#include <QSplitter>
#include <QTreeWidget>
#include <numeric>

namespace fusescope::ui {
namespace {

enum Column { Call, Time, Profiling, Passes, Compiling, Running, Split, Guard, Inputs };
constexpr std::array parts{Profiling, Passes, Compiling, Running};

/// Of a long run, the first calls and the slowest. The chart has them all.
std::vector<run::CallId> callsToList(const Table<run::Call>& calls) {
    constexpr int most = 2000;
    std::vector<run::CallId> ids(calls.size());
    std::iota(ids.begin(), ids.end(), 1);
    if (calls.size() > most) {
        std::ranges::nth_element(ids.begin() + most / 2, ids.begin() + most, ids.end(), std::greater(),
                                 [&](run::CallId id) { return calls[id].durationNs(); });
        ids.resize(most);
        std::ranges::sort(ids);
    }
    return ids;
}

QColor colorOf(Column part) {
    const Colors& colors = theme().colors();
    if (part == Passes || part == Compiling)
        return blend(colors.base, colors.compile, part == Passes ? 0.45 : 1);
    return theme().colors(part == Profiling ? Role::Profile : Role::Op).stroke;
}

/// Keys a time to its colour in the bar.
void paintPart(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) {
    const int width = option.fontMetrics.horizontalAdvance(index.data().toString());
    painter.fillRect(option.rect.right() - 4 - width, option.rect.bottom() - 2, width, 2,
                     colorOf(static_cast<Column>(index.column())));
}

/// A row's parts end to end. Each part's cell holds its share of the longest call.
void paintSplit(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) {
    const QRectF room = option.rect.adjusted(16, 6, -16, -6);
    double left = room.left();
    for (const Column part : {Passes, Compiling, Profiling, Running}) {
        const double share = index.siblingAtColumn(part).data(Qt::UserRole).toDouble();
        const double width = share > 0 ? std::max(share * room.width(), 1.0) : 0;
        painter.fillRect(QRectF(left, room.top(), width, room.height()), colorOf(part));
        left += width;
    }
}

} // namespace

CallsTable::CallsTable(Selection& selection)
    : Panel(selection), table_(columnTree("Calls table", {"Call", "Time", "Profiling", "Passes", "Compiling",
                                                          "Running", "", "Failed guard", "Inputs"})) {
    table_->header()->setSectionResizeMode(QHeaderView::Interactive);
    table_->header()->setStretchLastSection(true);
    for (const Column text : {Guard, Inputs})
        table_->headerItem()->setTextAlignment(text, Qt::AlignLeft | Qt::AlignVCenter);
    table_->headerItem()->setToolTip(Time, "Without the time that Fusescope spent recording graphs");
    table_->headerItem()->setToolTip(Profiling, "Running, in a call that ran a graph with profile nodes");
    decorateColumn(table_, Split, paintSplit);
    for (const Column part : parts)
        decorateColumn(table_, part, paintPart);
    auto* halves = new QSplitter;
    halves->addWidget(new CallsChart(selection));
    halves->addWidget(table_);
    halves->setSizes({3800, 6200});
    stack(this, {halves});
    setFocusProxy(table_);
    connect(table_, &QTreeWidget::itemSelectionChanged, this, [this] {
        const QList<QTreeWidgetItem*> chosen = table_->selectedItems();
        this->selection().selectCall(
            chosen.isEmpty() ? 0 : listed_.at(table_->indexOfTopLevelItem(chosen.front())));
    });
}

void CallsTable::rebuild() {
    const QSignalBlocker quiet(table_);
    const auto& states = document().overview().calls;
    std::int64_t longest = 1;
    for (const run::Call& call : document().trace().calls)
        longest = std::max(longest, call.durationNs());
    table_->clear();
    listed_ = callsToList(document().trace().calls);
    for (const run::CallId id : listed_) {
        const run::Call& call = document().trace().calls[id];
        const CallState state = states.of(id);
        auto* row = new QTreeWidgetItem(table_);
        row->setIcon(Call, iconOf(state));
        row->setText(Call, QString::number(id) + "  " + analysis::nameOf(state) +
                               (id == states.settledAt() ? ", settled" : ""));
        row->setToolTip(Call, plainTooltip(analysis::meaningOf(state)));
        const auto showTime = [row, longest](Column column, std::int64_t time) {
            row->setData(column, Qt::UserRole, static_cast<double>(time) / static_cast<double>(longest));
            row->setText(column, time > 0 ? duration(static_cast<double>(time)) : QString());
            row->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
        };
        showTime(Time, call.durationNs());
        showTime(call.profiled ? Profiling : Running, call.runningNs());
        showTime(Passes, call.passesNs);
        showTime(Compiling, call.compilationNs);
        row->setText(Guard, qs(states.whyGuardFailed(id)));
        row->setText(Inputs, qs(call.inputs));
        row->setToolTip(Inputs, plainTooltip(qs(call.inputs)));
    }
    arrangeColumns();
}

void CallsTable::arrangeColumns() {
    for (const Column part : parts) {
        table_->setColumnHidden(part, document().run().isImported());
    }
    for (int column = Call; column <= Running; ++column) {
        table_->resizeColumnToContents(column);
        table_->setColumnWidth(column, table_->columnWidth(column) + 14);
    }
    const auto& outcomes = document().trace().guardOutcomes;
    const bool anyFailed =
        std::ranges::any_of(outcomes, [](const auto& outcome) { return outcome.failures > 0; });
    table_->setColumnHidden(Guard, !anyFailed);
    table_->resizeColumnToContents(Guard);
    table_->setColumnWidth(Guard, table_->columnWidth(Guard) + 14);
    table_->setColumnWidth(Split, anyFailed ? 80 : 140);
}

void CallsTable::follow() {
    const QSignalBlocker quiet(table_);
    table_->setCurrentItem(table_->topLevelItem(
        static_cast<int>(std::ranges::find(listed_, selection().call()) - listed_.begin())));
}

} // namespace fusescope::ui
