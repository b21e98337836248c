#include "ui/widgets/code_view.h"

#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QPainter>
#include <QScrollBar>
#include <QTextBlock>
#include <QToolTip>

namespace fusescope::ui {
namespace {

using Mark = CodeLine::Mark;
constexpr int padding = 6;

QColor tintOf(Mark mark) {
    const Colors& colors = theme().colors();
    if (mark != Mark::Added && mark != Mark::Removed)
        return colors.base;
    return blend(colors.base, mark == Mark::Added ? colors.added : colors.removed, 0.13);
}

void paintMark(QPainter& painter, const QRect& box, Mark mark) {
    if (mark == Mark::Fused) {
        theme().icon(Role::Group).paint(&painter, box.adjusted(2, 2, -2, -2));
    } else if (mark != Mark::None) {
        painter.setPen(mark == Mark::Added ? theme().colors().added : theme().colors().removed);
        painter.drawText(box, Qt::AlignCenter, mark == Mark::Added ? "+" : "−");
    }
}

/// QTextDocument starts a block at each of these, which would put rows and blocks out of step.
QString onOneLine(QString text) {
    for (QChar& each : text)
        if (each == '\r' || each == '\n' || each == QChar::ParagraphSeparator || each == QChar(0xfdd0) ||
            each == QChar(0xfdd1))
            each = ' ';
    return text;
}

} // namespace

CodeView::CodeView(QWidget* parent) : QPlainTextEdit(parent), gutter_(new QWidget(this)) {
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    setFont(Theme::codeFont());
    setTabStopDistance(4 * fontMetrics().horizontalAdvance(' '));
    setLineWrapMode(NoWrap);
    setWordWrapMode(QTextOption::WordWrap);
    setCenterOnScroll(true);
    gutter_->installEventFilter(this);
    connect(verticalScrollBar(), &QScrollBar::actionTriggered, this, [this] { revealed_ = -1; });
    connect(this, &QPlainTextEdit::updateRequest, gutter_, qOverload<>(&QWidget::update));
    connect(&theme(), &Theme::changed, this, &CodeView::recolor);
}

void CodeView::setLines(std::vector<CodeLine> lines, Language language) {
    lines_ = std::move(lines);
    language_ = language;
    selected_.clear();
    revealed_ = -1;
    QStringList texts;
    int highest = 0;
    noteWidth_ = markWidth_ = 0;
    for (const CodeLine& line : lines_) {
        texts << onOneLine(line.text);
        highest = std::max(highest, line.number);
        if (!line.note.isEmpty())
            noteWidth_ = std::max(noteWidth_, fontMetrics().horizontalAdvance(line.note) + 2 * padding);
        if (line.mark != Mark::None)
            markWidth_ = fontMetrics().height();
    }
    numberWidth_ = highest ? fontMetrics().horizontalAdvance(QString::number(highest)) + 2 * padding : 0;
    placeGutter();
    setPlaceholderText({});
    setPlainText(texts.join('\n'));
    recolor();
}

void CodeView::setCode(const QString& text, Language language) {
    std::vector<CodeLine> numbered;
    for (const QString& line : text.split('\n'))
        numbered.push_back({.text = line, .number = static_cast<int>(numbered.size()) + 1});
    setLines(std::move(numbered), language);
}

void CodeView::setMessage(const QString& message) {
    setLines({}, Language::Plain);
    setAccessibleDescription(message);
}

void CodeView::setSelectedRows(std::set<int> rows, const QRegularExpression& words) {
    selected_ = std::move(rows);
    words_ = words;
    recolor();
}

void CodeView::reveal(int row) {
    constexpr int context = 3;
    const QTextBlock block = document()->findBlockByNumber(row);
    if (!block.isValid())
        return;
    for (int above = std::min(row, context); above >= 0 && !showsWhole(block); --above)
        scrollToTop(row - above);
    revealed_ = row;
}

bool CodeView::showsWhole(const QTextBlock& block) const {
    const int row = block.blockNumber();
    if (row < topRow() || row - topRow() > viewport()->height() / fontMetrics().height())
        return false;
    const QRectF box = blockBoundingGeometry(block).translated(contentOffset());
    return box.top() >= 0 && box.bottom() <= viewport()->height();
}

void CodeView::scrollToTop(int row) {
    const QTextBlock block = document()->findBlockByNumber(row);
    setTextCursor(QTextCursor(block));
    verticalScrollBar()->setValue(block.firstLineNumber());
}

int CodeView::topRow() const {
    return firstVisibleBlock().blockNumber();
}

template <class Visit>
void CodeView::forVisibleRows(Visit visit) {
    QTextBlock block = firstVisibleBlock();
    double top = blockBoundingGeometry(block).translated(contentOffset()).top();
    for (; block.isValid() && block.blockNumber() < std::ssize(lines_) && top < viewport()->height();
         block = block.next()) {
        colorRow(block);
        const double height = blockBoundingRect(block).height();
        visit(block.blockNumber(), QRectF(0, top, viewport()->width(), height).toRect());
        top += height;
    }
}

void CodeView::colorRow(QTextBlock block) {
    if (block.userState() == coloring_)
        return;
    block.setUserState(coloring_);
    QList<QTextLayout::FormatRange> ranges = highlight(block.text(), language_);
    if (!words_.pattern().isEmpty() && selected_.contains(block.blockNumber())) {
        QTextCharFormat format;
        format.setBackground(theme().heat(0.4));
        format.setForeground(theme().colors().text);
        for (auto matches = words_.globalMatch(block.text()); matches.hasNext();) {
            const auto match = matches.next();
            ranges.append(
                {static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()), format});
        }
    }
    block.layout()->setFormats(ranges);
}

void CodeView::recolor() {
    ++coloring_;
    QPalette colors = palette();
    colors.setColor(QPalette::Highlight, blend(theme().colors().base, theme().colors().accent, 0.4));
    colors.setColor(QPalette::HighlightedText, theme().colors().text);
    colors.setColor(QPalette::Base, theme().colors().base);
    colors.setColor(QPalette::Text, theme().colors().text);
    setPalette(colors);
    viewport()->update();
    gutter_->update();
}

void CodeView::paintEvent(QPaintEvent* event) {
    QPainter painter(viewport());
    if (lines_.empty()) {
        painter.setFont(Theme::font());
        painter.setPen(theme().colors().muted);
        painter.drawText(viewport()->rect().adjusted(24, 12, -24, -12), Qt::AlignCenter | Qt::TextWordWrap,
                         accessibleDescription());
        return;
    }
    forVisibleRows([&](int row, const QRect& box) {
        painter.fillRect(box, selected_.contains(row) ? theme().colors().related : tintOf(lines_[row].mark));
    });
    painter.end();
    QPlainTextEdit::paintEvent(event);
}

void CodeView::paintGutter() {
    QPainter painter(gutter_);
    const Colors& colors = theme().colors();
    painter.fillRect(gutter_->rect(), colors.base);
    painter.setFont(font());
    forVisibleRows([&](int row, const QRect& box) {
        const CodeLine& line = lines_[row];
        const int height = std::min(box.height(), fontMetrics().height() + 1);
        const auto write = [&](int right, const QString& text, const QColor& color) {
            painter.setPen(color);
            painter.drawText(QRect(0, box.top(), right - padding, height), Qt::AlignRight | Qt::AlignVCenter,
                             text);
        };
        const bool selected = selected_.contains(row);
        painter.fillRect(box, selected ? colors.related : tintOf(line.mark));
        if (!line.note.isEmpty())
            painter.fillRect(0, box.top(), noteWidth_, box.height(), theme().heat(line.heat));
        if (selected)
            painter.fillRect(0, box.top(), 2, box.height(), colors.accent);
        write(noteWidth_, line.note, colors.text);
        if (line.number)
            write(noteWidth_ + numberWidth_, QString::number(line.number),
                  selected ? colors.accent : colors.edge);
        paintMark(painter, QRect(noteWidth_ + numberWidth_, box.top(), markWidth_, height), line.mark);
    });
}

void CodeView::placeGutter() {
    const int width = noteWidth_ + numberWidth_ + markWidth_;
    setViewportMargins(width, 0, 0, 0);
    gutter_->setGeometry(contentsRect().left(), contentsRect().top(), width, contentsRect().height());
}

void CodeView::resizeEvent(QResizeEvent* event) {
    // The scroll bar counts wrapped lines, so at another width its value means another row.
    const QTextBlock top = firstVisibleBlock();
    QPlainTextEdit::resizeEvent(event);
    placeGutter();
    if (firstVisibleBlock() != top)
        verticalScrollBar()->setValue(top.firstLineNumber());
    reveal(revealed_);
}

void CodeView::mouseReleaseEvent(QMouseEvent* event) {
    QPlainTextEdit::mouseReleaseEvent(event);
    if (event->button() == Qt::LeftButton && !textCursor().hasSelection() && !lines_.empty())
        emit rowActivated(textCursor().blockNumber());
}

void CodeView::keyPressEvent(QKeyEvent* event) {
    if ((event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) && !lines_.empty())
        emit rowActivated(textCursor().blockNumber());
    else
        QPlainTextEdit::keyPressEvent(event);
}

bool CodeView::eventFilter(QObject* watched, QEvent* event) {
    if (watched == gutter_ && event->type() == QEvent::Paint) {
        paintGutter();
        return true;
    }
    if (watched == gutter_ && event->type() == QEvent::ToolTip && !lines_.empty()) {
        const auto* help = static_cast<QHelpEvent*>(event);
        const int row = cursorForPosition({0, help->y()}).blockNumber();
        QToolTip::showText(help->globalPos(), plainTooltip(lines_.at(row).tooltip), gutter_);
        return true;
    }
    return QPlainTextEdit::eventFilter(watched, event);
}

} // namespace fusescope::ui
