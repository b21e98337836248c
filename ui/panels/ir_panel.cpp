#include "ui/panels/ir_panel.h"

#include "core/ir/tensor_type.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QAction>
#include <QClipboard>
#include <QComboBox>
#include <QGuiApplication>
#include <QToolButton>

namespace fusescope::ui {
namespace {

enum Mode { Difference, Before, After };

CodeLine::Mark markOf(ir::Change change) {
    if (change == ir::Change::None)
        return CodeLine::Mark::None;
    return change == ir::Change::Added ? CodeLine::Mark::Added : CodeLine::Mark::Removed;
}

/// As PyTorch prints it, with a difference's signs.
QString textOf(const std::vector<ir::DiffLine>& lines) {
    const auto marked = [](const ir::DiffLine& line) { return line.change != ir::Change::None; };
    const bool difference = std::any_of(lines.begin(), lines.end(), marked);
    QString text;
    for (const ir::DiffLine& line : lines) {
        if (difference)
            text += line.change == ir::Change::Added ? '+' : (marked(line) ? '-' : ' ');
        text += qs(line.line.text) + '\n';
    }
    return text;
}

/// Full types push the ops off the screen. `known` spares parsing the same type again.
QString withShortTypes(const QString& line, QHash<QString, QString>& known) {
    static const QRegularExpression types(
        R"((?<=: |=|\[|, )(?:[A-Z]\w*\((?:[^()]++|\(-\d+\))*+\)|__torch__[\w.]+))");
    QString shorter;
    qsizetype done = 0;
    for (const QRegularExpressionMatch& match : types.globalMatch(line)) {
        QString& replacement = known[match.captured()];
        if (replacement.isEmpty())
            replacement = qs(ir::shortType(match.captured().toStdString()));
        shorter += line.mid(done, match.capturedStart() - done) + replacement;
        done = match.capturedEnd();
    }
    return shorter + line.mid(done);
}

} // namespace

IrPanel::IrPanel(Selection& selection, PassChoice& passes, QAction* previousChange, QAction* nextChange)
    : Panel(selection), passes_(passes), mode_(narrowCombo("IR shown")), text_(new CodeView),
      fullTypes_(makeAction(this, "Full types", "types")) {
    text_->setAccessibleName("IR text");
    mode_->addItems({"Difference", "Before", "After"});
    QAction* copy = makeAction(this, "Copy IR text", "copy");
    QAction* wrap = makeAction(this, "Wrap lines", "wrap");
    wrap->setCheckable(true);
    fullTypes_->setCheckable(true);
    fullTypes_->setToolTip("Full types, with strides and devices, as PyTorch prints them");
    mode_->setMinimumContentsLength(8);
    stack(this, {headerBar({mode_, toolButton(previousChange), toolButton(nextChange), toolButton(fullTypes_),
                            toolButton(wrap), toolButton(copy)},
                           mode_),
                 text_});
    connect(fullTypes_, &QAction::toggled, this, &IrPanel::invalidate);
    connect(wrap, &QAction::toggled, this, [this](bool wrapped) {
        text_->setLineWrapMode(wrapped ? QPlainTextEdit::WidgetWidth : QPlainTextEdit::NoWrap);
    });
    connect(&passes, &PassChoice::changed, this, &IrPanel::invalidate);
    connect(mode_, &QComboBox::currentIndexChanged, this, &IrPanel::invalidate);
    connect(text_, &CodeView::rowActivated, this,
            [this](int row) { this->selection().selectNode(nodes_.at(row)); });
    connect(copy, &QAction::triggered, this,
            [this] { QGuiApplication::clipboard()->setText(textOf(printed())); });
}

std::vector<ir::DiffLine> IrPanel::printed() const {
    const ir::GraphId after = passes_.graphOf(passes_.after());
    const ir::GraphId before = passes_.before() ? passes_.graphOf(passes_.before()) : after;
    return ir::diffLines(ir::Graph(program(), mode_->currentIndex() == After ? after : before),
                         ir::Graph(program(), mode_->currentIndex() == Before ? before : after));
}

void IrPanel::rebuild() {
    nodes_.clear();
    if (!passes_.after()) {
        text_->setMessage("There is no graph to show.");
        return;
    }
    QHash<QString, QString> shortTypes;
    std::vector<CodeLine> lines;
    int number = 0;
    int firstChange = -1;
    for (const ir::DiffLine& each : printed()) {
        if (each.change != ir::Change::None && firstChange < 0)
            firstChange = static_cast<int>(lines.size());
        lines.push_back({.text = fullTypes_->isChecked() ? qs(each.line.text)
                                                         : withShortTypes(qs(each.line.text), shortTypes),
                         .number = each.change == ir::Change::Removed ? 0 : ++number,
                         .mark = markOf(each.change)});
        nodes_.push_back(each.line.node);
    }
    text_->setLines(std::move(lines), Language::Ir);
    text_->reveal(firstChange);
}

void IrPanel::follow() {
    std::set<int> own;
    std::set<int> related;
    for (int row = 0; row < std::ssize(nodes_); ++row) {
        if (nodes_[row] && nodes_[row] == selection().node())
            own.insert(row);
        else if (selection().isRelated(nodes_[row]))
            related.insert(row);
    }
    const std::set<int>& rows = own.empty() ? related : own;
    text_->setSelectedRows(rows);
    if (!rows.empty() && !(text_->hasFocus() && rows.contains(text_->textCursor().blockNumber())))
        text_->reveal(*rows.begin());
}

} // namespace fusescope::ui
