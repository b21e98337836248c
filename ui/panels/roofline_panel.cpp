#include "ui/panels/roofline_panel.h"

#include "core/support/text.h"
#include "ui/model/costs.h"
#include "ui/panels/roofline_plot.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QHeaderView>
#include <QLabel>
#include <QSplitter>
#include <QTreeWidget>
#include <cmath>

namespace fusescope::ui {

RooflinePanel::RooflinePanel(Selection& selection)
    : Panel(selection), plot_(new RooflinePlot(selection)), summary_(plainLabel()),
      table_(columnTree("Roofline table", {"Node", "Arithmetic", "Traffic", "Op by op", "Time", "Bound by",
                                           "Of the roof", "Lost", "Line"})) {
    // Qt measures the columns again at each change of selection, and their figures are all about as wide.
    table_->header()->setResizeContentsPrecision(20);
    summary_->setObjectName("What fusion could gain");
    summary_->setWordWrap(true);
    summary_->setContentsMargins(8, 5, 8, 5);
    auto* words = new QWidget;
    stack(words, {summary_, table_});
    auto* halves = new QSplitter;
    halves->addWidget(plot_);
    halves->addWidget(words);
    halves->setSizes({3800, 6200});
    stack(this, {halves});
    setFocusProxy(table_);
    connect(table_, &QTreeWidget::itemSelectionChanged, this, [this] {
        for (const QTreeWidgetItem* row : table_->selectedItems())
            this->selection().selectNode(row->data(0, Qt::UserRole).toInt());
    });
}

void RooflinePanel::rebuild() {
    constexpr int unfusedColumn = 3;
    constexpr int firstTimed = 4;
    constexpr int boundColumn = 5;
    constexpr int lostColumn = 7;
    const QSignalBlocker quiet(table_);
    const auto& roofline = document().index<ShownRoofline>();
    plot_->setVisible(roofline.isTimed());
    summary_->setText(!roofline.summary.empty() ? qs(roofline.summary)
                      : !roofline.points.empty()
                          ? "Each op's FLOPs and memory traffic, from its shapes."
                          : "No group, matmul or convolution ran with shapes that are known.");
    table_->clear();
    const auto bytes = [](double count) {
        return count > 0 ? qs(formatBytes(std::llround(count))) : QString();
    };
    for (const analysis::Roofline::Point& point : roofline.points) {
        auto* row = new QTreeWidgetItem(
            table_, {qs(point.label).left(200), qs(analysis::formatOperations(point.operations)),
                     bytes(point.bytes), bytes(point.unfusedBytes),
                     roofline.isEstimated ? qs(analysis::Estimated{point.ns}.brief()) : duration(point.ns),
                     nameOf(point.bound), qs(formatShare(point.shareOfRoof)),
                     duration(static_cast<double>(point.lostNs)), qs(point.source)});
        row->setData(0, Qt::UserRole, point.node);
        row->setToolTip(0, plainTooltip(qs(point.label)));
        row->setForeground(boundColumn, colorOf(point.bound));
        for (int column = 1; column < table_->columnCount(); ++column)
            row->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
    for (int column = firstTimed; column < table_->columnCount(); ++column)
        table_->setColumnHidden(column, !roofline.isTimed());
    table_->headerItem()->setText(0, roofline.isOfOps ? "Op" : "Node");
    table_->headerItem()->setText(firstTimed, roofline.isEstimated ? "Estimate" : "Time");
    table_->setColumnHidden(unfusedColumn, roofline.isOfOps);
    table_->setColumnHidden(firstTimed, !roofline.isTimed() && !roofline.isOfOps);
    table_->setColumnHidden(lostColumn, !roofline.isTimed() || !roofline.isOfOps || roofline.isEstimated);
    table_->setColumnHidden(lostColumn + 1, !roofline.isOfOps || program().locations.empty());
}

void RooflinePanel::follow() {
    const QSignalBlocker quiet(table_);
    table_->clearSelection();
    const analysis::Roofline::Point* point = document().index<ShownRoofline>().find(selection().node());
    for (int row = 0; row < table_->topLevelItemCount(); ++row)
        if (QTreeWidgetItem* item = table_->topLevelItem(row);
            point != nullptr ? item->data(0, Qt::UserRole).toInt() == point->node
                             : selection().isRelated(item->data(0, Qt::UserRole).toInt()))
            return table_->setCurrentItem(item);
}

} // namespace fusescope::ui
