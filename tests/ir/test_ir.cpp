#include "core/ir/diff.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/ir/tensor_type.h"
#include "tests/support/program_builder.h"

#include <QTest>

using namespace fusescope;
using namespace fusescope::ir;
using namespace std::string_literals;

class IrTest : public QObject {
    Q_OBJECT

    const testing::ProgramBuilder fused = testing::fusedProgram();
    const Program& program = fused.program;

    Graph graphAt(Stage stage) const {
        return {program, program.passes[passAt(program, topPlan, stage)].graph};
    }

private slots:
    void indexesNestingAndUses() {
        const Graph graph = graphAt(Stage::Optimized);
        const Graph::Index branch = graph.indexOf(fused.node("if"));
        QCOMPARE(graph.children().size(), 5U);
        QCOMPARE(graph.children(branch, 1).size(), 4U);
        QCOMPARE(graph.endOf(branch), graph.indexOf(fused.node("relu")));
        QCOMPARE(graph[graph.parentOf(graph.indexOf(fused.node("sin")))].id, fused.node("group"));
        QCOMPARE(graph.definitions(branch)[0].output, 1);
        QCOMPARE(graph.users(graph.indexOf(fused.node("gx"))).size(), 2U);
        QVERIFY(!graph.find(fused.node("call")));
        QCOMPARE(Graph(program, 0).size(), 0);
    }

    void scopesNamesThatASubgraphReuses() {
        testing::ProgramBuilder built;
        built.pass("", R"(
            x = prim::Param
            #group y = prim::TensorExprGroup(x)
              Subgraph:
                #inner x = prim::Param
                #member y = aten::sin(x)
                prim::Return(y)
            z = aten::add(x, y))");
        const Graph graph(built.program, 1);
        const auto reads = graph.definitions(graph.indexOf(built.node("z")));
        QCOMPARE(built.labels({graph[reads[0].node].id, graph[reads[1].node].id}), "x group"s);
        QCOMPARE(graph[graph.definitions(graph.indexOf(built.node("member")))[0].node].id,
                 built.node("inner"));
    }

    void findsPasses() {
        QCOMPARE(passesOf(program, topPlan).size(), 6U);
        QCOMPARE(lastPass(program, topPlan), passAt(program, topPlan, Stage::Optimized));
        QCOMPARE(passAt(program, 2, Stage::Optimized), 0);
        QCOMPARE(previousPass(program, 7), 0);
        QVERIFY(passChanged(program, 3) && !passChanged(program, 4));
        QCOMPARE(countNodes(program, 1), 3);
    }

    void knowsKinds() {
        QVERIFY(isGroup("prim::DifferentiableGraph") && !isFusionGroup("prim::DifferentiableGraph"));
        QVERIFY(mutatesFirstInput("aten::relu_") && mutatesFirstInput("aten::append"));
        QVERIFY(!mutatesFirstInput("aten::__getitem__"));
        const Graph graph = graphAt(Stage::Optimized);
        QVERIFY(isFallbackFunction(*graph.find(fused.node("function"))));
        QVERIFY(!isFallbackFunction(*graph.find(fused.node("one"))));
    }

    void printsAsPyTorchDoes() {
        testing::ProgramBuilder built;
        built.pass("", R"(
            x, c : bool = prim::Param
            r = prim::If(c) at /home/model.py:3
              block:
                g = prim::TensorExprGroup[symbolic_shape_inputs=[-2]](x)
                  Subgraph:
                    p : Float(2) = prim::Param
                    s = aten::sin(p)
                    prim::Return(s)
                prim::Return(g)
              block:
                prim::RaiseException(x)
            prim::Return(r))");
        const Graph graph(built.program, 1);
        QCOMPARE(printGraph(graph), R"(graph(%x : Tensor,
      %c : bool):
  %r : Tensor = prim::If(%c) # model.py:3
    block0():
      %g : Tensor = prim::TensorExprGroup_0[symbolic_shape_inputs=[-2]](%x)
      -> (%g)
    block1():
       = prim::RaiseException(%x)
      -> ()
  return (%r)
with prim::TensorExprGroup_0 = graph(%p : Float(2)):
  %s : Tensor = aten::sin(%p)
  return (%s)
)"s);
        QCOMPARE(printLines(graph)[10].node, built.node("g"));
        QCOMPARE(printLines(graph)[11].node, built.node("s"));
    }

    void shortensTypes_data() {
        QTest::addColumn<QString>("type");
        QTest::addColumn<QString>("expected");
        QTest::newRow("symbolic") << "Float(s77, Max(1, s3), strides=[Max(1, s3), 1])"
                                  << "f32[s77,Max(1, s3)]";
        QTest::newRow("full") << "Float(2, 4, strides=[4, 1], requires_grad=0, device=cuda:0)"
                              << "f32[2,4]";
        QTest::newRow("dynamic") << "Half(SS(-2), *, 3, device=cpu)"
                                 << "f16[s2,*,3]";
        QTest::newRow("scalar") << "Long(requires_grad=0, device=cpu)"
                                << "i64[]";
        QTest::newRow("unranked") << "Tensor(requires_grad=0, device=cpu)"
                                  << "Tensor";
        QTest::newRow("no dtype") << "Tensor(*, *)"
                                  << "Tensor[*,*]";
        QTest::newRow("old") << "Double(1:2, 2:1)"
                             << "f64[1,2]";
        QTest::newRow("list") << "Float(2, 4)[]"
                              << "Float(2, 4)[]";
        QTest::newRow("tuple") << "(Float(8, 1, strides=[1, 1], device=cpu), int)"
                               << "(f32[8,1], int)";
        QTest::newRow("class") << "__torch__.torch.nn.modules.conv.___torch_mangle_3.Conv2d"
                               << "Conv2d";
        QTest::newRow("cut short") << "Float("
                                   << "Float(";
    }
    void shortensTypes() {
        QFETCH(QString, type);
        QTEST(QString::fromStdString(shortType(type.toStdString())), "expected");
    }

    void parsesEveryField() {
        const TensorType type =
            parseTensorType("Float(2, 4, strides=[4, 1], requires_grad=1, device=cuda:0)").value();
        QVERIFY(type == (TensorType{"Float", TensorType::Sizes{"2", "4"}, TensorType::Sizes{"4", "1"}, true,
                                    "cuda:0"}));
        QCOMPARE(type.elements().value() * type.elementBytes(), 32);
        QVERIFY(!parseTensorType("Float(*, 4)").value().elements());
        QVERIFY(!parseTensorType("int"));
    }

    void remembersTheMostSpecificType() {
        const ValueTypes types(program);
        for (const char* value : {"x", "px", "sin", "add"})
            QCOMPARE(shortType(types.of(fused.value(value))), "f32[2,4]"s);
        QCOMPARE(shortType(types.of(fused.value("relu"))), "Tensor"s);
    }

    void trustsProfilingOverAnInheritedShape() {
        testing::ProgramBuilder built;
        built.pass("", "a : Float(8, 4) = aten::sin\np = prim::profile[profiled_type=Float(16, 4)](a)");
        built.pass("", "a : Float(SS(-2), 4) = aten::sin");
        const ValueTypes types(built.program);
        QCOMPARE(shortType(types.of(Graph(built.program, 1)[0].outputs[0])), "f32[16,4]"s);
        QCOMPARE(shortType(types.of(Graph(built.program, 2)[0].outputs[0])), "f32[s2,4]"s);
    }

    void prefersTheUsersFrame() {
        testing::ProgramBuilder built;
        built.pass("", R"(
            a = aten::relu at <string>:3 at /v/site-packages/torch/nn/functional.py:9 at /me/model.py:14
            b = aten::relu at <string>:3 at /v/site-packages/torch/nn/functional.py:9
            c = prim::TypeCheck from a
            d = prim::profile)");
        QCOMPARE(stackOf(built.program, built.node("a")).size(), 3U);
        QCOMPARE(sourceLabel(built.program, built.node("a")), "model.py:14"s);
        QCOMPARE(sourceLabel(built.program, built.node("b")), "functional.py:9"s);
        QCOMPARE(sourceLabel(built.program, built.node("c")), "model.py:14"s);
        QCOMPARE(sourceLabel(built.program, built.node("d")), ""s);
    }

    void namesModules() {
        testing::ProgramBuilder built;
        built.pass(
            "",
            "a = aten::sin @layer1.0.conv\nb = aten::cos @layer1.0.act\ng = prim::TensorExprGroup from a, b");
        QCOMPARE(modulePath(built.program, moduleOf(built.program, built.node("a"))), "layer1.0.conv"s);
        QCOMPARE(modulePath(built.program, moduleOf(built.program, built.node("g"))), "layer1.0"s);
        QCOMPARE(modulePath(built.program, 1), ""s);
    }

    void diffsPasses() {
        testing::ProgramBuilder built;
        built.pass("", "a = A\nb = B\nc = C(a)\nd = D\ne = E\nf = F");
        built.pass("", "f = F\na = A\nc = C(f)\nn = N\nd = D\ne = E");
        const Diff changes = diff(built.program, 1, 2);
        QCOMPARE(built.labels(changes.added), "n"s);
        QCOMPARE(built.labels(changes.removed), "b"s);
        QCOMPARE(built.labels(changes.changed), "c"s);
        QCOMPARE(built.labels(changes.moved), "f"s);
        QVERIFY(diff(built.program, 2, 2).empty());
        QCOMPARE(fused.labels(diff(program, program.passes[4].graph, program.passes[5].graph).moved),
                 "one sin add"s);

        std::string marks;
        for (const DiffLine& line : diffLines(Graph(built.program, 1), Graph(built.program, 2)))
            marks += line.change == Change::Added ? '+' : line.change == Change::Removed ? '-' : '=';
        QCOMPARE(marks, "=+=--++==-="s);
    }

    void relatesNodesButNotSiblings() {
        const Lineage lineage(program);
        QCOMPARE(fused.labels(lineage.related(fused.node("sin"))), "call sin group check if sin2"s);
        QCOMPARE(fused.labels(lineage.related(fused.node("sin2"))), "call sin sin2"s);
        QCOMPARE(fused.labels(lineage.related(fused.node("group"))), "call one sin add group check if"s);
        QCOMPARE(fused.labels(lineage.counterparts(fused.node("check"), graphAt(Stage::Inlined))),
                 "one sin add"s);
        QCOMPARE(fused.labels(lineage.counterparts(fused.node("sin"), graphAt(Stage::Saved))), "call"s);
        QCOMPARE(fused.labels(lineage.counterparts(fused.node("call"), graphAt(Stage::Inlined))),
                 "one sin add"s);
        QCOMPARE(lineage.groupOf(fused.node("add")), 1);
        QCOMPARE(lineage.groupOf(fused.node("add2")), 0);
    }

    void tellsANodesHistory() {
        using What = HistoryStep::What;
        const Lineage lineage(program);
        const std::vector<HistoryStep> sin = lineage.history(fused.node("sin"));
        QCOMPARE(sin.size(), 3U);
        QVERIFY(sin[0].what == What::Created && sin[1].what == What::Changed && sin[2].what == What::Fused);
        QCOMPARE(program.passes[sin[2].pass].name, "FuseTensorExprs"s);
        QCOMPARE(fused.labels(sin[2].others), "group"s);

        const std::vector<HistoryStep> call = lineage.history(fused.node("call"));
        QVERIFY(call.size() == 2 && call[0].what == What::Appeared && call[1].what == What::Removed);
        QCOMPARE(fused.labels(call[1].others), "one sin add"s);
    }
};

QTEST_APPLESS_MAIN(IrTest)
#include "test_ir.moc"
