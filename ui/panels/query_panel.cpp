#include "ui/panels/query_panel.h"

#include "core/support/text.h"
#include "core/support/unicode.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QTimer>
#include <QTreeWidget>
#include <QVBoxLayout>

namespace fusescope::ui {
namespace {

using ColumnNames = reports::QueryColumn::Names;

constexpr std::size_t mostQueryRows = 2000;
constexpr int widestQueryColumn = 420;

/// Each is also in docs/query.md.
constexpr std::array<std::pair<const char*, const char*>, 6> exampleQueries{{
    {"Findings", "SELECT run, code, title, stake_ns, node_id, event_id FROM findings"},
    {"The slowest steps",
     "SELECT run, name, duration_ns, idle_ns, unusual, call_id FROM steps ORDER BY duration_ns DESC"},
    {"Ops by GPU time",
     "SELECT run, name, count, gpu_ns, self_ns, event_id FROM ops ORDER BY gpu_ns DESC, self_ns DESC"},
    {"The costliest nodes", "SELECT * FROM node_costs ORDER BY gpu_ns DESC, launches DESC, host_ns DESC"},
    {"The longest kernels", "SELECT run, id, name, duration_ns FROM named_events WHERE kind = 'kernel' ORDER "
                            "BY duration_ns DESC LIMIT 100"},
    {"Tables and their columns", "SELECT m.name, group_concat(c.name, ', ') AS columns FROM sqlite_master m, "
                                 "pragma_table_info(m.name) c GROUP BY m.name"},
}};

} // namespace

/// It is made by the first query, off the window's thread, and serves every run of the session.
struct QueryPanel::Database {
    DocumentPtr document;
    std::once_flag made;
    std::optional<reports::SessionQueries> queries;
};

QueryPanel::QueryPanel(Selection& selection)
    : Panel(selection), sql_(new QLineEdit(exampleQueries.front().second)), run_(new QPushButton("Run")),
      table_(new QTreeWidget), status_(plainLabel()) {
    table_->setAccessibleName("Query results");
    table_->setRootIsDecorated(false);
    table_->setUniformRowHeights(true);
    table_->setTextElideMode(Qt::ElideMiddle);
    table_->setHeaderHidden(true);
    table_->header()->setStretchLastSection(false);
    status_->setObjectName("Query status");
    status_->setWordWrap(true);
    status_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    status_->setContentsMargins(8, 3, 8, 3);
    stack(this, {makeBar(), status_, table_});
    setFocusProxy(sql_);

    QAction* copy = makeAction(table_, "Copy the rows as CSV", {}, QKeySequence::Copy);
    copy->setShortcutContext(Qt::WidgetShortcut);
    table_->addAction(copy);
    table_->setContextMenuPolicy(Qt::ActionsContextMenu);
    connect(copy, &QAction::triggered, this, &QueryPanel::copyRows);
    connect(sql_, &QLineEdit::returnPressed, this, &QueryPanel::ask);
    connect(run_, &QPushButton::clicked, this, [this] { isBusy() ? stop() : ask(); });
    connect(table_, &QTreeWidget::itemSelectionChanged, this, [this] {
        if (!table_->selectedItems().isEmpty())
            selectRow(table_->indexOfTopLevelItem(table_->selectedItems().front()));
    });
}

QWidget* QueryPanel::makeBar() {
    sql_->setAccessibleName("SQL query");
    sql_->setPlaceholderText("SELECT …");
    sql_->setFont(Theme::codeFont());
    auto* examples = new QPushButton("Examples");
    examples->setMenu(new QMenu(examples));
    for (const auto& [title, query] : exampleQueries)
        examples->menu()->addAction(title, this, [this, text = query] {
            sql_->setText(text);
            sql_->setCursorPosition(0);
            ask();
        });
    return headerBar({sql_, run_, examples}, sql_);
}

void QueryPanel::rebuild() {
    if (database_ && &database_->document->session() == &document().session())
        return;
    stop();
    database_ = std::make_shared<Database>();
    database_->document = selection().document();
    show({});
    tell("Enter runs the query. A row with an event_id, a node_id or a call_id selects that.");
}

void QueryPanel::stop() {
    *stop_ = true;
    asking_.cancel();
    run_->setText("Run");
    tell("Stopped.");
}

void QueryPanel::ask() {
    if (!database_)
        return;
    stop();
    stop_ = std::make_shared<std::atomic<bool>>();
    run_->setText("Stop");
    tell("Running…");
    asking_.start(
        false,
        [database = database_, sql = sql_->text().toStdString(), stop = stop_] {
            Answer answer;
            const auto addRow = [&](const std::vector<reports::Cell>& cells) {
                answer.hasMore = answer.rows.size() == mostQueryRows;
                if (!answer.hasMore)
                    answer.rows.push_back(cells);
                return !answer.hasMore;
            };
            try {
                std::call_once(database->made,
                               [&] { database->queries.emplace(database->document->session()); });
                // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it has just been made.
                database->queries->ask(sql, {[&](const auto& columns) { answer.columns = columns; }, addRow},
                                       *stop);
            } catch (const std::exception& error) {
                return Answer{.error = error.what()};
            }
            return answer;
        },
        [this](Answer answer) { show(std::move(answer)); });
}

void QueryPanel::show(Answer answer) {
    const QSignalBlocker quiet(table_);
    answer_ = std::move(answer);
    run_->setText("Run");
    table_->clear();
    QStringList headings;
    for (const reports::QueryColumn& column : answer_.columns)
        headings << qs(column.name);
    table_->setColumnCount(static_cast<int>(headings.size()));
    table_->setHeaderLabels(headings);
    table_->setHeaderHidden(headings.isEmpty());
    for (const std::vector<reports::Cell>& cells : answer_.rows) {
        auto* row = new QTreeWidgetItem(table_);
        for (int column = 0; column < std::ssize(cells); ++column) {
            const QString text = qs(clipped(reports::textOf(cells[column]), 2000));
            const bool isText = std::holds_alternative<std::string>(cells[column]);
            const Qt::Alignment side = (isText ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter;
            row->setText(column, text.simplified());
            row->setTextAlignment(column, side);
            if (!text.isEmpty())
                table_->headerItem()->setTextAlignment(column, side);
            if (const auto* time = std::get_if<std::int64_t>(&cells[column]);
                time != nullptr && *time >= 0 && answer_.columns[column].name.ends_with("_ns"))
                row->setToolTip(column, qs(formatDuration(*time)));
            else if (isText)
                row->setToolTip(column, plainTooltip(text));
        }
    }
    for (int column = 0; column < table_->columnCount(); ++column) {
        table_->resizeColumnToContents(column);
        table_->setColumnWidth(column, std::min(table_->columnWidth(column) + 14, widestQueryColumn));
    }
    const std::string rows = plural(std::ssize(answer_.rows), "row");
    tell(qs(!answer_.error.empty() ? answer_.error
            : answer_.hasMore      ? concat("The first ", rows, ". `fusescope query` prints them all.")
                                   : rows),
         !answer_.error.empty());
}

void QueryPanel::tell(const QString& text, bool isError) {
    status_->setText(text);
    setStyleProperty(status_, "error", isError);
    setStyleProperty(status_, "muted", !isError);
}

void QueryPanel::selectRow(int row) {
    std::map<ColumnNames, Id> named;
    for (std::size_t column = 0; column < answer_.columns.size(); ++column)
        if (const auto* id = std::get_if<std::int64_t>(&answer_.rows.at(row)[column]);
            id != nullptr && *id > 0 && *id <= INT32_MAX)
            named.try_emplace(answer_.columns[column].names, static_cast<Id>(*id));
    const Id event = named[ColumnNames::Event];
    const Id node = named[ColumnNames::Node];
    const Id call = named[ColumnNames::Call];
    const DocumentPtr open = selection().document();
    const auto run = named[ColumnNames::Run] != 0 ? static_cast<std::size_t>(named[ColumnNames::Run] - 1)
                                                  : open->runPosition();
    if ((event == 0 && node == 0 && call == 0) || run >= open->runs().size())
        return;
    if (run != open->runPosition())
        selection().setDocument(open->withRun(run));
    // After the workspace has made its own first choice in another run.
    QTimer::singleShot(0, this, [this, event, node, call] {
        table_->setFocus();
        event != 0  ? selection().selectEvent(event)
        : node != 0 ? selection().selectNode(node)
                    : selection().selectCall(call);
    });
}

void QueryPanel::copyRows() {
    QStringList lines;
    QStringList cells;
    for (const reports::QueryColumn& column : answer_.columns)
        cells << qs(csvCell(column.name));
    lines << std::exchange(cells, {}).join(',');
    for (const std::vector<reports::Cell>& row : answer_.rows) {
        for (const reports::Cell& cell : row)
            cells << qs(std::holds_alternative<std::string>(cell) ? csvCell(reports::textOf(cell))
                                                                  : reports::textOf(cell));
        lines << std::exchange(cells, {}).join(',');
    }
    QGuiApplication::clipboard()->setText(lines.join('\n') + '\n');
}

} // namespace fusescope::ui
