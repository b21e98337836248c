#include "ui/timeline/statistics_panel.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/output.h"
#include "ui/timeline/event_text.h"
#include "ui/timeline/gpu_time_bar.h"
#include "ui/timeline/statistics_model.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/article_view.h"
#include "ui/widgets/controls.h"

#include <QComboBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QLineEdit>
#include <QMessageBox>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QStackedWidget>
#include <QTabBar>
#include <QTableView>
#include <QToolButton>

namespace fusescope::ui::tracks {

using analysis::Subject;

namespace {

/// In the order of Subject. A tab for the selected event follows those that the run has events for.
constexpr std::array tabTitles{"Kernels", "Ops", "Nodes", "API"};

struct Figures {
    std::vector<analysis::Statistics> rows;
    analysis::GpuSummary gpu;
};

void styleTable(QTableView& table) {
    table.setAccessibleName("Timeline table");
    table.setSelectionBehavior(QAbstractItemView::SelectRows);
    table.setSelectionMode(QAbstractItemView::SingleSelection);
    table.setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
    table.setTabKeyNavigation(false);
    table.setShowGrid(false);
    table.setWordWrap(false);
    table.setTextElideMode(Qt::ElideMiddle);
    table.setFont(nameFont(-0.5));
    table.verticalHeader()->hide();
    table.verticalHeader()->setMinimumSectionSize(18);
    table.verticalHeader()->setDefaultSectionSize(20);
    QHeaderView& header = *table.horizontalHeader();
    header.setHighlightSections(false);
    header.setDefaultSectionSize(64);
    header.resizeSection(StatisticsModel::Count, 56);
    header.resizeSection(StatisticsModel::TensorCores, 110);
    header.moveSection(StatisticsModel::TensorCores, StatisticsModel::Mean);
    header.setSortIndicator(StatisticsModel::Share, Qt::DescendingOrder);
    table.setSortingEnabled(true);
    header.setSortIndicatorShown(false); // It would cover right-aligned titles; the model marks the title.
}

} // namespace

StatisticsPanel::StatisticsPanel(Selection& selection)
    : Panel(selection), tabs_(new QTabBar), extents_(narrowCombo("Events counted")), filter_(new QLineEdit),
      export_(makeAction(this, "Export Timeline Table as CSV…", "save")), pages_(new QStackedWidget),
      table_(new FrozenTable), model_(new StatisticsModel(this)), gpuTime_(new GpuTimeBar),
      details_(new ArticleView) {

    tabs_->setAccessibleName("Timeline tables");
    tabs_->setExpanding(false);
    tabs_->setUsesScrollButtons(false);
    filter_->setPlaceholderText("Filter");
    filter_->setAccessibleName("Filter the table");
    filter_->setMinimumWidth(50);
    extents_->setFixedWidth(112);
    details_->setFont(nameFont(0));
    details_->setAccessibleName("Event details");
    export_->setEnabled(false);
    pages_->addWidget(makeTablePage());
    pages_->addWidget(details_);
    QFrame* bar = headerBar({tabs_, filter_, extents_, toolButton(export_)}, filter_);
    bar->layout()->setContentsMargins(0, 0, 4, 1);
    stack(this, {bar, pages_});

    connect(tabs_, &QTabBar::currentChanged, this, &StatisticsPanel::refresh);
    connect(tabs_, &QTabBar::currentChanged, table_, [this] { table_->horizontalScrollBar()->setValue(0); });
    connect(extents_, &QComboBox::activated, this, [this] {
        const auto chosen = static_cast<Extent>(extents_->currentData().toInt());
        rangeChosen_ = chosen == Extent::Range;
        preferred_ = rangeChosen_ ? preferred_ : chosen;
        refresh();
    });
    connect(filter_, &QLineEdit::textChanged, model_, &StatisticsModel::setFilter);
    connect(details_, &ArticleView::followed, this,
            [&selection](Target, Id event) { selection.selectEvent(event); });
    connect(export_, &QAction::triggered, this, &StatisticsPanel::exportCsv);
    connect(model_, &QAbstractItemModel::modelReset, this, &StatisticsPanel::highlightRow);
    connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& rows) { selectRow(rows.indexes().value(0)); });
    connect(table_, &QTableView::activated, this, [this](const QModelIndex& row) {
        selectRow(row);
        showDetails();
    });
}

QWidget* StatisticsPanel::makeTablePage() {
    table_->setModel(model_);
    connect(table_->horizontalHeader(), &QHeaderView::sectionResized, this,
            [this](int column, int, int width) {
                if (column == StatisticsModel::Name)
                    model_->setNameRoom(table_->font(), width - 10);
            });
    styleTable(*table_);
    table_->freezeFirstColumn();
    auto* page = new QWidget;
    stack(page, {table_})->addWidget(gpuTime_);
    return page;
}

/// Names take what the columns up to Share leave, and the others are a scroll away.
void StatisticsPanel::fitColumns() {
    int left = width() - 14 - table_->columnWidth(StatisticsModel::TensorCores);
    for (int column = StatisticsModel::Count; column <= StatisticsModel::Share; ++column)
        left -= table_->columnWidth(column);
    table_->setColumnWidth(StatisticsModel::Name, std::clamp(left, 170, 380));
}

void StatisticsPanel::resizeEvent(QResizeEvent* event) {
    Panel::resizeEvent(event);
    filter_->setClearButtonEnabled(filter_->width() > 110); // In a narrow field it would hide the text.
    fitColumns();
}

void StatisticsPanel::showDetails() {
    tabs_->setCurrentIndex(tabs_->count() - 1);
}

void StatisticsPanel::rebuild() {
    if (std::exchange(opened_, selection().document()).lock() == selection().document())
        return;
    const QSignalBlocker quiet(tabs_);
    counted_.reset();
    model_->setRows(nullptr, {});
    while (tabs_->count() > 0)
        tabs_->removeTab(0);
    for (int tab = 0; tab < std::ssize(tabTitles); ++tab)
        if (!analysis::sumsOver(document().run(), {}).of(static_cast<Subject>(tab)).empty())
            tabs_->setTabData(tabs_->addTab(tabTitles.at(tab)), tab);
    tabs_->addTab("Event");
    gpuTime_->setVisible(subject() == Subject::Kernels && document().run().gpuMeasured);
    preferred_ = document().run().isImported() ? Extent::Whole : Extent::Steady;
}

void StatisticsPanel::follow() {
    if (std::exchange(range_, selection().range()) != range_)
        rangeChosen_ = range_.has_value();
    offerExtents();
    const bool tabulating = subject().has_value();
    pages_->setCurrentIndex(tabulating ? 0 : 1);
    filter_->setEnabled(tabulating);
    extents_->setEnabled(tabulating);
    export_->setEnabled(tabulating);
    if (tabulating)
        count();
    else
        describeSelection();
}

void StatisticsPanel::offerExtents() {
    const run::Trace& trace = document().trace();
    const auto offer = [&](Extent extent, const std::string& text) {
        extents_->addItem(qs(text), static_cast<int>(extent));
    };
    extents_->clear();
    offer(Extent::Whole, "Whole run");
    const auto steady = std::count_if(trace.calls.begin(), trace.calls.end(), analysis::isSteady);
    if (!trace.steps.empty())
        offer(Extent::Steady, "Steady steps");
    else if (steady > 0 && steady < trace.calls.size())
        offer(Extent::Steady, "Steady calls");
    if (selection().call() != 0)
        offer(Extent::Call, concat("Call ", selection().call()));
    if (range_)
        offer(Extent::Range, formatDuration(range_->end - range_->start) + " range");
    const Extent wanted = rangeChosen_ ? Extent::Range : preferred_;
    extents_->setCurrentIndex(std::max(0, extents_->findData(static_cast<int>(wanted))));
}

analysis::Scope StatisticsPanel::scope() const {
    const auto extent = static_cast<Extent>(extents_->currentData().toInt());
    if (extent == Extent::Range && range_)
        return {{}, range_->start, range_->end};
    if (extent == Extent::Call)
        return {{selection().call()}};
    if (extent == Extent::Steady && !document().trace().steps.empty())
        return document().overview().scope;
    return extent == Extent::Steady ? analysis::steadyCalls(document().trace()) : analysis::Scope();
}

std::optional<Subject> StatisticsPanel::subject() const {
    const QVariant tab = tabs_->tabData(tabs_->currentIndex());
    return tab.isValid() ? std::optional(static_cast<Subject>(tab.toInt())) : std::nullopt;
}

void StatisticsPanel::count() {
    const std::pair wanted(subject().value_or(Subject::Ops), scope());
    if (std::exchange(counted_, wanted) == wanted)
        return highlightRow();
    const DocumentPtr counted = selection().document();
    const bool nests = wanted.first == Subject::Ops || wanted.first == Subject::Nodes;
    table_->setColumnHidden(StatisticsModel::Gpu, !nests || gpuTime_->isHidden());
    const bool ofKernels = wanted.first == Subject::Kernels;
    // Preview's kernels have only counts.
    const bool isTimed = !ofKernels || !counted->run().isVirtual();
    const bool wasTimed = !table_->isColumnHidden(StatisticsModel::Total);
    for (int column = StatisticsModel::Total; column <= StatisticsModel::Max; ++column)
        if (column != StatisticsModel::Self && column != StatisticsModel::Gpu)
            table_->setColumnHidden(column, !isTimed);
    if (table_->isColumnHidden(StatisticsModel::Self) == nests ||
        table_->isColumnHidden(StatisticsModel::TensorCores) == ofKernels || wasTimed != isTimed) {
        table_->setColumnHidden(StatisticsModel::TensorCores, !ofKernels);
        table_->setColumnHidden(StatisticsModel::Self, !nests);
        fitColumns();
    }
    counting_.start(
        isSmall(*counted),
        [counted, wanted] {
            const auto& [subject, scope] = wanted;
            const auto figuresOf = [of = subject](const analysis::Sums& sums) {
                return Figures{sums.of(of), sums.gpu};
            };
            // A drag makes many ranges, and none is asked for twice.
            return scope.from != analysis::Scope().from
                       ? figuresOf(analysis::addUp(counted->run(), scope))
                       : figuresOf(analysis::sumsOver(counted->run(), scope));
        },
        [this, counted](const Figures& figures) {
            if (counted != selection().document())
                return;
            model_->setRows(counted, figures.rows);
            gpuTime_->setSummary(figures.gpu);
            std::int64_t most = 0;
            for (const analysis::Statistics& row : figures.rows)
                most = std::max(most, row.count);
            // A long run's counts need more room than usual.
            if (const int room = table_->fontMetrics().horizontalAdvance(qs(formatCount(most))) + 14;
                room > table_->columnWidth(StatisticsModel::Count)) {
                table_->setColumnWidth(StatisticsModel::Count, room);
                fitColumns();
            }
        });
}

/// The row of the selected event or of one around it; else the first that belongs to the selected node.
void StatisticsPanel::highlightRow() {
    const QScopedValueRollback quiet(highlighting_, true);
    const auto shown = subject();
    if (!shown || model_->rowCount() == 0 || selection().document().get() != &document())
        return;
    const run::Trace& trace = document().trace();
    run::EventId event = selection().eventId();
    while (event != 0 && !analysis::isOf(*shown, trace.events[event]))
        event = trace.events[event].parent;
    if (event == 0 && selection().node() != 0)
        for (const analysis::Sums::Row& row : analysis::sumsOver(document().run(), {}).rows)
            if (selection().isRelated(row.node) && analysis::subjectOf(row.kind) == shown && !row.isNested)
                event = row.first;
    table_->clearSelection();
    for (int row = 0; event != 0 && row < model_->rowCount(); ++row)
        if (*shown == Subject::Nodes ? model_->at(row).node == trace.events[event].node
                                     : model_->at(row).name == trace.events[event].name)
            return table_->selectRow(row);
}

void StatisticsPanel::selectRow(const QModelIndex& row) {
    if (row.isValid() && !highlighting_)
        selection().selectEvent(model_->at(row.row()).longest);
}

void StatisticsPanel::describeSelection() {
    Article page;
    if (const run::EventId event = selection().eventId()) {
        page.paragraph(html::strong(eventLabel(document(), document().trace().events[event])));
        for (const Fact& fact : describeEvent(document(), event))
            page.field(fact.name,
                       fact.event ? html::link(Target::Event, fact.event, fact.value) : Html(fact.value));
    } else {
        page.paragraph(html::muted("Click an event on the timeline to see its details."));
    }
    details_->setArticle(page);
}

void StatisticsPanel::exportCsv() {
    const QString path = QFileDialog::getSaveFileName(
        this, "Export Table", tabs_->tabText(tabs_->currentIndex()).toLower() + ".csv", "CSV (*.csv)");
    try {
        if (!path.isEmpty())
            importers::writeAtomically({path.toStdString(), importers::OutputKind::Table},
                                       [&](std::ostream& out) { model_->writeCsv(out); });
    } catch (const UserError& error) {
        QMessageBox::warning(this, "Export Table", plainTooltip(error.what()));
    }
}

} // namespace fusescope::ui::tracks
