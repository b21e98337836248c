#include "ui/panels/python_panel.h"

#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "ui/model/costs.h"
#include "ui/panels/source_files.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QComboBox>
#include <QHeaderView>
#include <QScopedValueRollback>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

QString originOf(ir::SourceKind kind) {
    if (kind == ir::SourceKind::Disk)
        return "as on disk at capture";
    return kind == ir::SourceKind::Serialized ? "TorchScript's own code" : "";
}

/// The user's own line, or where its file is missing, the innermost frame that has any text.
ir::LocationId frameToShow(const ir::Program& program, ir::NodeId node) {
    const ir::LocationId own = ir::userFrame(program, node);
    if (ir::sourceLine(program, own).empty())
        for (const ir::LocationId frame : ir::stackOf(program, node))
            if (!ir::sourceLine(program, frame).empty())
                return frame;
    return own;
}

} // namespace

PythonPanel::PythonPanel(Selection& selection, const PassChoice& passes)
    : Panel(selection), passes_(passes), files_(narrowCombo("Python file")), origin_(mutedLabel({})),
      text_(new CodeView), frames_(columnTree("Python stack", {"Stack, innermost first", ""})) {
    text_->setAccessibleName("Python source");
    text_->setLineWrapMode(QPlainTextEdit::WidgetWidth);
    QVBoxLayout* layout = stack(this, {headerBar({files_, origin_}, files_), text_, frames_});
    layout->setStretch(1, 1);
    layout->setStretch(2, 0);
    connect(files_, &QComboBox::activated, this, &PythonPanel::showFile);
    connect(text_, &CodeView::rowActivated, this, &PythonPanel::selectNodeOn);
    connect(frames_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (item)
            showFrame(item->data(0, Qt::UserRole).toInt());
    });
}

void PythonPanel::rebuild() {
    files_->clear();
    for (const SourceFiles::File& file : document().index<SourceFiles>().files()) {
        files_->addItem(file.name);
        files_->setItemData(files_->count() - 1, plainTooltip(file.path), Qt::ToolTipRole);
    }
    file_ = -1;
    node_ = -1;
    origin_->clear();
    text_->setMessage("This session holds no Python source.");
    if (files_->count() > 0)
        showFile(0);
}

void PythonPanel::follow() {
    constexpr int mostRows = 4;
    if (std::exchange(node_, selection().node()) == selection().node())
        return;
    const QSignalBlocker quiet(frames_);
    frames_->clear();
    const ir::LocationId own = node_ ? frameToShow(program(), node_) : 0;
    for (const ir::LocationId frame : node_ ? ir::stackOf(program(), node_) : std::vector<ir::LocationId>()) {
        const QString function = qs(program().locations[frame].function);
        auto* item = new QTreeWidgetItem(
            frames_, {function.isEmpty() ? qs(ir::sourceLine(program(), frame)) : function,
                      qs(ir::locationLabel(program(), frame))});
        item->setData(0, Qt::UserRole, frame);
        item->setToolTip(0, plainTooltip(qs(ir::sourceLine(program(), frame))));
        item->setForeground(1, theme().colors().muted);
        if (frame == own)
            frames_->setCurrentItem(item);
    }
    frames_->setVisible(frames_->topLevelItemCount() > 1);
    frames_->setFixedHeight(frames_->header()->sizeHint().height() + 2 +
                            std::min(frames_->topLevelItemCount(), mostRows) *
                                std::max(frames_->sizeHintForRow(0), 0));
    if (!choosing_)
        showFrame(own);
    markSelection();
}

void PythonPanel::showFrame(ir::LocationId location) {
    const SourceFiles::Place place = document().index<SourceFiles>().placeOf(location);
    if (place.file < 0)
        return;
    showFile(place.file);
    text_->reveal(place.row);
}

void PythonPanel::showFile(int file) {
    if (std::exchange(file_, file) == file)
        return;
    const SourceFiles::File& shown = document().index<SourceFiles>().files().at(file);
    files_->setCurrentIndex(file);
    files_->setToolTip(plainTooltip(shown.path));
    const bool timed = std::any_of(shown.lines.begin(), shown.lines.end(),
                                   [](const CodeLine& line) { return !line.note.isEmpty(); });
    QStringList notes{originOf(shown.kind),
                      timed ? document().index<SteadyCosts>().name() + " per call" : ""};
    notes.removeAll("");
    origin_->setText(notes.join(" · "));
    if (shown.lines.empty())
        text_->setMessage("The model keeps only the name of this file, and it was not on the machine that "
                          "made the capture:\n\n" +
                          shown.path);
    else
        text_->setLines(shown.lines, Language::Python);
    markSelection();
}

void PythonPanel::markSelection() {
    const auto& lineage = document().index<ir::Lineage>();
    std::vector<ir::NodeId> nodes;
    for (const ir::NodeId member : lineage.members(selection().node()))
        if (!ir::isPlumbing(lineage.latest(member)->kind))
            nodes.push_back(member);
    if (nodes.empty() && selection().node())
        nodes.push_back(selection().node());
    std::set<int> rows;
    for (const ir::NodeId node : nodes)
        for (const ir::LocationId frame : ir::stackOf(program(), node))
            if (const auto place = document().index<SourceFiles>().placeOf(frame);
                place.file == file_ && place.row >= 0)
                rows.insert(place.row);
    text_->setSelectedRows(rows);
}

void PythonPanel::selectNodeOn(int row) {
    const auto& files = document().index<SourceFiles>();
    const auto isOnRow = [&](const ir::Node* node) {
        const ir::Role role = ir::roleOf(node->kind);
        const std::vector<ir::LocationId> frames = ir::stackOf(program(), node->id);
        return (role == ir::Role::Op || role == ir::Role::Control) && !guardAt(document(), node->id) &&
               std::any_of(frames.begin(), frames.end(), [&](ir::LocationId frame) {
                   return files.placeOf(frame) == SourceFiles::Place{file_, row};
               });
    };
    // The line may be in a plan that is not shown, such as the one after a graph break.
    std::vector passes{passes_.after(), passes_.before()};
    for (ir::PlanId plan = 1; plan <= program().plans.size(); ++plan)
        passes.push_back(ir::lastPass(program(), plan));
    for (const ir::PassId pass : passes) {
        const ir::Graph graph(program(), passes_.graphOf(pass));
        std::vector<ir::NodeId> nodes;
        for (const ir::Node* node : graph.nodes())
            if (isOnRow(node))
                nodes.push_back(node->id);
        if (nodes.empty())
            continue;
        const QScopedValueRollback here(choosing_, true);
        selectNextOf(nodes);
        return;
    }
}

} // namespace fusescope::ui
