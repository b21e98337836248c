#pragma once

#include "ui/compare/measures.h"
#include "ui/widgets/panel.h"

class QLabel;
class QPushButton;
class QTabBar;
class QTreeWidget;

namespace fusescope::ui {

class CodeView;
class VariantChart;

/// The variants of a comparison as a table and a chart, with the lines that apply the chosen one.
class CompareView : public Panel {
    Q_OBJECT

public:
    explicit CompareView(Selection& selection);

signals:
    /// These are positions among the session's runs.
    void openRequested(std::size_t run);
    void diffRequested(std::size_t a, std::size_t b);

private:
    QWidget* arrangeHeading();
    QWidget* arrangeChart();
    QWidget* arrangeRecipe();
    void rebuild() override;
    void fillTable();
    void showMeasure();
    void showChosen();
    void showRecipe();
    /// In the table's order.
    std::vector<std::size_t> chosen() const;
    int current() const;

    analysis::Comparison comparison_;
    std::vector<const Measure*> measures_;
    QLabel* conclusion_;
    QLabel* subject_;
    QPushButton* open_;
    QPushButton* diff_;
    QTreeWidget* table_;
    QTabBar* measureTabs_;
    QLabel* meaning_;
    VariantChart* chart_;
    QLabel* recipeTitle_;
    QWidget* lines_ = nullptr;
    CodeView* python_;
    CodeView* cpp_;
    QLabel* problem_;
    QLabel* explanation_;
    QWidget* cppHeader_ = nullptr;
};

/// What a run is called among its session's: its variant, or else its file.
QString runTitle(const run::Run& run);

} // namespace fusescope::ui
