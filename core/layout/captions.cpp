#include "core/layout/captions.h"

#include "core/ir/compile/graph_breaks.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "core/support/unicode.h"

#include <algorithm>

namespace fusescope::layout {
namespace {

constexpr std::size_t longestTitle = 34;
constexpr std::size_t longestDetail = 26;
constexpr std::size_t longestSummary = 32;

/// A module's path from the module whose box it is in.
std::string pathFromParent(const Outline& outline, ItemId item) {
    ItemId above = outline[item].parent;
    while (above > 0 && (outline[above].module == 0 || outline[above].kind == ItemKind::Guarded))
        above = outline[above].parent;
    const ir::Program& program = outline.graph().program();
    if (outline[item].module == outline[above].module)
        return {};
    const std::string path = ir::modulePath(program, outline[item].module);
    const std::string prefix = ir::modulePath(program, outline[above].module) + ".";
    return path.starts_with(prefix) ? path.substr(prefix.size()) : path;
}

/// A bare number after an op's name would read as its operand.
std::string moduleNote(const std::string& path) {
    return !path.empty() && path.find_first_not_of("0123456789.") == std::string::npos ? "[" + path + "]"
                                                                                       : path;
}

std::string valueName(const ir::Program& program, ir::ValueId value) {
    const std::string name = program.values.has(value) ? program.values[value] : "";
    return name.find_first_not_of("0123456789") == std::string::npos ? "%" + name : name;
}

/// The "0.5" of `x * 0.5`.
std::string scalarOperand(const ir::Graph& graph, NodeIndex index) {
    const auto inputs = graph.definitions(index);
    const std::string_view name = ir::unqualified(graph[index].kind).substr(0, 3);
    if (inputs.size() < 2 || inputs[1].node == ir::Graph::none ||
        (name != "mul" && name != "add" && name != "sub" && name != "div" && name != "pow"))
        return {};
    std::string_view value = ir::attribute(graph[inputs[1].node], "value");
    if (value.starts_with('{') && value.ends_with('}'))
        value = value.substr(1, value.size() - 2);
    // PyTorch prints seventeen digits, as in 0.044714999999999998.
    std::istringstream digits{std::string(value)};
    double number = 0;
    return digits >> number ? concat(number) : "";
}

Caption opCaption(const Outline& outline, ItemId item) {
    const ir::Graph& graph = outline.graph();
    const NodeIndex index = outline[item].node;
    const ir::Node& node = graph[index];
    const ir::Program& program = graph.program();
    const bool builtIn = ir::isBuiltIn(node.kind);
    Caption caption{std::string(builtIn ? ir::unqualified(node.kind) : node.kind)};
    if (ir::isCall(node.kind) && !node.inputs.empty() &&
        graph.definitions(index)[0].node != ir::Graph::none) {
        const std::string_view callee = ir::attribute(graph[graph.definitions(index)[0].node], "name");
        const std::string_view method = ir::attribute(node, "name");
        return {concat(callee, callee.empty() || method.empty() ? "" : ".", method, "()"), caption.title};
    }
    if (!ir::libraryCalledBy(node).empty())
        return {caption.title, moduleNote(pathFromParent(outline, item)), "library call"};
    // An FX node has its constant arguments as attributes, of which only an operand says much without its
    // name.
    if (ir::isFromDynamo(program) && node.kind != ir::kind::getAttr)
        caption.detail = concat(ir::attribute(node, "other"), ir::attribute(node, "exponent"),
                                node.kind.starts_with("operator") ? ir::attribute(node, "arg1") : "");
    else if (!node.attributes.empty())
        caption.detail = ir::attribute(node, node.attributes[0].name);
    if (caption.detail.empty())
        caption.detail = scalarOperand(graph, index);
    if (caption.detail.empty())
        caption.detail = moduleNote(pathFromParent(outline, item));
    return caption;
}

/// "mul ×6, add ×2, tanh", in order of first use.
template <class Kinds>
std::string listOf(const Kinds& kinds, bool isWhole = true) {
    std::vector<std::pair<std::string_view, int>> counts;
    for (const std::string_view kind : kinds) {
        const std::string_view name = ir::unqualified(kind);
        auto known = std::find_if(counts.begin(), counts.end(),
                                  [name](const auto& each) { return each.first == name; });
        ++(known == counts.end() ? counts.emplace_back(name, 0) : *known).second;
    }
    std::string list;
    for (const auto& [name, count] : counts) {
        list.append(list.empty() ? "" : ", ").append(name);
        if (count > 1 && isWhole)
            list += " ×" + std::to_string(count);
    }
    return list;
}

/// Of a large container, only the kinds that it starts with.
std::string opList(const Outline& outline, ItemId container) {
    constexpr ItemId mostCounted = 200;
    const ItemId end = std::min(outline[container].end, container + mostCounted);
    std::vector<std::string_view> kinds;
    for (ItemId item = container + 1; item < end;
         item = (outline[item].ops > 0) ? item + 1 : outline[item].end)
        if (outline[item].kind == ItemKind::Op && outline[item].ops > 0)
            kinds.push_back(outline.graph()[outline[item].node].kind);
    return listOf(kinds, end == outline[container].end);
}

/// A few ops are named; more are counted.
std::string contents(const Outline& outline, ItemId item) {
    const int ops = outline[item].ops;
    return ops <= 2 ? opList(outline, item) : plural(ops, "op");
}

/// "if training", where the condition is an attribute; otherwise "if".
std::string branchTitle(const ir::Graph& graph, NodeIndex branch) {
    const NodeIndex condition =
        graph[branch].inputs.empty() ? ir::Graph::none : graph.definitions(branch)[0].node;
    if (condition == ir::Graph::none || graph[condition].kind != ir::kind::getAttr)
        return "if";
    return std::string("if ").append(ir::attribute(graph[condition], "name"));
}

bool raises(const ir::Graph& graph, NodeIndex owner) {
    return std::any_of(graph.nodes().begin() + owner, graph.nodes().begin() + graph.endOf(owner),
                       [](const ir::Node* node) { return node->kind == ir::kind::raise; });
}

Caption groupCaption(const Outline& outline, ItemId item) {
    const ir::Program& program = outline.graph().program();
    const ir::Node& node = outline.graph()[outline[item].node];

    const auto group = std::find_if(program.groups.begin(), program.groups.end(),
                                    [&](const ir::Group& each) { return each.node == node.id; });
    if (group == program.groups.end())
        return {node.kind == ir::kind::inductorLoop ? "Loop" : "Fusion group",
                plural(outline[item].ops, "op"), opList(outline, item)};
    return {concat("Fusion group ", group - program.groups.begin() + 1), plural(std::ssize(group->ops), "op"),
            listOf(group->ops)};
}

Caption breakCaption(const ir::Node& end, const ir::Program& program) {
    const auto broken =
        std::ranges::find(program.breaks, program.nodes[end.id].location, &ir::GraphBreak::location);
    std::string cause(broken == program.breaks.end() ? "" : ir::causeOf(*broken).name);
    std::ranges::replace(cause, '-', ' ');
    return {"Graph break", ir::sourceLabel(program, end.id), cause};
}

Caption sectionCaption(const Outline& outline, ItemId item) {
    int before = 0;
    for (ItemId at = item; outline[at].kind == ItemKind::Section; at = outline[at].parent)
        for (ItemId sibling = outline[at].parent + 1; sibling < at; sibling = outline[sibling].end)
            before += outline[sibling].ops;
    if (outline[item].ops == 0)
        return {concat("Part ", outline[item].slot + 1)};
    return {"Ops " + formatCount(before + 1) + "–" + formatCount(before + outline[item].ops), "",
            opList(outline, item)};
}

Caption fullCaption(const Outline& outline, ItemId item) {
    const ir::Graph& graph = outline.graph();
    const ir::Program& program = graph.program();
    const Item& shown = outline[item];
    switch (shown.kind) {
    case ItemKind::Root:
    case ItemKind::Guarded:
        return {};
    case ItemKind::Input:
        return {valueName(program, graph[shown.node].outputs[shown.slot].value)};
    case ItemKind::Output:
        return {"return"};
    case ItemKind::Break:
        return breakCaption(graph[shown.node], program);
    case ItemKind::Profile:
    case ItemKind::Guard:
        return {std::string(ir::unqualified(graph[shown.node].kind))};
    case ItemKind::Module:
        return {pathFromParent(outline, item),
                ir::isNamedAfterClass(program.modules[shown.module]) ? ""
                                                                     : program.modules[shown.module].type,
                contents(outline, item)};
    case ItemKind::Section:
        return sectionCaption(outline, item);
    case ItemKind::Branch:
        return {branchTitle(graph, shown.node), ir::sourceLabel(program, outline.nodeOf(item)),
                contents(outline, item)};
    case ItemKind::Check:
        return {raises(graph, shown.node) ? "check" : branchTitle(graph, shown.node)};
    case ItemKind::Arm:
        return {shown.slot == 0 ? "then" : "else"};
    case ItemKind::Loop:
        return {"loop", ir::sourceLabel(program, outline.nodeOf(item)), contents(outline, item)};
    case ItemKind::Group:
        return groupCaption(outline, item);
    case ItemKind::Fallback:
        return {graph[shown.node].kind == ir::kind::bailoutTemplate ? "Bailout template" : "Fallback"};
    case ItemKind::Subgraph:
        if (graph[shown.node].kind == ir::kind::differentiable)
            return {"Differentiable graph", "", contents(outline, item)};
        return {std::string(ir::unqualified(graph[shown.node].kind)), pathFromParent(outline, item),
                contents(outline, item)};
    case ItemKind::Op:
        break;
    }
    return opCaption(outline, item);
}

} // namespace

double fontSize(Font font) {
    return font == Font::Code ? 10 : font == Font::Detail ? 11 : 13;
}

double textWidth(std::string_view text, Font font) {
    double ems = 0;
    for (const char32_t letter : codePointsOf(text)) {
        if (letter >= U'\u3000') // East Asian scripts are square.
            ems += 1;
        else if (font == Font::Code)
            ems += 0.61;
        else if (std::u32string_view(U" ijlt.,:()f").find(letter) != std::u32string_view::npos)
            ems += 0.34;
        else
            ems += letter == 'm' || letter == 'w' || letter == 'M' || letter == 'W' ? 0.92
                   : letter >= 'A' && letter <= 'Z'                                 ? 0.7
                                                                                    : 0.61;
    }
    return ems * fontSize(font) * (font == Font::Strong ? 1.05 : 1);
}

std::string shortened(std::string_view text, std::size_t characters) {
    std::u32string letters = codePointsOf(text);
    std::ranges::replace_if(
        letters, [](char32_t letter) { return letter < ' '; }, ' ');
    return utf8Of(letters.substr(0, characters)) + (letters.size() > characters ? "…" : "");
}

Caption captionOf(const Outline& outline, ItemId item) {
    const Caption full = fullCaption(outline, item);
    return {shortened(full.title, longestTitle), shortened(full.detail, longestDetail),
            shortened(full.summary, longestSummary)};
}

std::string typeLabel(const ir::ValueTypes& types, std::span<const Link> links) {
    std::vector<ir::ValueId> values;
    std::string_view first;
    std::string label;
    bool alike = true;
    for (const Link& link : links) {
        if (link.value.value == 0 ||
            std::find(values.begin(), values.end(), link.value.value) != values.end())
            continue;
        values.push_back(link.value.value);
        const std::string_view type = types.of(link.value);
        if (label.empty() || label == "Tensor")
            label = ir::shortType(first = type);
        else if (type != first)
            alike = alike && ir::shortType(type) == label;
    }
    if (label.empty() || label == "Tensor")
        return {};
    label = shortened(label, longestSummary);
    if (values.size() == 1)
        return label;
    return alike ? std::to_string(values.size()) + " × " + label
                 : label + " +" + std::to_string(values.size() - 1);
}

} // namespace fusescope::layout
