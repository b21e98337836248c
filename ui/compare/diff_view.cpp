#include "ui/compare/diff_view.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"
#include "ui/compare/compare_view.h"
#include "ui/compare/headline.h"
#include "ui/widgets/article_view.h"

#include <QAction>
#include <QComboBox>
#include <QFileInfo>
#include <QHeaderView>
#include <QLineEdit>
#include <QPainter>
#include <QPushButton>
#include <QSplitter>
#include <QTabBar>
#include <QToolButton>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

using analysis::TimeChange;

enum Column { Name, Where, InA, InB, Change, Relative, Bar };
enum Subject { Nodes, Ops, Kernels };
constexpr int maxRows = 500;
constexpr int quickEvents = 100'000;

QColor colorOf(double change) {
    return change > 0   ? theme().colors().removed
           : change < 0 ? theme().colors().added
                        : theme().colors().muted;
}

/// The cell holds its row's change as a share of the largest: to the left when B is faster.
void paintBar(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) {
    const double share = index.data(Qt::UserRole).toDouble();
    const QRect room = option.rect.adjusted(12, 6, -12, -6);
    painter.fillRect(
        QRectF(room.center().x(), room.top(), share * room.width() / 2, room.height()).normalized(),
        blend(theme().colors().base, colorOf(share), 0.6));
    painter.fillRect(room.center().x(), option.rect.top(), 1, option.rect.height(), theme().colors().border);
}

/// Two sessions of one model differ only by their own files' names.
QString titleOf(const Document& document) {
    const QString file = QFileInfo(document.path()).fileName();
    const QString run = runTitle(document.run());
    return file.isEmpty() ? run : document.runs().size() > 1 ? run + " in " + file : file;
}

} // namespace

DiffView::DiffView()
    : a_(narrowCombo("Run A")), b_(narrowCombo("Run B")), headline_(plainLabel()), remarks_(mutedLabel({})),
      structure_(new ArticleView), subjects_(new QTabBar), filter_(new QLineEdit),
      times_(columnTree("Time changes", {"Name", "Place", "A", "B", "Change", "", ""})),
      caption_(new ElidedLabel(true)) {
    headline_->setObjectName("Change");
    remarks_->setObjectName("Remarks");
    remarks_->setWordWrap(true);
    structure_->setAccessibleName("Structure changes");
    auto* halves = new QSplitter;
    halves->addWidget(structure_);
    halves->addWidget(arrangeTimes());
    halves->setSizes({3400, 6600});
    halves->setChildrenCollapsible(false);
    stack(this, {arrangeSides(), headline(headline_, remarks_), halves});
    setFocusProxy(times_);

    for (QComboBox* side : {a_, b_})
        connect(side, &QComboBox::activated, this, &DiffView::compute);
    connect(subjects_, &QTabBar::currentChanged, this, &DiffView::showTimes);
    connect(filter_, &QLineEdit::textChanged, this, &DiffView::showTimes);
    connect(&theme(), &Theme::changed, this, [this] {
        if (!runs_.empty() && !isBusy())
            showDiff();
    });
    connect(structure_, &ArticleView::followed, this, [this](Target, Id link) {
        if (link < std::ssize(links_))
            emit placeChosen(links_[link].run, links_[link].node, 0);
    });
    connect(times_, &QTreeWidget::itemActivated, this, [this](const QTreeWidgetItem* item) {
        const TimeChange& row = timesShown()[item->data(Name, Qt::UserRole).toULongLong()];
        if (const auto place = placeOf(row.a, row.b))
            emit placeChosen(place->run, place->node, place->event);
    });
}

QWidget* DiffView::arrangeSides() {
    auto* swap = new QPushButton("Swap");
    connect(swap, &QPushButton::clicked, this, [this] {
        const int first = a_->currentIndex();
        a_->setCurrentIndex(b_->currentIndex());
        b_->setCurrentIndex(first);
        compute();
    });
    QAction* close = makeAction(this, "Close the diff", "close");
    connect(close, &QAction::triggered, this, &DiffView::closeRequested);
    for (QComboBox* side : {a_, b_})
        side->setMinimumContentsLength(30);
    auto* space = new QWidget;
    QFrame* bar =
        headerBar({plainLabel("A"), a_, plainLabel("  B"), b_, swap, space, toolButton(close)}, space);
    bar->layout()->setContentsMargins(12, 6, 8, 6);
    return bar;
}

QWidget* DiffView::arrangeTimes() {
    subjects_->setExpanding(false);
    subjects_->setUsesScrollButtons(false);
    for (const char* title : {"Nodes", "Ops", "Kernels"})
        subjects_->addTab(title);
    filter_->setPlaceholderText("Filter");
    filter_->setAccessibleName("Filter the changes");
    filter_->setClearButtonEnabled(true);
    QFrame* bar = headerBar({subjects_, filter_}, filter_);
    bar->layout()->setContentsMargins(4, 1, 6, 1);
    decorateColumn(times_, Bar, paintBar);
    times_->setTextElideMode(Qt::ElideMiddle);
    times_->headerItem()->setTextAlignment(Where, Qt::AlignLeft | Qt::AlignVCenter);
    QHeaderView& header = *times_->header();
    header.setSectionResizeMode(QHeaderView::Fixed);
    for (const Column column : {Name, Where})
        header.setSectionResizeMode(column, QHeaderView::Stretch);
    for (const Column column : {InA, InB, Change, Relative})
        header.resizeSection(column, fontMetrics().horizontalAdvance("+88.8 ms") + 20);
    header.resizeSection(Bar, 150);
    caption_->setProperty("caption", true);
    caption_->setFixedHeight(28);
    caption_->setAlignment(Qt::AlignTop);
    auto* half = new QWidget;
    stack(half, {bar, times_})->addWidget(caption_);
    return half;
}

void DiffView::setRuns(std::vector<DocumentPtr> runs, std::size_t open, std::size_t a, std::size_t b) {
    runs_ = std::move(runs);
    open_ = open;
    filter_->clear();
    for (QComboBox* side : {a_, b_}) {
        side->clear();
        for (const DocumentPtr& run : runs_)
            side->addItem(titleOf(*run));
    }
    a_->setCurrentIndex(static_cast<int>(a));
    b_->setCurrentIndex(static_cast<int>(b));
    compute();
}

void DiffView::compute() {
    diffing_.cancel();
    diff_ = {};
    links_.clear();
    headline_->setText("Comparing…");
    remarks_->clear();
    structure_->clear();
    showTimes();
    if (runs_.empty())
        return;
    const DocumentPtr a = runs_[a_->currentIndex()];
    const DocumentPtr b = runs_[b_->currentIndex()];
    diffing_.start(
        std::max(a->trace().events.size(), b->trace().events.size()) < quickEvents,
        [a, b] { return analysis::diffRuns(a->run(), b->run()); },
        [this](analysis::SessionDiff diff) {
            diff_ = std::move(diff);
            showDiff();
        });
}

void DiffView::showDiff() {
    headline_->setText(qs(diff_.headline()));
    remarks_->setText(qs(diff_.remarks()));
    remarks_->setVisible(!remarks_->text().isEmpty());
    const std::array offered{!diff_.nodes.empty(), !diff_.ops.empty(), !diff_.kernels.empty()};
    const int wanted = subjects_->currentIndex();
    for (const int subject : {Kernels, Ops, Nodes}) {
        subjects_->setTabVisible(subject, offered.at(subject) || subject == Ops);
        if (offered.at(subject) && (subject == wanted || !offered.at(wanted)))
            subjects_->setCurrentIndex(subject);
    }
    showStructure();
    showTimes();
}

std::optional<DiffView::Place> DiffView::placeOf(const analysis::Spent& a, const analysis::Spent& b) const {
    for (const auto& [side, spent] : {std::pair(b_, b), std::pair(a_, a)})
        if (const auto run = static_cast<std::size_t>(side->currentIndex());
            run < open_ && (spent.node || spent.event))
            return Place{run, spent.node, spent.event};
    return std::nullopt;
}

Html DiffView::linkTo(ir::NodeId inA, ir::NodeId inB, const Html& text) {
    const std::optional<Place> place = placeOf({.node = inA}, {.node = inB});
    if (!place)
        return text;
    links_.push_back(*place);
    return html::link(Target::Node, static_cast<Id>(links_.size() - 1), text);
}

void DiffView::describeGroups(Article& article, const QString& title,
                              const std::vector<analysis::LoneGroup>& groups, bool inB) {
    if (groups.empty())
        return;
    std::vector<Html> rows;
    for (const analysis::LoneGroup& group : groups) {
        std::vector<Html> ops;
        ops.reserve(group.ops.size());
        for (const std::string& op : group.ops)
            ops.emplace_back(qs(ir::unqualified(op)));
        rows.push_back(html::icon(Role::Group) +
                       linkTo(inB ? 0 : group.node, inB ? group.node : 0, concat("Group ", group.id)) + ": " +
                       html::list(ops, ", ", 6) +
                       html::muted(group.place.empty() ? "" : " · " + group.place));
    }
    article.section(QString("%1: %2").arg(title).arg(groups.size()));
    article.paragraph(html::list(rows, "\n", maxRows));
}

void DiffView::showStructure() {
    links_.clear();
    Article article;
    std::vector<std::vector<Html>> figures;
    for (const analysis::FactChange& figure : diff_.figuresInWords())
        figures.push_back({figure.key, figure.a, figure.b});
    if (!figures.empty()) {
        article.table({"", "A", "B"}, figures);
        article.rule();
    }
    if (!diff_.graphs)
        article.paragraph(
            html::muted("Groups, guards and nodes are left out: they need graphs on both sides."));
    else if (diff_.groupsGained.empty() && diff_.groupsLost.empty())
        article.paragraph(html::icon(Role::Group) + "No group was gained or lost");
    describeGroups(article, "Groups gained in B", diff_.groupsGained, true);
    describeGroups(article, "Groups lost from A", diff_.groupsLost, false);
    for (const bool isGained : {true, false})
        for (const analysis::LoneBreak& broken : isGained ? diff_.breaksGained : diff_.breaksLost)
            article.paragraph(
                html::icon(Role::Break) + (isGained ? "New in B: " : "Gone in B: ") +
                linkTo(isGained ? 0 : broken.node, isGained ? broken.node : 0, "break at " + broken.place) +
                " " + html::muted(broken.cause));
    std::vector<std::vector<Html>> rows;
    for (const analysis::GuardChange& guard : diff_.guardFailures)
        rows.push_back({linkTo(guard.nodeA, guard.nodeB, guard.reason) + " " + html::muted(guard.place),
                        formatCount(guard.a), formatCount(guard.b)});
    if (!rows.empty()) {
        article.section("Guard failures");
        article.table({"", "A", "B"}, rows);
    }
    if (!diff_.cacheMisses.empty())
        article.section("Why B missed the cache");
    for (const analysis::CacheMiss& miss : diff_.cacheMisses)
        article.paragraph(html::strong(qs(miss.name + ": ")) + miss.inWords());
    article.section("Environment");
    if (diff_.environment.empty())
        article.paragraph("The same in both");
    const auto shown = [](const std::string& value) {
        return value.empty() ? html::muted("none") : Html(qs(value).left(200));
    };
    for (const analysis::FactChange& fact : diff_.environment)
        article.field(qs(fact.key).left(40).replace('_', ' '),
                      html::muted("A  ") + shown(fact.a) + html::muted("\nB  ") + shown(fact.b));
    structure_->setArticle(article);
}

const std::vector<TimeChange>& DiffView::timesShown() const {
    return subjects_->currentIndex() == Nodes ? diff_.nodes
           : subjects_->currentIndex() == Ops ? diff_.ops
                                              : diff_.kernels;
}

void DiffView::showTimes() {
    times_->clear();
    times_->setColumnHidden(Where, subjects_->currentIndex() != Nodes);
    const std::vector<TimeChange>& rows = timesShown();
    const QString wanted = filter_->text().trimmed();
    int matches = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const TimeChange& row = rows[index];
        if (!qs(concat(row.label, ' ', row.name, ' ', row.place)).contains(wanted, Qt::CaseInsensitive) ||
            ++matches > maxRows)
            continue;
        auto* item = new QTreeWidgetItem(
            times_, {qs(row.label).left(300), qs(row.place), qs(formatSpent(row.a)), qs(formatSpent(row.b)),
                     qs(analysis::formatChange(row.changeNs())), qs(formatRelativeChange(row))});
        item->setData(Name, Qt::UserRole, QVariant::fromValue<qulonglong>(index));
        item->setData(Bar, Qt::UserRole, row.changeNs() / std::max(std::abs(rows.front().changeNs()), 1.0));
        item->setToolTip(Name, plainTooltip(qs(row.name)));
        item->setToolTip(Where, plainTooltip(qs(row.place)));
        item->setForeground(Where, theme().colors().muted);
        item->setForeground(Change, colorOf(row.changeNs()));
        item->setForeground(Relative, theme().colors().muted);
        for (const Column column : {InA, InB, Change, Relative})
            item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
    const bool ofGpu = diff_.gpuBusy || subjects_->currentIndex() == Kernels;
    caption_->setText(
        rows.empty() ? "Nothing was timed."
                     : qs(concat(ofGpu ? "GPU" : "Host", " time per call, largest change first",
                                 matches > maxRows ? concat(": ", maxRows, " of ", formatCount(matches)) : "",
                                 ". Double-click a row to see it in the open session.")));
}

} // namespace fusescope::ui
