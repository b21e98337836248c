#pragma once

#include "ui/widgets/syntax.h"

#include <QPlainTextEdit>
#include <QRegularExpression>

#include <set>

namespace fusescope::ui {

struct CodeLine {
    enum class Mark { None, Added, Removed, Fused };

    QString text;
    int number = 0; ///< 0 shows none.
    Mark mark = Mark::None;
    QString note;    ///< In the gutter, on a tint of `heat`.
    double heat = 0; ///< From 0 to 1.
    QString tooltip;
};

/// Read-only source text with a gutter: the one view behind CUDA, PTX, Python and IR.
class CodeView : public QPlainTextEdit {
    Q_OBJECT

public:
    explicit CodeView(QWidget* parent = nullptr);

    void setLines(std::vector<CodeLine> lines, Language language);
    /// Numbered from 1.
    void setCode(const QString& text, Language language);
    /// Shows a sentence in place of any text.
    void setMessage(const QString& message);
    const std::vector<CodeLine>& lines() const { return lines_; }

    /// Tints these rows as belonging to the selection, and in them whatever matches `words`.
    void setSelectedRows(std::set<int> rows, const QRegularExpression& words = QRegularExpression());
    const std::set<int>& selectedRows() const { return selected_; }
    /// Scrolls only if the row is off screen.
    void reveal(int row);
    void scrollToTop(int row);
    int topRow() const;

signals:
    /// By a click, or by Enter.
    void rowActivated(int row);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    template <class Visit>
    void forVisibleRows(Visit visit);
    void colorRow(QTextBlock block);
    bool showsWhole(const QTextBlock& block) const;
    void recolor();
    void placeGutter();
    void paintGutter();

    QWidget* gutter_;
    std::vector<CodeLine> lines_;
    Language language_ = Language::Plain;
    std::set<int> selected_;
    QRegularExpression words_;
    int coloring_ = 0;  ///< A block whose user state differs has stale colours.
    int revealed_ = -1; ///< A row that stays in sight through resizing, until the user scrolls.
    int numberWidth_ = 0;
    int noteWidth_ = 0;
    int markWidth_ = 0;
};

} // namespace fusescope::ui
