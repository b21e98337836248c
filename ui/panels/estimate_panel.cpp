#include "ui/panels/estimate_panel.h"

#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/panels/estimate_strip.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/stacked_bars.h"
#include "ui/widgets/theme.h"

#include <QSplitter>
#include <QTreeWidget>

namespace fusescope::ui {

EstimatePanel::EstimatePanel(Selection& selection)
    : Panel(selection), summary_(plainLabel()), legend_(bars::makeLegend()),
      table_(columnTree("Estimated kernels", {"Op or kernel", "Count", "Estimate", "Bound by", "Line"})) {
    summary_->setObjectName("Estimated time");
    summary_->setWordWrap(true);
    summary_->setContentsMargins(8, 5, 8, 5);
    auto* strip = new EstimateStrip(selection);
    auto* picture = new QWidget;
    stack(picture, {summary_, strip})->addWidget(legend_);
    auto* halves = new QSplitter;
    halves->addWidget(picture);
    halves->addWidget(table_);
    halves->setSizes({5600, 4400});
    stack(this, {halves});
    setFocusProxy(strip);
    connect(table_, &QTreeWidget::itemSelectionChanged, this, [this] {
        for (const QTreeWidgetItem* row : table_->selectedItems())
            this->selection().selectEvent(row->data(0, Qt::UserRole).toInt());
    });
}

void EstimatePanel::rebuild() {
    using analysis::GpuEstimate;
    constexpr std::size_t mostRows = 2000;
    constexpr int estimateColumn = 2;
    const QSignalBlocker quiet(table_);
    table_->clear();
    const GpuEstimate* estimate = document().overview().estimate.get();
    if (estimate == nullptr)
        return;
    summary_->setText(qs(estimate->headline()));
    Html keys;
    for (int part = 0; const analysis::Estimated& time : estimate->parts())
        if (const analysis::PartWords& words = wordsFor(static_cast<analysis::Part>(part++)); time.ns > 0)
            keys += bars::key(qs(concat(words.label, ' ', time.brief())),
                              blend(theme().colors().canvas, QColor::fromRgb(words.color), 0.6).rgb());
    legend_->setText(keys.markup());
    QFont slanted = table_->font();
    slanted.setItalic(true);
    const std::vector<GpuEstimate::Row> rows = estimate->rows();
    for (const GpuEstimate::Row& row : std::span(rows).first(std::min(rows.size(), mostRows))) {
        const GpuEstimate::Kernel& kernel = estimate->kernels[row.first];
        const bool isJudged = kernel.basis != GpuEstimate::Basis::Unjudged;
        auto* item = new QTreeWidgetItem(
            table_, {qs(estimate->labelOf(kernel)).left(200), qs(formatCount(row.count)),
                     isJudged ? qs(row.time.brief()) : "unknown", qs(nameOf(kernel.bound)),
                     qs(kernel.event.node != 0 ? ir::sourceLabel(program(), kernel.event.node) : "")});
        item->setData(0, Qt::UserRole, kernel.id);
        item->setToolTip(0, plainTooltip(qs(concat(estimate->labelOf(kernel), '\n',
                                                   document().trace().names[kernel.event.name]))));
        item->setToolTip(estimateColumn, isJudged ? qs(row.time.range()) : QString());
        item->setFont(estimateColumn, slanted);
        for (int column = 1; column < table_->columnCount(); ++column)
            item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
}

} // namespace fusescope::ui
