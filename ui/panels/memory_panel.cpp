#include "ui/panels/memory_panel.h"

#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/panels/memory_plot.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/stacked_bars.h"
#include "ui/widgets/theme.h"

#include <QComboBox>
#include <QHeaderView>
#include <QPushButton>
#include <QSplitter>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

enum HolderColumn { SizeColumn, CountColumn, LineColumn, OpColumn, ModuleColumn, KeeperColumn };

constexpr std::size_t mostChartColumns = 1200;
constexpr std::size_t mostRowsListed = 300;

QIcon swatchOf(run::MemoryKind kind) {
    QPixmap square(9, 9);
    square.fill(QColor::fromRgb(analysis::wordsFor(kind).color));
    return square;
}

void fillRow(QTreeWidgetItem& row, const run::Run& run, const analysis::Holder& holder) {
    const run::Allocation& block = *holder.blocks.front();
    const std::array texts{formatMemory(holder.bytes),
                           holder.blocks.size() > 1 ? formatCount(std::ssize(holder.blocks)) : "",
                           holder.source,
                           holder.op,
                           holder.module,
                           analysis::keeperOf(run, block)};
    for (int column = 0; const std::string& text : texts) {
        row.setText(column, qs(text));
        row.setToolTip(column++, plainTooltip(qs(text)));
    }
    // In a recording each path starts with its model's class, which would take the room of the rest.
    if (run.origin == run::Origin::Record)
        row.setText(ModuleColumn, qs(holder.module.substr(holder.module.find('.') + 1)));
    row.setIcon(SizeColumn, swatchOf(holder.kind));
    row.setToolTip(SizeColumn, analysis::wordsFor(holder.kind).label);
    if (const std::string_view code =
            ir::sourceLine(run.program, ir::userFrameAt(run.program, block.location));
        !code.empty())
        row.setToolTip(LineColumn, plainTooltip(qs(concat(holder.source, '\n', code))));
    row.setTextAlignment(CountColumn, Qt::AlignRight | Qt::AlignVCenter);
    row.setForeground(KeeperColumn, theme().colors().muted);
    row.setData(SizeColumn, Qt::UserRole, block.node);
}

} // namespace

MemoryPanel::MemoryPanel(Selection& selection)
    : Panel(selection), devices_(narrowCombo("Device")), steps_(narrowCombo("Step whose memory is shown")),
      stacking_(narrowCombo("Stack memory by")), toPeak_(new QPushButton("Peak")),
      toFailure_(new QPushButton("Out of memory")), summary_(new ElidedLabel), legend_(bars::makeLegend()),
      plot_(new MemoryPlot),
      list_(columnTree("Tensors that are alive", {"Size", "Tensors", "Line", "Op", "Module", "Kept by"})) {
    stacking_->addItems({"By kind", "By module", "By line"});
    summary_->setAccessibleName("Memory at the chosen moment");
    list_->setRootIsDecorated(true);
    for (const int column : {LineColumn, OpColumn, ModuleColumn, KeeperColumn})
        list_->headerItem()->setTextAlignment(column, Qt::AlignLeft | Qt::AlignVCenter);
    list_->header()->setSectionResizeMode(QHeaderView::Interactive);
    list_->header()->setStretchLastSection(true);
    auto* chart = new QWidget;
    stack(chart, {legend_, plot_});
    auto* halves = new QSplitter;
    halves->addWidget(chart);
    halves->addWidget(list_);
    halves->setSizes({4000, 6000});
    halves->setChildrenCollapsible(false);
    stack(this, {headerBar({devices_, steps_, stacking_, toPeak_, toFailure_, summary_}, summary_), halves});
    setFocusProxy(plot_);

    connect(devices_, &QComboBox::activated, this, &MemoryPanel::showDevice);
    connect(stacking_, &QComboBox::activated, this, &MemoryPanel::showPeriod);
    connect(steps_, &QComboBox::activated, this, [this](int step) {
        const analysis::MemoryChart whole(document().run(), device_, periods_.at(step),
                                          analysis::StackedBy::Kind, 1);
        goTo(whole.columns.front().time);
    });
    connect(toPeak_, &QPushButton::clicked, this, [this] { goTo(use_ ? use_->peak.time : 0); });
    connect(toFailure_, &QPushButton::clicked, this, [this] { goTo(failedAt_.value_or(0)); });
    connect(plot_, &MemoryPlot::momentChosen, this, &MemoryPanel::showMoment);
    connect(list_, &QTreeWidget::itemExpanded, this, &MemoryPanel::listBlocks);
    connect(list_, &QTreeWidget::currentItemChanged, this, &MemoryPanel::chooseRow);
}

void MemoryPanel::rebuild() {
    const run::Run& run = document().run();
    const run::OutOfMemory* fatal = analysis::fatalRefusalOf(run);
    devices_->clear();
    for (const int device : analysis::memoryDevicesOf(run))
        devices_->addItem(QString("GPU %1").arg(device), device);
    devices_->setCurrentIndex(std::max(fatal != nullptr ? devices_->findData(fatal->device) : 0, 0));
    devices_->setVisible(devices_->count() > 1);
    periods_ = analysis::memoryPeriodsOf(run);
    steps_->clear();
    for (const analysis::MemoryPeriod& period : periods_)
        steps_->addItem(qs(period.label).left(1).toUpper() + qs(period.label).mid(1));
    steps_->setVisible(periods_.size() > 1);
    followed_.reset();
    showDevice();
}

void MemoryPanel::showDevice() {
    const run::Run& run = document().run();
    device_ = devices_->currentData().toInt();
    use_ = analysis::memoryUseOf(run, device_);
    failedAt_.reset();
    for (const run::OutOfMemory& failure : run.trace.allocations.failures)
        failedAt_ = failure.device == device_ ? failure.time : failedAt_;
    toFailure_->setVisible(failedAt_.has_value());
    toPeak_->setToolTip(plainTooltip(qs(use_->headline(run))));
    goTo(failedAt_ && analysis::fatalRefusalOf(run) != nullptr ? *failedAt_ : use_->peak.time);
    constexpr int widestColumn = 220;
    for (int column = SizeColumn; column < KeeperColumn; ++column) {
        list_->resizeColumnToContents(column);
        list_->setColumnWidth(
            column, std::min(list_->columnWidth(column) + 6, column == OpColumn ? 130 : widestColumn));
    }
    list_->setColumnHidden(ModuleColumn, run.program.modules.empty());
}

void MemoryPanel::goTo(std::int64_t time) {
    steps_->setCurrentIndex(static_cast<int>(analysis::periodNear(periods_, time)));
    moment_ = time;
    showPeriod();
}

void MemoryPanel::showPeriod() {
    analysis::MemoryChart chart(document().run(), device_, periods_.at(steps_->currentIndex()),
                                static_cast<analysis::StackedBy>(stacking_->currentIndex()),
                                mostChartColumns);
    Html keys;
    for (std::size_t series = 0; series < chart.series.size(); ++series)
        if (std::ranges::any_of(chart.columns, [&](const auto& column) { return column.parts[series] > 0; }))
            keys += bars::key(qs(chart.series[series].label).right(40), chart.series[series].color);
    legend_->setText(keys.markup());
    plot_->setChart(std::move(chart), use_ ? use_->capacityBytes : 0);
    showMoment(moment_);
}

void MemoryPanel::showMoment(std::int64_t time) {
    const run::Run& run = document().run();
    const analysis::MemoryMoment moment(run, device_, moment_ = time);
    const bool isInChart = periods_.at(steps_->currentIndex()).holds(time);
    const std::string step = analysis::stepInWords(run, analysis::stepAtOrBefore(run.trace, time));
    plot_->setMoment(isInChart ? std::optional(time) : std::nullopt);
    summary_->setText(qs(concat(time == failedAt_                 ? "Out of memory with "
                                : use_ && time == use_->peak.time ? "The peak, "
                                                                  : "",
                                formatMemory(moment.bytes),
                                isInChart      ? ""
                                : step.empty() ? ", before the first step"
                                               : concat(", in ", step, ", which has no chart"),
                                ": ", moment.kindsInWords())));
    const QSignalBlocker quiet(list_);
    list_->clear();
    holders_ = analysis::holdersOf(run, moment.alive);
    for (const analysis::Holder& holder :
         std::span(holders_).first(std::min(holders_.size(), mostRowsListed))) {
        auto* row = new QTreeWidgetItem(list_);
        fillRow(*row, run, holder);
        if (holder.blocks.size() > 1)
            row->setChildIndicatorPolicy(QTreeWidgetItem::ShowIndicator);
    }
    markSelectedNode();
}

void MemoryPanel::listBlocks(QTreeWidgetItem* row) {
    if (row->childCount() > 0)
        return;
    const analysis::Blocks& blocks = holders_.at(list_->indexOfTopLevelItem(row)).blocks;
    for (const run::Allocation* block : std::span(blocks).first(std::min(blocks.size(), mostRowsListed)))
        for (const analysis::Holder& alone : analysis::holdersOf(document().run(), {block}))
            fillRow(*new QTreeWidgetItem(row), document().run(), alone);
}

void MemoryPanel::chooseRow(const QTreeWidgetItem* row) {
    if (const ir::NodeId node = row != nullptr ? row->data(SizeColumn, Qt::UserRole).toInt() : 0)
        selection().selectNode(node);
}

void MemoryPanel::follow() {
    const run::Trace& trace = document().trace();
    const Selection& chosen = selection();
    const std::optional<TimeRange>& range = chosen.range();
    // A GPU's event is placed by its launch, which is when its memory was allocated.
    const run::Event event = chosen.eventId() != 0 ? trace.events[chosen.eventId()] : run::Event();
    const std::optional<std::int64_t> time =
        chosen.eventId() != 0 ? (event.onGpu() && event.parent != 0 ? trace.events[event.parent] : event).end
        : range               ? std::optional(range->start + (range->end - range->start) / 2)
        : chosen.call() != 0  ? std::optional(trace.calls[chosen.call()].end)
                              : std::nullopt;
    if (std::exchange(followed_, time) != time && time &&
        periods_.at(analysis::periodNear(periods_, *time)).holds(*time))
        goTo(*time);
    markSelectedNode();
}

void MemoryPanel::markSelectedNode() {
    const auto isSelected = [this](const run::Allocation* block) {
        return block->node != 0 && selection().isRelated(block->node);
    };
    std::vector<std::int64_t> times;
    for (const run::Allocation& block : document().trace().allocations.blocks)
        if (block.device == device_ && periods_.at(steps_->currentIndex()).holds(block.start) &&
            isSelected(&block))
            times.push_back(block.start);
    plot_->setMarks(std::move(times));
    const QSignalBlocker quiet(list_);
    for (int row = 0; row < list_->topLevelItemCount(); ++row) {
        const bool holdsIt = std::ranges::any_of(holders_.at(row).blocks, isSelected);
        for (int column = SizeColumn; column <= KeeperColumn; ++column)
            list_->topLevelItem(row)->setBackground(column,
                                                    holdsIt ? QBrush(theme().colors().related) : QBrush());
    }
}

} // namespace fusescope::ui
