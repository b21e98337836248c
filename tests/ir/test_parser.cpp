#include "core/ir/diff.h"
#include "core/ir/kinds.h"
#include "core/ir/tensor_type.h"
#include "core/ir/torchscript/parser.h"
#include "core/support/text.h"

#include <QTest>

#include <random>

using namespace fusescope;
using namespace fusescope::ir;

namespace {

/// Makes a graph's rows at random, with every shape of nesting and awkward names, types and attributes.
class RandomGraph {
public:
    explicit RandomGraph(unsigned seed) : random_(seed) {
        block(0, 0, {}, 3);
        program.graphs.add(snapshot_);
    }

    Program program;

private:
    std::size_t below(std::size_t count) { return random_() % count; }
    std::string oneOf(std::initializer_list<const char*> words) { return words.begin()[below(words.size())]; }

    std::vector<Output> outputs(std::size_t count) {
        std::vector<Output> made;
        while (made.size() < count)
            made.push_back(
                {program.values.add(concat(oneOf({"", "x.", "onnx::Conv_", "/a/b_", "é", "return."}),
                                           program.values.size())),
                 program.types.add(oneOf({"Tensor", "Float(2, *, strides=[4, 1], device=cuda:0)", "int[]?",
                                          "Double(1:2, 2:1)", "(Tensor, Dict(str, int))", "()",
                                          "NamedTuple(a : Tensor, b : int)", "__torch__.a.B"}))});
        return made;
    }

    std::vector<ValueId> someOf(const std::vector<ValueId>& visible, std::size_t count) {
        std::vector<ValueId> chosen;
        while (!visible.empty() && chosen.size() < count)
            chosen.push_back(visible[below(visible.size())]);
        return chosen;
    }

    NodeId add(Node node) {
        node.id = program.nodes.add({});
        snapshot_.push_back(program.versions.add(std::move(node)));
        return program.nodes.size();
    }

    void block(NodeId parent, int number, std::vector<ValueId> visible, int depth) {
        const auto define = [&](const std::vector<Output>& values) {
            for (const Output& output : values)
                visible.push_back(output.value);
        };
        if (const auto parameters = outputs(below(3)); !parameters.empty()) {
            add({0, parent, number, std::string(kind::param), {}, {}, parameters});
            define(parameters);
        }
        for (std::size_t count = below(6); count > 0; --count) {
            Node node{0, parent, number, oneOf({"aten::add_", "prim::Constant", "my_ops::f_2"})};
            node.inputs = someOf(visible, below(4));
            node.outputs = outputs(below(3));
            for (std::size_t left = below(3); left > 0; --left)
                node.attributes.push_back(
                    {concat("name", left),
                     oneOf({"-1.5e-07", "[1, 2]", "<Tensor>", "\"a, b=\\\"\\\\\"", "\") # %x (\"",
                            "{\"k\": (1,)}", "<2,001 characters>", "[Float(2, device=cpu)]"})});
            if (depth > 0 && below(3) == 0) {
                node.kind = oneOf({"prim::If", "prim::Loop", "prim::TensorExprGroup", "prim::fork"});
                node.blocks = roleOf(node.kind) == Role::Control ? std::vector<std::string>(1 + below(2))
                                                                 : std::vector<std::string>{"Subgraph"};
            }
            const NodeId id = add(node);
            for (int inner = 0; inner < std::ssize(node.blocks); ++inner)
                block(id, inner, node.blocks[inner].empty() ? visible : std::vector<ValueId>(), depth - 1);
            define(node.outputs);
        }
        if (const auto results = someOf(visible, below(3)); !results.empty())
            add({0, parent, number, std::string(kind::result), {}, results});
    }

    std::mt19937 random_;
    Snapshot snapshot_;
};

/// Every fact about each node, with no ids in it.
QString structureOf(const Graph& graph) {
    std::string text;
    for (Graph::Index index = 0; index < graph.size(); ++index) {
        const Node& node = graph[index];
        text +=
            concat(graph.parentOf(index), '/', node.block, ' ', node.kind, " {", join(node.blocks, "|"), '}');
        for (const Attribute& each : node.attributes)
            text += concat(" <", each.name, '|', each.value, '>');
        for (const Graph::Definition& input : graph.definitions(index))
            text += concat(' ', input.node, '.', input.output);
        for (const Output& output : node.outputs)
            text += concat(" <", graph.program().values[output.value], '|',
                           graph.program().types[output.type], '>');
        text += '\n';
    }
    return QString::fromStdString(text);
}

std::string graphOf(const std::vector<std::string>& nodes) {
    return concat("graph(%x : Tensor):\n", join(nodes, "\n"), "\nreturn ()\n");
}

/// The ids of the nodes of one kind, in program order.
std::vector<NodeId> idsOf(const Program& program, PassId pass, std::string_view kind) {
    std::vector<NodeId> ids;
    for (const VersionId version : program.graphs[program.passes[pass].graph])
        if (program.versions[version].kind == kind)
            ids.push_back(program.versions[version].id);
    return ids;
}

} // namespace

class TestParser : public QObject {
    Q_OBJECT

private slots:
    void printingThenParsingGivesTheSameGraph() {
        for (unsigned seed = 0; seed < 300; ++seed) {
            const RandomGraph random(seed);
            const Graph original(random.program, 1);
            const std::string text = printGraph(original);
            std::string flat;
            for (const std::string_view line : split(text, '\n'))
                flat += concat(trim(line), "\r\n");
            for (const std::string& spelling : {text, flat}) {
                const Program parsed = parseText(spelling).program;
                QCOMPARE(parsed.passes.size(), 1);
                QCOMPARE(structureOf(Graph(parsed, 1)), structureOf(original));
                QCOMPARE(printGraph(Graph(parsed, 1)), text);
            }
        }
    }

    void oldStridesAreRead() {
        QVERIFY(parseTensorType("Double(1:2, 2:1, device=cpu)") ==
                parseTensorType("Double(1, 2, strides=[2, 1], device=cpu)"));
    }

    void aRemovedTwinIsToldByItsName() {
        const std::string first = "%1 : Tensor = aten::sin(%x) # m.py:1:0";
        const std::string second = "%2 : Tensor = aten::sin(%x) # m.py:1:0";
        const Program program = parseText(graphOf({first, second}) + graphOf({second})).program;
        const Diff change = diff(program, 1, 2);
        QVERIFY(change.removed == std::vector{idsOf(program, 1, "aten::sin")[0]});
        QVERIFY(change.added.empty() && change.changed.empty() && change.moved.empty());
    }

    void renumberingChangesNothing() {
        const Program program = parseText(graphOf({"%1 = aten::sin(%x)", "%2 = aten::sin(%1)"}) +
                                          graphOf({"%2 = aten::sin(%x)", "%3 = aten::sin(%2)"}))
                                    .program;
        QCOMPARE(program.passes.size(), 2);
        QCOMPARE(program.graphs.size(), 1);
    }

    void aNewValueNeverTakesAnOldOnesName() {
        const Program program =
            parseText(graphOf({"%1 = aten::sin(%x)"}) + graphOf({"%1 = aten::cos(%x)", "%2 = aten::sin(%1)"}))
                .program;
        QCOMPARE(printGraph(Graph(program, 2)), "graph(%x : Tensor):\n"
                                                "  %2 : Tensor = aten::cos(%x)\n"
                                                "  %1 : Tensor = aten::sin(%2)\n"
                                                "  return ()\n");
    }

    void unrolledCopiesNameTheirOriginal() {
        const Program program =
            parseText(graphOf({"%1 = aten::sin(%x) # m.py:1:0"}) +
                      graphOf({"%5 = aten::sin(%x) # m.py:1:0", "%6 = aten::sin(%5) # m.py:1:0"}))
                .program;
        const std::vector<NodeId> copies = idsOf(program, 2, "aten::sin");
        QCOMPARE(copies.size(), 2);
        for (const NodeId copy : copies)
            QVERIFY(program.nodes[copy].origins == idsOf(program, 1, "aten::sin"));
    }

    void progressCanStopIt() {
        const std::string text = graphOf({"%1 = aten::sin(%x)"});
        QVERIFY_THROWS_EXCEPTION(std::range_error,
                                 parseText(text + text, [](double) { throw std::range_error(""); }));
    }
};

QTEST_GUILESS_MAIN(TestParser)
#include "test_parser.moc"
