#include "ui/panels/kernel_panel.h"

#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/source.h"
#include "core/support/text.h"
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

QString asIdentifier(QString name) {
    static const QRegularExpression others("[^A-Za-z0-9_]");
    return name.replace(others, "_");
}

/// NNC inlines most values, but names functions and stored results after their op, and inputs after
/// their value.
QRegularExpression tracesOf(const ir::Program& program, const ir::Node& member) {
    const QString op = asIdentifier(qs(ir::unqualified(member.kind)));
    QStringList names{"aten_" + op + "(?:_\\d+)*", op + "f?(?=\\()"};
    for (const ir::ValueId input : member.inputs)
        names << "[tv]" + asIdentifier(qs(program.values[input])) + "(?:_\\d+)*";
    return QRegularExpression("\\b(?:" + names.join('|') + ")\\b");
}

Html launchShape(const ir::Group& group, const ir::KernelBuild* build) {
    std::vector<Html> facts;
    if (!group.grid.empty())
        facts.push_back(html::muted("Grid ") + html::strong(qs(group.grid).left(120)) +
                        html::muted(" × block ") + html::strong(qs(group.block).left(120)));
    if (group.bytesWritten > 0)
        facts.push_back(html::strong(formatBytes(group.bytesRead)) + html::muted(" read, ") +
                        html::strong(formatBytes(group.bytesWritten)) + html::muted(" written"));
    if (build && build->error.empty())
        facts.push_back(html::strong(concat(build->registers)) + html::muted(" registers, ") +
                        (build->spillBytes
                             ? html::strong(formatBytes(build->spillBytes)) + html::muted(" spilled")
                             : html::muted("no spills")) +
                        html::muted(" on " + build->architecture));
    return html::list(facts, html::muted(" · "));
}

QString whyNoGroups(const run::Run& run) {
    if (run.program.plans.empty())
        return "This session holds no graph, so it has no fusion groups.";
    if (run.isCompiled())
        return "Inductor generated no kernel: the plans are library calls only, or another backend ran them.";
    if (run.device == run::Device::Cpu)
        return "The CPU's plan has no fusion groups. Run on the preview device to see the GPU's.";
    const auto& calls = run.trace.calls;
    if (std::none_of(calls.begin(), calls.end(), [](const run::Call& call) { return call.optimized; }))
        return "No fusion groups yet: the executor makes them once it has profiled a call.";
    return "Nothing was fused, so no CUDA source was generated. Select an op and see Details for the reason.";
}

} // namespace

KernelPanel::KernelPanel(Selection& selection)
    : Panel(selection), groups_(narrowCombo("Fusion group")), form_(narrowCombo("Form of the source")),
      candidates_(narrowCombo("Candidate")), launch_(new QLabel), text_(new CodeView),
      origin_(new ElidedLabel(true)), python_(new CodeView),
      copy_(makeAction(this, "Copy kernel source", "copy")),
      save_(makeAction(this, "Save kernel source…", "save")) {
    candidates_->setToolTip("A GPU times each of these block sizes, and keeps the fastest");
    form_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    launch_->setObjectName("Launch shape");
    launch_->setTextFormat(Qt::RichText);
    launch_->setWordWrap(true);
    launch_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    text_->setAccessibleName("Kernel source");
    text_->setLineWrapMode(QPlainTextEdit::NoWrap);
    addActions({copy_, save_});
    python_->setAccessibleName("Python of the kernel");
    python_->setLineWrapMode(QPlainTextEdit::WidgetWidth);
    python_->setCenterOnScroll(false);
    python_->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
    origin_->setProperty("caption", true);
    QVBoxLayout* layout =
        stack(this, {headerBar({groups_, form_, toolButton(copy_), toolButton(save_)}, groups_),
                     headerBar({candidates_}, candidates_), headerBar({launch_}, launch_), text_, origin_,
                     python_});
    layout->setStretch(3, 3);

    connect(python_, &CodeView::rowActivated, this, [this](int row) { selectNextOf(members_.at(row)); });

    connect(groups_, &QComboBox::activated, this,
            [this](int row) { this->selection().selectNode(program().groups[row + 1].node); });
    for (const QComboBox* choice : {form_, candidates_})
        connect(choice, &QComboBox::activated, this, [this] {
            showForm();
            markMember();
        });
    connect(copy_, &QAction::triggered, this, [this] { QGuiApplication::clipboard()->setText(source()); });
    connect(save_, &QAction::triggered, this, [this] { emit saveRequested(source(), fileName()); });
    const auto forget = [this] {
        group_ = 0;
        builds_.clear();
        copy_->setEnabled(false);
        save_->setEnabled(false);
    };
    connect(&selection, &Selection::documentChanged, this, [this, forget] {
        if (!isVisible() || !this->selection().document())
            forget();
    });
    forget();
}

void KernelPanel::rebuild() {
    groups_->clear();
    for (ir::GroupId group = 1; group <= program().groups.size(); ++group)
        groups_->addItem(theme().icon(Role::Group),
                         QString("Group %1 · ").arg(group) +
                             qs(plural(std::ssize(program().groups[group].ops), "op")));
    groups_->parentWidget()->setVisible(groups_->count() > 0);
    showGroup(program().groups.has(group_) ? group_ : std::min(program().groups.size(), 1));
}

void KernelPanel::follow() {
    if (const ir::GroupId group = groupAt(document(), selection().node()); group && group != group_)
        showGroup(group);
    markMember();
}

ir::KernelForm KernelPanel::form() const {
    return group_ ? ir::formsOf(program().groups[group_], build()).at(form_->currentIndex())
                  : ir::KernelForm();
}

const ir::KernelBuild* KernelPanel::build() const {
    return builds_.empty() ? nullptr : builds_.at(candidates_->currentIndex());
}

QString KernelPanel::source() const {
    return qs(form().text);
}

QString KernelPanel::fileName() const {
    return asIdentifier(qs(program().groups[group_].kernel)).left(100) + qs(form().extension);
}

void KernelPanel::showGroup(ir::GroupId group) {
    group_ = group;
    builds_ = group ? ir::buildsOf(program(), group) : std::vector<const ir::KernelBuild*>();
    candidates_->clear();
    for (const ir::KernelBuild* each : builds_)
        candidates_->addItem(qs(concat("Candidate ", candidates_->count() + 1, " of ", builds_.size(), ": ",
                                       each->configuration)));
    candidates_->parentWidget()->setVisible(builds_.size() > 1);
    if (group) {
        const QString chosen = form_->currentText();
        form_->clear();
        for (const ir::KernelForm& each : ir::formsOf(program().groups[group], build()))
            form_->addItem(qs(each.label));
        form_->setCurrentIndex(std::max(form_->findText(chosen), 0));
        groups_->setCurrentIndex(group - 1);
        groups_->setToolTip(plainTooltip(qs(program().groups[group].kernel)));
    }
    showPython();
    showForm();
}

void KernelPanel::showForm() {
    const QString text = source().trimmed();
    copy_->setEnabled(!text.isEmpty());
    save_->setEnabled(!text.isEmpty());
    launch_->setText(group_ ? launchShape(program().groups[group_], build()).markup() : QString());
    launch_->parentWidget()->setVisible(!launch_->text().isEmpty());
    if (!group_)
        return text_->setMessage(whyNoGroups(document().run()));
    const std::string_view name = form().name;
    const bool isGenerated = name == "source" || name == "loops";
    if (text.isEmpty())
        return text_->setMessage(
            "The session holds no " + form_->currentText() + " for this group.\n\n" +
            qs(!isGenerated && build() ? build()->error : program().groups[group_].error));
    const bool isTriton = name == "source" && program().groups[group_].language == ir::Language::Triton;
    text_->setCode(text, isTriton                 ? Language::Python
                         : isGenerated            ? Language::Cuda
                         : name.starts_with("tt") ? Language::Ir
                                                  : Language::Ptx);
    // What comes before the kernel is the same in every one.
    static const QRegularExpression opening(R"(__global__|\.entry|@triton\.jit|extern "C"|\.text\.\w+:)");
    const qsizetype start = isGenerated ? text.lastIndexOf(opening) : text.indexOf(opening);
    kernelRow_ = start < 0 ? 0 : static_cast<int>(text.left(start).count('\n'));
    text_->scrollToTop(kernelRow_);
}

void KernelPanel::showPython() {
    constexpr int mostRows = 10;
    const auto& lineage = document().index<ir::Lineage>();
    std::vector<CodeLine> lines;
    std::map<std::string, std::size_t> rows; // By "model.py:14".
    QStringList files;
    members_.clear();
    const auto fused = lineage.members(group_ ? program().groups[group_].node : 0);
    std::vector<ir::NodeId> byLine(fused.begin(), fused.end());
    std::ranges::stable_sort(byLine, {}, [&](ir::NodeId member) {
        const ir::LocationId frame = ir::userFrame(program(), member);
        return frame ? std::pair(program().locations[frame].source, program().locations[frame].line)
                     : std::pair(0, 0);
    });
    for (const ir::NodeId member : byLine) {
        const ir::LocationId frame = ir::userFrame(program(), member);
        if (!frame || !ir::computes(lineage.latest(member)->kind) || ir::sourceLine(program(), frame).empty())
            continue;
        const auto entry = rows.emplace(ir::locationLabel(program(), frame), lines.size());
        if (entry.second) {
            lines.push_back({.text = qs(ir::sourceLine(program(), frame)),
                             .number = program().locations[frame].line,
                             .tooltip = qs(entry.first->first)});
            files << qs(entry.first->first).section(':', 0, -2);
            members_.emplace_back();
        }
        members_[entry.first->second].push_back(member);
    }
    files.removeDuplicates();
    origin_->setText("Fused from " + files.join(", "));
    origin_->setVisible(!lines.empty());
    python_->setVisible(!lines.empty());
    // Most lines wrap once.
    python_->setMaximumHeight(
        std::min(2 * static_cast<int>(lines.size()), mostRows) * python_->fontMetrics().height() + 14);
    python_->setLines(std::move(lines), Language::Python);
}

void KernelPanel::markMember() {
    const auto& lineage = document().index<ir::Lineage>();
    const ir::NodeId node = selection().node();
    std::set<int> pythonRows;
    for (int row = 0; row < std::ssize(members_); ++row)
        if (std::count(members_[row].begin(), members_[row].end(), node) > 0)
            pythonRows.insert(row);
    python_->setSelectedRows(pythonRows);
    if (!group_ || lineage.groupOf(node) != group_ || program().groups[group_].node == node ||
        form().name == "ptx" || form().name == "sass") {
        text_->setSelectedRows({});
        return;
    }
    const QRegularExpression traces = tracesOf(program(), *lineage.latest(node));
    const QString signature = qs(program().groups[group_].kernel) + '(';
    std::set<int> rows;
    for (int row = kernelRow_; row < std::ssize(text_->lines()); ++row)
        if (const QString& line = text_->lines()[row].text;
            line.contains(traces) && !line.contains(signature))
            rows.insert(row);
    text_->setSelectedRows(rows, traces);
    if (!rows.empty())
        text_->reveal(*rows.begin());
}

} // namespace fusescope::ui
