#include "ui/panels/ir_panel.h"

#include "core/ir/diff.h"
#include "ui/panels/naming.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/controls.h"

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

/// As the view shows it, with a difference's signs.
QString textOf(const std::vector<CodeLine>& lines) {
    const auto marked = [](const CodeLine& line) { return line.mark != CodeLine::Mark::None; };
    const bool difference = std::any_of(lines.begin(), lines.end(), marked);
    QString text;
    for (const CodeLine& line : lines) {
        if (difference)
            text += line.mark == CodeLine::Mark::Added ? '+' : (marked(line) ? '-' : ' ');
        text += line.text + '\n';
    }
    return text;
}

} // namespace

IrPanel::IrPanel(Selection& selection, PassChoice& passes, QAction* previousChange, QAction* nextChange)
    : Panel(selection), passes_(passes), mode_(narrowCombo("IR shown")), text_(new CodeView) {
    text_->setAccessibleName("IR text");
    mode_->addItems({"Difference", "Before", "After"});
    QAction* copy = makeAction(this, "Copy IR text", "copy");
    addAction(copy);
    stack(this,
          {headerBar({mode_, toolButton(previousChange), toolButton(nextChange), toolButton(copy)}, mode_),
           text_});
    connect(&passes, &PassChoice::changed, this, &IrPanel::invalidate);
    connect(mode_, &QComboBox::currentIndexChanged, this, &IrPanel::invalidate);
    connect(text_, &CodeView::rowActivated, this,
            [this](int row) { this->selection().selectNode(nodes_.at(row)); });
    connect(copy, &QAction::triggered, this,
            [this] { QGuiApplication::clipboard()->setText(textOf(text_->lines())); });
}

void IrPanel::rebuild() {
    nodes_.clear();
    if (!passes_.after()) {
        text_->setMessage("This session holds no graph.");
        return;
    }
    const ir::PassId before = passes_.before() ? passes_.before() : passes_.after();
    const auto name = [this](ir::PassId pass) { return qs(program().passes[pass].name); };
    mode_->setItemText(Difference, "Difference: " + name(before) + " → " + name(passes_.after()));
    mode_->setItemText(Before, "Before: " + name(before));
    mode_->setItemText(After, "After: " + name(passes_.after()));

    const ir::Graph first(program(),
                          passes_.graphOf(mode_->currentIndex() == After ? passes_.after() : before));
    const ir::Graph second(program(),
                           passes_.graphOf(mode_->currentIndex() == Before ? before : passes_.after()));
    std::vector<CodeLine> lines;
    int number = 0;
    int firstChange = -1;
    for (const ir::DiffLine& each : ir::diffLines(first, second)) {
        if (each.change != ir::Change::None && firstChange < 0)
            firstChange = static_cast<int>(lines.size());
        lines.push_back({.text = qs(each.line.text),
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
