#include "ui/panels/start_up_panel.h"

#include "core/analysis/facts/start_up.h"
#include "core/support/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/stacked_bars.h"
#include "ui/widgets/theme.h"

#include <QTreeWidget>

namespace fusescope::ui {

StartUpPanel::StartUpPanel(Selection& selection)
    : Panel(selection), legend_(bars::makeLegend()), list_(bars::makeList("Start-up")) {
    legend_->setAccessibleName("Start-up in all");
    stack(this, {legend_, list_});
    setFocusProxy(list_);
    connect(list_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (const ir::PlanId plan = item != nullptr ? item->data(bars::Label, Qt::UserRole).toInt() : 0)
            this->selection().selectPlan(plan);
    });
}

void StartUpPanel::rebuild() {
    using analysis::wordsFor;
    const analysis::StartUp startUp(document().run());
    const QSignalBlocker quiet(list_);
    list_->clear();
    std::int64_t longestNs = std::max<std::int64_t>(startUp.whole.totalNs(), 1);
    analysis::StartUp::Times all;
    for (const analysis::StartUp::Row& row : startUp.rows) {
        longestNs = std::max(longestNs, row.totalNs());
        std::ranges::transform(all.ns, row.ns, all.ns.begin(), std::plus());
    }
    const auto addRow = [&](const analysis::StartUp::Row& row, bool isSummary) {
        std::vector<bars::Piece> pieces;
        std::vector<std::string> lines;
        for (const ir::CompileStage stage : row.stages()) {
            pieces.push_back(
                {static_cast<double>(row[stage]) / static_cast<double>(longestNs), wordsFor(stage).color});
            lines.push_back(concat(wordsFor(stage).label, ", ", formatDuration(row[stage]), ": ",
                                   wordsFor(stage).meaning));
        }
        QTreeWidgetItem* item = bars::addRow(list_, qs(concat(row.title, row.isLater ? ", later" : "")),
                                             row.totalNs(), pieces, qs(row.caches), isSummary);
        item->setData(bars::Label, Qt::UserRole, row.plan);
        item->setForeground(bars::Remark, theme().colors().muted);
        item->setToolTip(bars::Stack, plainTooltip(qs(join(lines, "\n"))));
    };
    if (startUp.rows.size() > 1)
        addRow({startUp.whole, 0, false, "All"}, true);
    for (const analysis::StartUp::Row& row : startUp.rows)
        addRow(row, false);
    Html keys;
    for (const ir::CompileStage stage : all.stages())
        keys += bars::key(wordsFor(stage).label, wordsFor(stage).color);
    legend_->setText(Html(qs(startUp.headline).remove('`')).markup() + "<br>" + keys.markup());
}

} // namespace fusescope::ui
