#include "ui/window/search.h"

#include "core/analysis/facts/kernel_labels.h"
#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/widgets/naming.h"

#include <QMenu>
#include <QMenuBar>

namespace fusescope::ui {
namespace {

Choice nodeChoice(Selection& selection, const ir::Node& node, const QIcon& icon) {
    const ir::Program& program = selection.document()->program();
    const ir::ModuleId module = ir::moduleOf(program, node.id);
    const ir::LocationId frame = ir::userFrame(program, node.id);
    Choice choice{
        .icon = icon, .title = nodeTitle(*selection.document(), node.id), .keywords = qs(node.kind)};
    if (!node.outputs.empty())
        choice.title += "   %" + qs(program.values[node.outputs.front().value]);
    for (const ir::Output& output : node.outputs)
        choice.keywords += " %" + qs(program.values[output.value]);
    choice.keywords +=
        qs(concat(" ", ir::sourceLine(program, frame), " ", module ? program.modules[module].type : ""));
    choice.detail =
        (qs(ir::modulePath(program, module)) + "   " + qs(ir::locationLabel(program, frame))).trimmed();
    choice.act = [&selection, id = node.id] { selection.selectNode(id); };
    return choice;
}

void addNodes(std::vector<Choice>& choices, Selection& selection, const PassChoice& passes) {
    const Document& document = *selection.document();
    const ir::Program& program = document.program();
    std::vector<bool> listed(program.nodes.size() + 1);
    std::map<Role, QIcon> icons;
    for (const ir::Group& group : program.groups) {
        listed[group.node] = true;
        choices.push_back({theme().icon(Role::Group), nodeTitle(document, group.node), qs(group.kernel),
                           qs(join(group.ops, " ")),
                           [&selection, id = group.node] { selection.selectNode(id); }});
    }
    for (const bool plumbing : {false, true}) {
        for (const ir::PassId pass : {passes.after(), passes.before()}) {
            const ir::Graph graph(program, passes.graphOf(pass));
            for (const ir::Node* node : graph.nodes()) {
                if (listed[node->id] || node->kind == ir::kind::result ||
                    (ir::isPlumbing(node->kind) || ir::isProfile(node->kind)) != plumbing)
                    continue;
                listed[node->id] = true;
                const Role role = nodeRole(document, node->id);
                choices.push_back(
                    nodeChoice(selection, *node, icons.try_emplace(role, theme().icon(role)).first->second));
            }
        }
    }
}

/// One choice for each name, which leads to its longest event.
void addEvents(std::vector<Choice>& choices, Selection& selection) {
    const Document& document = *selection.document();
    std::map<std::pair<run::NameId, run::EventKind>, analysis::Tally> uses;
    for (const analysis::Sums::Row& row : analysis::sumsOver(document.run(), {}).rows)
        if (row.onGpu() || document.program().nodes.empty())
            uses[{row.name, row.kind}] += row;
    const QIcon icon = Theme::icon("run", &Colors::muted);
    for (const auto& [key, use] : uses) {
        const auto [name, kind] = key;
        choices.push_back({icon, qs(document.index<analysis::KernelLabels>().of(kind, name)),
                           qs(concat(nameOf(kind), ", ", plural(use.count, "time"))),
                           qs(document.trace().names[name]),
                           [&selection, longest = use.longest] { selection.selectEvent(longest); }});
    }
}

void addCommands(std::vector<Choice>& choices, const QList<QAction*>& actions, const QString& path) {
    for (QAction* action : actions) {
        if (action->isSeparator() || !action->isEnabled() || !action->isVisible())
            continue;
        if (const QMenu* menu = QMenu::menuInAction(action))
            addCommands(choices, menu->actions(), path + action->iconText() + ": ");
        else
            choices.push_back({.title = path + action->iconText(),
                               .detail = action->shortcut().toString(QKeySequence::NativeText),
                               .act = [action] { action->trigger(); }});
    }
}

} // namespace

std::vector<Choice> thingsToFind(Selection& selection, const PassChoice& passes) {
    std::vector<Choice> choices;
    addNodes(choices, selection, passes);
    addEvents(choices, selection);
    return choices;
}

std::vector<Choice> commandsIn(const QMenuBar& menus) {
    std::vector<Choice> choices;
    addCommands(choices, menus.actions(), {});
    return choices;
}

} // namespace fusescope::ui
