#include "ui/panels/calls_table.h"

#include "ui/panels/call_states.h"
#include "ui/panels/naming.h"
#include "ui/widgets/controls.h"

#include <QHeaderView>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

enum Column { Call, Time, Profiling, Passes, Compiling, Running, Inputs };

} // namespace

CallsTable::CallsTable(Selection& selection)
    : Panel(selection), table_(columnTree("Calls table", {"Call", "Time", "Profiling", "Passes", "Compiling",
                                                          "Running", "Inputs"})) {
    table_->header()->setSectionResizeMode(QHeaderView::Interactive);
    table_->header()->setStretchLastSection(true);
    table_->headerItem()->setTextAlignment(Inputs, Qt::AlignLeft | Qt::AlignVCenter);
    table_->headerItem()->setToolTip(Time, "Without the time that Fusescope spent recording graphs");
    table_->headerItem()->setToolTip(Profiling, "Running, in a call that ran a graph with profile nodes");
    stack(this, {table_});
    connect(table_, &QTreeWidget::itemSelectionChanged, this, [this] {
        const QList<QTreeWidgetItem*> chosen = table_->selectedItems();
        this->selection().selectCall(chosen.isEmpty() ? 0 : table_->indexOfTopLevelItem(chosen.front()) + 1);
    });
}

void CallsTable::rebuild() {
    const QSignalBlocker quiet(table_);
    const auto& states = document().index<CallStates>();
    table_->clear();
    for (profiler::CallId id = 1; id <= document().trace().calls.size(); ++id) {
        const profiler::Call& call = document().trace().calls[id];
        const CallStates::State state = states.of(id);
        auto* row = new QTreeWidgetItem(table_);
        row->setIcon(Call, CallStates::icon(state));
        row->setText(Call, QString::number(id) + "  " + CallStates::name(state) +
                               (id == states.settledAt() ? ", settled" : ""));
        row->setToolTip(Call, plainTooltip(CallStates::meaning(state)));
        const auto showTime = [row](Column column, std::int64_t time) {
            row->setText(column, time > 0 ? duration(static_cast<double>(time)) : QString());
            row->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
        };
        showTime(Time, call.durationNs());
        showTime(call.profiled ? Profiling : Running, call.runningNs());
        showTime(Passes, call.passesNs);
        showTime(Compiling, call.compilationNs);
        row->setText(Inputs, qs(call.inputs));
        row->setToolTip(Inputs, plainTooltip(qs(call.inputs)));
    }
    for (int column = Call; column <= Inputs; ++column) {
        const bool executors = column >= Profiling && column <= Running;
        table_->setColumnHidden(column, executors && document().run().device == profiler::Device::Imported);
        table_->resizeColumnToContents(column);
    }
}

void CallsTable::follow() {
    const QSignalBlocker quiet(table_);
    table_->setCurrentItem(table_->topLevelItem(selection().call() - 1));
}

} // namespace fusescope::ui
