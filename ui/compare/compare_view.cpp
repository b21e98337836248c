#include "ui/compare/compare_view.h"

#include "core/analysis/recipe.h"
#include "core/support/text.h"
#include "ui/compare/headline.h"
#include "ui/compare/variant_chart.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QPushButton>
#include <QScrollArea>
#include <QSplitter>
#include <QTabBar>
#include <QTreeWidget>

#include <QScrollBar>
#include <cmath>

namespace fusescope::ui {
namespace {

constexpr int maxRowsInSight = 10;

QString resultOf(const analysis::VariantSummary& variant, bool isWinner) {
    if (!variant.problem.empty())
        return "failed: " + qs(trim(variant.problem)).section('\n', 0, 0).left(300);
    if (variant.isWrong)
        return qs(analysis::nameOf(variant.verdict)) + ", and its results differ";
    const bool isFinite = std::isfinite(variant.largestError.value_or(0));
    return qs(analysis::nameOf(variant.verdict)) + (isWinner   ? ": the winner"
                                                    : isFinite ? ""
                                                               : ", and its results are not finite");
}

QFrame* rule(int height) {
    QFrame* line = headerBar({}, nullptr);
    line->setFixedHeight(height);
    return line;
}

QScrollArea* scrolling(QWidget* content) {
    auto* area = new QScrollArea;
    area->setWidget(content);
    area->setWidgetResizable(true);
    area->setFocusPolicy(Qt::NoFocus);
    return area;
}

QFrame* codeHeader(const QString& language, CodeView* code) {
    code->setAccessibleName(language + " lines");
    auto* copy = new QPushButton("Copy");
    copy->setObjectName("Copy " + language);
    copy->setAccessibleName(copy->objectName());
    copy->setStyleSheet("padding: 1px 10px");
    QObject::connect(copy, &QPushButton::clicked, code,
                     [code] { QGuiApplication::clipboard()->setText(code->toPlainText() + '\n'); });
    QLabel* title = mutedLabel(language);
    return headerBar({title, copy}, title);
}

} // namespace

QString runTitle(const run::Run& run) {
    const std::string& variant = run.setup.variant;
    return qs(!variant.empty() ? variant : !run.label.empty() ? run.label : run.name).left(60);
}

CompareView::CompareView(Selection& selection)
    : Panel(selection), conclusion_(plainLabel()), subject_(new ElidedLabel(true)),
      open_(primaryButton("Open as a session")), diff_(new QPushButton),
      table_(columnTree("Variants", {"Variant"})), measureTabs_(new QTabBar), meaning_(new ElidedLabel(true)),
      chart_(new VariantChart), recipeTitle_(new ElidedLabel), python_(new CodeView), cpp_(new CodeView),
      problem_(plainLabel()), explanation_(plainLabel()) {
    table_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    table_->header()->setStretchLastSection(true);
    table_->header()->setSectionResizeMode(QHeaderView::Interactive);
    auto* halves = new QSplitter;
    halves->addWidget(arrangeChart());
    halves->addWidget(arrangeRecipe());
    halves->setSizes({5800, 4200});
    halves->setChildrenCollapsible(false);
    explanation_->setObjectName("Explanation");
    explanation_->setWordWrap(true);
    explanation_->setContentsMargins(10, 6, 10, 6);
    stack(this, {arrangeHeading(), table_, explanation_, rule(7), halves});
    setFocusProxy(table_);

    connect(table_, &QTreeWidget::itemSelectionChanged, this, &CompareView::showChosen);
    connect(table_, &QTreeWidget::itemActivated, open_, &QPushButton::click);
    connect(measureTabs_, &QTabBar::currentChanged, this, &CompareView::showMeasure);
    connect(chart_, &VariantChart::clicked, this,
            [this](int variant) { table_->setCurrentItem(table_->topLevelItem(variant)); });
    connect(open_, &QPushButton::clicked, this, [this] { emit openRequested(chosen().front()); });
    connect(diff_, &QPushButton::clicked, this, [this] {
        const std::vector<std::size_t> runs = chosen();
        emit diffRequested(runs.size() == 2 ? runs.front() : 0, runs.back());
    });
}

QWidget* CompareView::arrangeHeading() {
    conclusion_->setObjectName("Conclusion");
    subject_->setObjectName("Compared");
    open_->setObjectName("Open variant");
    diff_->setToolTip("Ctrl+click a second row to diff any two variants");
    QFrame* bar = headline(conclusion_, subject_);
    bar->layout()->addWidget(diff_);
    bar->layout()->addWidget(open_);
    return bar;
}

QWidget* CompareView::arrangeChart() {
    measureTabs_->setAccessibleName("Measure charted");
    measureTabs_->setExpanding(false);
    QFrame* bar = headerBar({measureTabs_}, measureTabs_);
    bar->layout()->setContentsMargins(4, 0, 0, 1);
    meaning_->setProperty("caption", true);
    meaning_->setFixedHeight(28);
    meaning_->setAlignment(Qt::AlignTop);
    auto* half = new QWidget;
    stack(half, {bar, scrolling(chart_)})->addWidget(meaning_);
    return half;
}

QWidget* CompareView::arrangeRecipe() {
    recipeTitle_->setObjectName("Chosen variant");
    QFrame* bar = headerBar({recipeTitle_}, recipeTitle_);
    bar->setMinimumHeight(30);
    lines_ = new QWidget;
    cppHeader_ = codeHeader("C++", cpp_);
    stack(lines_, {codeHeader("Python", python_), python_, rule(1), cppHeader_, cpp_})->setStretch(1, 1);
    problem_->setObjectName("Why it failed");
    problem_->setWordWrap(true);
    problem_->setAlignment(Qt::AlignTop);
    problem_->setMargin(10);
    problem_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    problem_->setBackgroundRole(QPalette::Base);
    auto* half = new QWidget;
    stack(half, {bar, lines_, scrolling(problem_)})->setStretch(1, 1);
    return half;
}

void CompareView::rebuild() {
    if (!analysis::isComparison(document().runs()))
        return;
    const QString charted = measureTabs_->tabText(measureTabs_->currentIndex());
    comparison_ = analysis::compareVariants(document().runs());
    measures_ = measuresOf(comparison_);
    const DocumentPtr baseline = document().withRun(0);
    conclusion_->setText(qs(comparison_.conclusion));
    QStringList facts{qs(baseline->run().name), qs(join(inputsOf(baseline->run()), "; ")),
                      baseline->timesLabel()};
    facts.removeAll("");
    subject_->setText(facts.join("  ·  "));
    {
        const QSignalBlocker quiet(measureTabs_);
        while (measureTabs_->count() > 0)
            measureTabs_->removeTab(0);
        for (const Measure* measure : measures_)
            if (const int tab = measureTabs_->addTab(measure->title); charted == measure->title)
                measureTabs_->setCurrentIndex(tab);
    }
    showMeasure();
    fillTable();
    const std::size_t opened = document().runPosition();
    const std::size_t first = comparison_.winner.value_or(comparison_.variants.size() > 1 ? 1 : 0);
    table_->setCurrentItem(table_->topLevelItem(static_cast<int>(opened != 0 ? opened : first)));
}

void CompareView::fillTable() {
    const QSignalBlocker quiet(table_);
    table_->clear();
    table_->setColumnCount(1);
    for (const analysis::VariantSummary& variant : comparison_.variants)
        new QTreeWidgetItem(table_, {qs(variant.name).left(60)});
    const auto addColumn = [this](const QString& title, const QString& meaning, Qt::Alignment side,
                                  const auto& fill) {
        const int column = table_->columnCount();
        table_->headerItem()->setText(column, title);
        table_->headerItem()->setToolTip(column, meaning);
        table_->headerItem()->setTextAlignment(column, side | Qt::AlignVCenter);
        for (int row = 0; row < table_->topLevelItemCount(); ++row) {
            table_->topLevelItem(row)->setTextAlignment(column, side | Qt::AlignVCenter);
            fill(*table_->topLevelItem(row), column, comparison_.variants[row]);
        }
    };
    for (const Measure* measure : measures_) {
        addColumn(measure->title, measure->meaning, Qt::AlignRight,
                  [measure](QTreeWidgetItem& item, int column, const analysis::VariantSummary& variant) {
                      const auto figure = measure->of(variant);
                      item.setText(column, figure ? measure->format(figure->median) : "–");
                      if (figure && figure->low < figure->high)
                          item.setToolTip(column,
                                          measure->intervalName + QString(": ") + measure->interval(*figure));
                  });
        if (measure == measures_.front() && measure->isTime)
            addColumn(measure->intervalName, "The true median likely lies in it", Qt::AlignRight,
                      [measure](QTreeWidgetItem& item, int column, const analysis::VariantSummary& variant) {
                          const auto figure = measure->of(variant);
                          item.setText(column, figure ? measure->interval(*figure) : "");
                          item.setForeground(column, theme().colors().muted);
                      });
    }
    const auto* winner = comparison_.winner ? &comparison_.variants[*comparison_.winner] : nullptr;
    addColumn("     Result", "Against the unoptimized model", Qt::AlignLeft,
              [winner](QTreeWidgetItem& item, int column, const analysis::VariantSummary& variant) {
                  item.setText(column, "     " + resultOf(variant, &variant == winner));
                  item.setForeground(column, verdictColor(variant));
              });
    for (int column = 0; column + 1 < table_->columnCount(); ++column) {
        table_->resizeColumnToContents(column);
        table_->setColumnWidth(column, table_->columnWidth(column) + 14);
    }
    table_->setFixedHeight(table_->header()->sizeHint().height() + 2 +
                           table_->horizontalScrollBar()->sizeHint().height() +
                           table_->sizeHintForRow(0) * std::min(table_->topLevelItemCount(), maxRowsInSight));
}

void CompareView::showMeasure() {
    const Measure* measure = measures_.empty() ? nullptr : measures_[measureTabs_->currentIndex()];
    chart_->setBars(comparison_.variants, measure);
    meaning_->setText(
        !measure ? "" : measure->meaning + QString(measure->isTime ? ". Whiskers are 95% intervals." : "."));
}

std::vector<std::size_t> CompareView::chosen() const {
    std::vector<std::size_t> runs;
    for (int row = 0; row < table_->topLevelItemCount(); ++row)
        if (table_->topLevelItem(row)->isSelected())
            runs.push_back(row);
    return runs;
}

int CompareView::current() const {
    return std::max(table_->indexOfTopLevelItem(table_->currentItem()), 0);
}

void CompareView::showChosen() {
    const std::vector<std::size_t> runs = chosen();
    const bool loaded = std::ranges::none_of(runs, [this](std::size_t run) {
        return document().runs()[run].program.passes.empty() && document().runs()[run].trace.events.empty();
    });
    open_->setEnabled(loaded && runs.size() == 1);
    diff_->setEnabled(loaded && (runs.size() == 2 || (runs.size() == 1 && runs.front() != 0)));
    diff_->setText(runs.size() == 2 ? "Diff these two" : "Diff with the baseline");
    chart_->setSelected(current());
    showRecipe();
}

void CompareView::showRecipe() {
    const auto position = static_cast<std::size_t>(current());
    const analysis::VariantSummary& variant = comparison_.variants[position];
    const bool failed = !variant.problem.empty();
    recipeTitle_->setText(
        qs(failed ? concat("Why ", variant.name, " failed")
                  : concat("To apply ", variant.name, comparison_.winner == position ? ", the winner" : "")));
    lines_->setVisible(!failed);
    problem_->parentWidget()->parentWidget()->setVisible(failed);
    problem_->setText(qs(trim(variant.problem)).left(20'000));
    const analysis::Recipe recipe = analysis::recipeFor(document().runs()[position]);
    cppHeader_->setVisible(!recipe.cpp.empty());
    cpp_->setVisible(!recipe.cpp.empty());
    std::vector<std::string> sentences;
    if (!variant.explanation.empty())
        sentences.push_back(variant.explanation);
    if (!variant.memoryChange.empty())
        sentences.push_back(variant.memoryChange);
    for (const analysis::Finding& finding :
         variant.isWrong ? analysis::findingsOf(document().runs()[position]) : analysis::Findings())
        if (finding.code.ends_with("-mismatch"))
            sentences.push_back(finding.message);
    if (variant.warmUp && !variant.warmUp->guardFailures.empty())
        sentences.push_back(concat("Guard failures: ", variant.warmUp->inWords().at(1).second, '.'));
    explanation_->setText(qs(join(sentences, " ")));
    explanation_->setVisible(!sentences.empty());
    python_->setCode(qs(trim(recipe.python)), Language::Python);
    cpp_->setCode(qs(trim(recipe.cpp)), Language::Cuda);
}

} // namespace fusescope::ui
