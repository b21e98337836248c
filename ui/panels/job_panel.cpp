#include "ui/panels/job_panel.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/panels/ranks_strip.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QComboBox>
#include <QHeaderView>
#include <QSplitter>
#include <QTabBar>
#include <QTabWidget>
#include <QTableWidget>
#include <QTreeWidget>

#include <cmath>
#include <set>

namespace fusescope::ui {

using analysis::JobMap;

JobPanel::JobPanel(Selection& selection)
    : Panel(selection), mapSide_(new QWidget), measure_(narrowCombo("Colour the map by")),
      cells_(new QTableWidget), views_(new QTabWidget), strip_(new RanksStrip(selection)),
      collectives_(columnTree("Collectives of the job", {"Collective", "Count", "Size", "Moving", "Waiting",
                                                         "Hidden", "Bus bandwidth"})),
      places_(columnTree("Places of the ranks", {"Ranks", "Where"})) {
    measure_->addItems({"Step time without waits", "Waiting for other ranks", "Peak memory"});
    measure_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    cells_->setAccessibleName("Ranks by steps");
    cells_->setEditTriggers(QAbstractItemView::NoEditTriggers);
    cells_->setTabKeyNavigation(false);
    cells_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 8);
    cells_->verticalHeader()->setMaximumWidth(200);
    cells_->horizontalHeader()->setMinimumSectionSize(fontMetrics().horizontalAdvance("00.0 GiB") + 14);
    cells_->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    places_->header()->setSectionResizeMode(0, QHeaderView::ResizeToContents);
    places_->header()->setStretchLastSection(true);
    places_->headerItem()->setTextAlignment(1, Qt::AlignLeft);
    auto* hint = new ElidedLabel(true);
    hint->setText("Similar ranks share a row. Ctrl+click selects several.");
    stack(mapSide_, {headerBar({measure_, hint}, hint), cells_});
    views_->addTab(strip_, "Together");
    views_->addTab(collectives_, "Collectives");
    views_->addTab(places_, "Where each rank was");
    views_->tabBar()->setAccessibleName("Views of the job");
    auto* halves = new QSplitter;
    halves->addWidget(mapSide_);
    halves->addWidget(views_);
    halves->setSizes({4000, 6000});
    stack(this, {halves});
    setFocusProxy(cells_);
    connect(measure_, &QComboBox::activated, this, &JobPanel::fillMap);
    connect(cells_, &QTableWidget::itemSelectionChanged, this, &JobPanel::showChosen);
    connect(cells_, &QTableWidget::cellActivated, this, [this](int row) {
        if (map_)
            this->selection().setDocument(document().withRun(map_->rows[row].runs.front()));
    });
}

void JobPanel::rebuild() {
    // Going to another rank changes the document, and should leave the map as it is.
    const bool isSameJob = std::exchange(job_, document().overview().job) == document().overview().job;
    const int column = cells_->currentColumn();
    fillMap();
    fillLists();
    const bool hasMap = cells_->columnCount() > 0;
    mapSide_->setVisible(hasMap);
    for (const auto& [tab, isShown] : {std::pair(0, hasMap && !document().run().isVirtual()),
                                       {1, collectives_->topLevelItemCount() > 0},
                                       {2, places_->topLevelItemCount() > 0}})
        if (views_->isTabVisible(tab) != isShown)
            views_->setTabVisible(tab, isShown);
    views_->setVisible(views_->isTabVisible(0) || views_->isTabVisible(1) || views_->isTabVisible(2));
    if (!isSameJob)
        views_->setCurrentIndex(views_->isTabVisible(2) ? 2 : 0);
    else if (column >= 0 && hasMap)
        cells_->setCurrentCell(0, column);
}

void JobPanel::fillMap() {
    const JobMap& map = map_.emplace(*job_, static_cast<JobMap::Measure>(measure_->currentIndex()));
    {
        const QSignalBlocker quiet(cells_);
        cells_->clear();
        cells_->setRowCount(static_cast<int>(map.rows.size()));
        cells_->setColumnCount(map.rows.empty() ? 0 : static_cast<int>(map.steps.size()));
        double least = INFINITY;
        double most = 1;
        for (const JobMap::Row& row : map.rows)
            for (const double cell : row.cells)
                std::tie(least, most) =
                    std::pair(cell < 0 ? least : std::min(least, cell), std::max(most, cell));
        for (int column = 0; column < cells_->columnCount(); ++column)
            cells_->setHorizontalHeaderItem(
                column,
                new QTableWidgetItem(qs(map.steps[column].name).replace("ProfilerStep#", "Step ").left(24)));
        for (int number = 0; const JobMap::Row& row : map.rows) {
            cells_->setVerticalHeaderItem(number, new QTableWidgetItem(qs(row.label)));
            cells_->verticalHeaderItem(number)->setToolTip(plainTooltip(qs(row.label)));
            for (int column = 0; const double cell : row.cells) {
                auto* item = new QTableWidgetItem(qs(map.cellInWords(cell)));
                item->setTextAlignment(Qt::AlignCenter);
                // Like cells must not look different only because there is nothing else.
                if (cell >= 0)
                    item->setBackground(theme().heat((cell - least) / std::max(most - least, most / 2)));
                cells_->setItem(number, column++, item);
            }
            ++number;
        }
    }
    showChosen();
}

void JobPanel::fillLists() {
    constexpr std::size_t mostRows = 2000;
    collectives_->clear();
    const std::vector<analysis::Collectives::Row>& rows = job_->collectives.rows;
    for (const auto& row : std::span(rows).first(std::min(rows.size(), mostRows))) {
        auto* item = new QTreeWidgetItem(collectives_,
                                         {qs(row.inWords()), qs(formatCount(row.count)),
                                          qs(row.bytes > 0 ? formatBytes(row.bytes) : "-"),
                                          qs(formatDuration(row.movingNs)), qs(formatDuration(row.waitNs)),
                                          qs(formatShare(row.hiddenShare())), qs(row.bandwidthInWords())});
        for (int column = 1; column < collectives_->columnCount(); ++column)
            item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
    places_->clear();
    for (const auto& [ranks, place] : job_->places()) {
        auto* item =
            new QTreeWidgetItem(places_, {qs(capitalized(analysis::ranksInWords(ranks))), qs(place)});
        item->setToolTip(1, plainTooltip(qs(place)));
        if (job_->stall && std::ranges::count(job_->stall->missing, ranks.front()) > 0)
            item->setForeground(0, theme().colors().removed);
    }
}

/// With one row or none chosen, it is set beside the others, since one rank alone shows no wait.
void JobPanel::showChosen() {
    constexpr std::size_t mostLanes = 8;
    constexpr std::size_t usualLanes = 4;
    if (!map_ || map_->rows.empty())
        return strip_->clear();
    std::set<int> rows;
    for (const QTableWidgetItem* item : cells_->selectedItems())
        rows.insert(item->row());
    std::vector<std::size_t> runs;
    const auto add = [&](std::size_t run, std::size_t most) {
        if (runs.size() < most && std::ranges::count(runs, run) == 0)
            runs.push_back(run);
    };
    for (const int row : rows)
        add(map_->rows[row].runs.front(), mostLanes);
    if (rows.size() < 2) {
        for (const JobMap::Row& row : map_->rows)
            add(row.runs.front(), usualLanes - 1);
        for (const std::size_t run : map_->rows.back().runs)
            add(run, usualLanes);
    }
    std::ranges::sort(runs);
    const int column = cells_->currentColumn();
    strip_->showStep(selection().document(),
                     map_->steps[column >= 0 ? static_cast<std::size_t>(column) : map_->steps.size() / 2],
                     runs);
}

} // namespace fusescope::ui
