#include "core/ir/printer.h"

#include "core/ir/kinds.h"
#include "core/ir/source.h"

#include <algorithm>

namespace fusescope::ir {
namespace {

using Index = Graph::Index;

std::string valueName(const Program& program, ValueId value) {
    return "%" + (program.values.has(value) ? program.values[value] : "?");
}

std::string declaration(const Program& program, const Output& output) {
    return valueName(program, output.value) + " : " +
           (program.types.has(output.type) ? program.types[output.type] : "?");
}

template <class Items, class Print>
std::string commaList(const Items& items, Print print) {
    std::string text;
    for (const auto& item : items)
        text += (text.empty() ? "" : ", ") + print(item);
    return text;
}

std::string outputList(const Program& program, const Node& node) {
    return commaList(node.outputs, [&](const Output& output) { return declaration(program, output); });
}

std::string inputList(const Program& program, const Node& node) {
    return "(" + commaList(node.inputs, [&](ValueId value) { return valueName(program, value); }) + ")";
}

std::string statement(const Program& program, const Node& node, const std::string& name) {
    std::string text = outputList(program, node) + " = " + name;
    if (!node.attributes.empty() && node.kind != kind::differentiable)
        text +=
            "[" +
            commaList(node.attributes, [](const Attribute& each) { return each.name + "=" + each.value; }) +
            "]";
    return text + inputList(program, node);
}

/// One block's nodes, with its Param and Return set apart.
struct Block {
    const Node* param = nullptr;
    std::vector<Index> body;
    const Node* result = nullptr;
};

class Printer {
public:
    Printer(const Graph& graph, PrintOptions options)
        : graph_(graph), program_(graph.program()), options_(options) {}

    std::vector<TextLine> run() && {
        graph("", Graph::none, 0);
        return std::move(lines_);
    }

private:
    Block block(Index owner, int number) const {
        Block found;
        for (const Index index : graph_.children(owner, number)) {
            if (graph_[index].kind == kind::param)
                found.param = &graph_[index];
            else if (graph_[index].kind == kind::result)
                found.result = &graph_[index];
            else
                found.body.push_back(index);
        }
        return found;
    }

    void graph(const std::string& prefix, Index owner, int number) {
        const Block top = block(owner, number);
        const NodeId ownerId = owner == Graph::none ? 0 : graph_[owner].id;
        const NodeId paramId = top.param ? top.param->id : ownerId;
        lines_.push_back({prefix + "graph(", ownerId ? ownerId : paramId});
        for (std::size_t slot = 0; top.param && slot < top.param->outputs.size(); ++slot) {
            if (slot > 0) {
                lines_.back().text += ",";
                lines_.push_back({"      ", paramId});
            }
            lines_.back().text += declaration(program_, top.param->outputs[slot]);
        }
        lines_.back().text += "):";

        std::vector<std::pair<Index, int>> subgraphs;
        for (const Index index : top.body)
            node(index, "  ", subgraphs);
        results("  return ", top, ownerId);
        int count = 0;
        for (const auto& [index, subgraph] : subgraphs)
            graph("with " + graph_[index].kind + "_" + std::to_string(count++) + " = ", index, subgraph);
    }

    void results(const std::string& prefix, const Block& of, NodeId owner) {
        lines_.push_back(of.result ? TextLine{prefix + inputList(program_, *of.result), of.result->id}
                                   : TextLine{prefix + "()", owner});
    }

    void node(Index index, const std::string& indent, std::vector<std::pair<Index, int>>& subgraphs) {
        const Node& printed = graph_[index];
        std::string name = printed.kind;
        if (const auto subgraph = std::find(printed.blocks.begin(), printed.blocks.end(), "Subgraph");
            subgraph != printed.blocks.end()) {
            name += "_" + std::to_string(subgraphs.size());
            subgraphs.emplace_back(index, static_cast<int>(subgraph - printed.blocks.begin()));
        }
        lines_.push_back({indent + statement(program_, printed, name), printed.id});
        if (const std::string source = options_.sources ? sourceLabel(program_, printed.id) : "";
            !source.empty())
            lines_.back().text += " # " + source;

        for (int number = 0; number < static_cast<int>(printed.blocks.size()); ++number) {
            if (!printed.blocks[number].empty())
                continue;
            const Block nested = block(index, number);
            const std::string params = nested.param ? outputList(program_, *nested.param) : "";
            lines_.push_back({indent, printed.id});
            lines_.back().text += "  block" + std::to_string(number) + "(" + params + "):";
            for (const Index child : nested.body)
                node(child, indent + "    ", subgraphs);
            results(indent + "    -> ", nested, printed.id);
        }
    }

    const Graph& graph_;
    const Program& program_;
    PrintOptions options_;
    std::vector<TextLine> lines_;
};

} // namespace

std::vector<TextLine> printLines(const Graph& graph, PrintOptions options) {
    return Printer(graph, options).run();
}

std::string printGraph(const Graph& graph, PrintOptions options) {
    std::string text;
    for (const TextLine& line : printLines(graph, options))
        text.append(line.text).push_back('\n');
    return text;
}

std::string printNode(const Program& program, const Node& node) {
    return statement(program, node, node.kind);
}

} // namespace fusescope::ir
