#include "ui/graph/item_text.h"

#include "core/ir/kinds.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"

#include <array>

namespace fusescope::ui {
namespace {

using layout::ItemKind;
using Lines = std::vector<std::string>;

constexpr std::size_t mostValues = 8;
constexpr std::size_t longestLine = 110;

/// A constant's value or an attribute's name; otherwise the type.
std::string describeInput(const ir::Graph& graph, const ir::ValueTypes& types, ir::Graph::Definition input) {
    while (ir::isProfile(graph[input.node].kind) && !graph[input.node].inputs.empty() &&
           graph.definitions(input.node)[0].node != ir::Graph::none)
        input = graph.definitions(input.node)[0];
    const ir::Node& producer = graph[input.node];
    const ir::Output& output = producer.outputs[input.output];
    std::string type = ir::shortType(types.of(output));
    if (producer.kind == ir::kind::constant && !producer.attributes.empty())
        return type + " " + producer.attributes[0].value;
    if (producer.kind == ir::kind::getAttr)
        return concat(type, " .", ir::attribute(producer, "name"));
    return type;
}

void describeNode(const Document& document, const ir::Graph& graph, ir::Graph::Index index, Lines& lines) {
    const ir::Program& program = document.program();
    const auto& types = document.index<ir::ValueTypes>();
    const ir::Node& node = graph[index];
    lines.push_back(node.kind);
    const auto inputs = graph.definitions(index);
    for (std::size_t slot = 0; slot < std::min(inputs.size(), mostValues); ++slot)
        if (inputs[slot].node != ir::Graph::none)
            lines.push_back(concat("← %", program.values[node.inputs[slot]], ": ",
                                   describeInput(graph, types, inputs[slot])));
    if (inputs.size() > mostValues)
        lines.push_back(concat("← and ", inputs.size() - mostValues, " more"));
    for (std::size_t slot = 0; slot < std::min(node.outputs.size(), mostValues); ++slot)
        lines.push_back(
            concat("→ %", program.values[node.outputs[slot].value], ": ", types.of(node.outputs[slot])));
    if (const std::string path = ir::modulePath(program, ir::moduleOf(program, node.id)); !path.empty())
        lines.push_back("In " + path);
    if (const ir::LocationId frame = ir::userFrame(program, node.id); frame != 0)
        lines.push_back(concat(ir::locationLabel(program, frame), "  ", ir::sourceLine(program, frame)));
}

void describeMarks(const layout::Marks& marks, layout::ItemId item, Lines& lines) {
    static constexpr std::array changes{"", "Added since the other pass", "Removed by the other pass",
                                        "Differs in the other pass", "Elsewhere in the other pass"};
    if (!marks.changes.own.empty() && marks.changes.own[item] != ir::Change::None)
        lines.emplace_back(changes.at(static_cast<std::size_t>(marks.changes.own[item])));
    if (!marks.changes.inside.empty() && marks.changes.inside[item] > 0)
        lines.push_back(plural(marks.changes.inside[item], "change") +
                        " inside, or in plumbing that is folded into it");
    if (!marks.costs.empty() && marks.costs[item] > 0)
        lines.push_back(concat("Cost: ", marks.formatCost(marks.costs[item]), ", ",
                               formatShare(marks.costs[item] / marks.costs[0]), " of this graph's"));
    if (!marks.idle.empty() && marks.idle[item])
        lines.emplace_back("Did not run");
}

} // namespace

QString describeItem(const GraphPicture& picture, layout::ItemId item) {
    const layout::Outline& outline = picture.scene->outline();
    const ir::Program& program = picture.document->program();
    const layout::Item& shown = outline[item];
    Lines lines;
    if (shown.kind == ItemKind::Module) {
        lines.push_back(ir::modulePath(program, shown.module) + ": " + program.modules[shown.module].type);
    } else if (shown.kind == ItemKind::Input) {
        const ir::Output& output = outline.graph()[shown.node].outputs[shown.slot];
        lines.push_back(concat("%", program.values[output.value], ": ",
                               picture.document->index<ir::ValueTypes>().of(output)));
    } else if (shown.node != ir::Graph::none) {
        describeNode(*picture.document, outline.graph(), shown.node, lines);
    }
    if (outline.canClose(item) && shown.ops > 0)
        lines.push_back(plural(shown.ops, "op") + (shown.groups > 0 && shown.kind != ItemKind::Group
                                                       ? ", " + plural(shown.groups, "fusion group")
                                                       : ""));
    describeMarks(picture.marks, item, lines);
    if (outline.canClose(item))
        lines.emplace_back(picture.scene->isOpen(item) ? "Double-click to close" : "Double-click to open");
    for (std::string& line : lines)
        line = layout::shortened(line, longestLine);
    return qs(join(lines, "\n"));
}

} // namespace fusescope::ui
