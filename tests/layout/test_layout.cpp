#include "core/ir/passes.h"
#include "core/layout/export.h"
#include "core/support/text.h"
#include "tests/support/program_builder.h"

#include <QTest>
#include <QXmlStreamReader>

#include <cgraph.h>

#include <random>
#include <set>

using namespace fusescope;
using namespace fusescope::layout;
using namespace std::string_literals;
using testing::ProgramBuilder;

namespace {

ProgramBuilder built(std::string_view text) {
    ProgramBuilder builder;
    builder.pass("", text);
    return builder;
}

/// "x a{sin cos} return"
std::string tree(const Outline& outline, ItemId container = 0) {
    std::vector<std::string> parts;
    for (const ItemId child : outline.children(container))
        parts.push_back(captionOf(outline, child).title +
                        (outline.isContainer(child) ? "{" + tree(outline, child) + "}" : ""));
    return join(parts, " ");
}

/// "|>sin sin>cos cos>|", where "|" is the container's border and "~" an ordering.
std::string links(const Outline& outline, ItemId container = 0) {
    const auto name = [&](ItemId item) { return item == container ? "|" : captionOf(outline, item).title; };
    std::vector<std::string> parts;
    for (const Link& link : outline.links(container))
        parts.push_back(name(link.from) + (link.kind == FlowKind::Order ? "~" : ">") + name(link.to));
    return join(parts, " ");
}

/// The first thing wrong with a scene; empty when it is sound.
std::string faultOf(const Scene& scene) {
    for (const Frame& frame : scene.frames()) {
        const Arrangement& placed = *frame.arrangement;
        for (const Rect& block : placed.blocks) {
            if (block.x < 0 || block.y < 0 || block.right() > placed.width || block.bottom() > placed.height)
                return "a box sticks out of its frame";
            if (std::count_if(placed.blocks.begin(), placed.blocks.end(),
                              [&](const Rect& other) { return other.overlaps(block); }) > 1)
                return "boxes overlap";
            for (const std::vector<Point>& route : placed.routes) {
                for (std::size_t at = 1; at < route.size(); ++at) {
                    const Point a = route[at - 1];
                    const Point b = route[at];
                    if (block.grown(-1).overlaps({std::min(a.x, b.x), std::min(a.y, b.y), std::abs(a.x - b.x),
                                                  std::abs(a.y - b.y)}))
                        return "a line crosses a box";
                }
            }
        }
    }
    return {};
}

/// Ops in nested modules and branches, each reading up to three earlier values.
std::string randomGraph(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    std::string text = "v0 : Float(2) = prim::Param\n";
    std::string module = "a";
    const int count = 20 + below(200);
    for (int at = 1; at < count; ++at) {
        const auto value = [&] {
            return concat("v", below(4) == 0 ? below(at) : std::max(at - 1 - below(3), 0));
        };
        if (below(seed % 2 == 0 ? 6 : 90) == 0)
            module = concat("m", below(3), ".n", below(3));
        if (below(12) == 0)
            text += concat("v", at, " = prim::If(", value(), ") @", module, "\n block:\n  t", at,
                           " = aten::neg_(", value(), ")\n  prim::Return(t", at,
                           ")\n block:\n  prim::Return(", value(), ")\n");
        else
            text += concat("v", at, " : Float(2) = aten::op(", value(), below(2) == 0 ? "" : ", " + value(),
                           ") @", module, "\n");
    }
    return concat(text, "prim::Return(v", count - 1, ")");
}

class CountingCanvas : public Canvas {
public:
    void shape(Shape /*shape*/, const Rect& /*rect*/, Color /*fill*/, const Stroke& /*stroke*/) override {
        ++calls;
    }
    void line(std::span<const Point> /*points*/, const Stroke& /*stroke*/) override { ++calls; }
    void text(Point /*start*/, std::string_view /*text*/, const TextStyle& /*style*/) override { ++calls; }
    double measure(std::string_view text, Font font) override { return textWidth(text, font); }
    int calls = 0;
};

} // namespace

class LayoutTest : public QObject {
    Q_OBJECT

    const ProgramBuilder fused = testing::fusedProgram();

    ir::GraphId graphAt(ir::Stage stage) const {
        return fused.program.passes[ir::passAt(fused.program, 1, stage)].graph;
    }

private slots:
    void foldsPlumbingIntoItsUser() {
        const ProgramBuilder model = built(R"(
            self : __torch__.M, x = prim::Param
            w = prim::GetAttr[name="weight"](self)
            pw = prim::profile(w)
            n : int = aten::size(x)
            half : int = aten::floordiv(n, n)
            shape : int[] = prim::ListConstruct(half)
            a = aten::view(x, shape)
            b = aten::linear(x, pw)
            both : Tensor[] = prim::ListConstruct(a, b)
            c = aten::cat(both)
            prim::Return(c))");
        const Outline outline(model.program, 1);
        QCOMPARE(tree(outline), "x view linear cat return"s);
        QCOMPARE(links(outline), "x>view x>linear view>cat linear>cat cat>return"s);
        QCOMPARE(outline.nodeOf(outline.itemOf(model.node("w"))), model.node("b"));
        QCOMPARE(tree(Outline(model.program, 1, {.showPlumbing = true})),
                 "self x GetAttr profile size floordiv ListConstruct view linear ListConstruct cat return"s);
    }

    void nestsUnbrokenRunsOfModules() {
        const ProgramBuilder model = built(R"(
            x = prim::Param
            a = aten::sin(x) @net.act
            b = aten::cos(a) @net.act
            p = prim::profile(b)
            c = aten::linear(p) @net.fc
            d = aten::tan(c) @net.act
            e = aten::add(d, x) @net.act
            prim::Return(e))");
        const Outline outline(model.program, 1);
        QCOMPARE(tree(outline), "x net{act{sin cos} profile linear act{tan add}} return"s);
        QCOMPARE(links(outline, 2), "|>act |>act act>profile profile>linear linear>act act>|"s);
        QCOMPARE(captionOf(outline, outline.itemOf(model.node("c"))).detail, "fc"s);
    }

    void joinsAGuardWithItsGroupAndFallback() {
        const Outline outline(fused.program, graphAt(ir::Stage::Optimized));
        QCOMPARE(tree(outline), "x {TypeCheck Fusion group 1{gx sin add} Fallback} relu_ return"s);
        QCOMPARE(links(outline, outline.itemOf(fused.node("if"))),
                 "|>TypeCheck TypeCheck>Fusion group 1 TypeCheck>Fallback Fusion group 1>| Fallback>|"s);
        const auto scene = layOut(fused.program, graphAt(ir::Stage::Optimized));
        QCOMPARE(scene->frameOf(outline.itemOf(fused.node("if"))).boxes[1].pill, "f32[2,4]"s);
    }

    void wiresBranchesLoopsAndChecks() {
        const ProgramBuilder model = built(R"(
            x, c : bool, n : int = prim::Param
            #check prim::If(c)
              block:
                prim::RaiseException
              block:
            r = prim::If(c)
              block:
                s = aten::sin(x)
                prim::Return(s)
              block:
                prim::Return(x)
            out = prim::Loop(n, c, r)
              block:
                i : int, h = prim::Param
                t = aten::tanh(h)
                prim::Return(c, t)
            prim::Return(out))");
        const Outline outline(model.program, 1);
        QCOMPARE(tree(outline),
                 "x c n check{then{RaiseException}} if{then{sin} else{}} loop{h tanh} return"s);
        const ItemId branch = outline.itemOf(model.node("r"));
        QCOMPARE(links(outline, branch), "|>then |>else then>| else>|"s);
        QCOMPARE(links(outline, outline.children(branch)[1]), "|>|"s);
        QCOMPARE(links(outline, outline.itemOf(model.node("out"))), "|>h h>tanh tanh>|"s);
        QVERIFY(!OpenState{9}.isOpen(outline, outline.itemOf(model.node("check"))));
    }

    void givesABranchTheModuleOfItsCondition() {
        const ProgramBuilder model = built(R"(
            self : __torch__.M, x = prim::Param
            a = aten::conv2d(x) @block.conv
            training : bool = prim::GetAttr[name="training"](self) @block.bn
            prim::If(training) @
              block:
                count = prim::GetAttr[name="count"](self) @
                more = aten::add_(count) @
              block:
            b = aten::batch_norm(a) @block.bn)");
        QCOMPARE(tree(Outline(model.program, 1)), "x block{conv2d bn{if training{then{add_}} batch_norm}}"s);
    }

    void followsValuesThroughTuplesAndLongLists() {
        const ProgramBuilder tuple =
            built("a = A\nb = B\nt = prim::TupleConstruct(a, b)\np, q = prim::TupleUnpack(t)\nc = C(q)");
        QCOMPARE(links(Outline(tuple.program, 1)), "B>C"s);

        std::string steps = "v0 = prim::Param\n";
        std::string profiles;
        std::string list = "v0";
        for (int at = 1; at <= 400; ++at) {
            steps += concat("v", at, " = aten::sin(v", at - 1, ")\n");
            profiles += concat("p", at, " = prim::profile(v", at, ")\n");
            list += concat(", p", at);
        }
        const ProgramBuilder stacked =
            built(concat(steps, profiles, "all = prim::ListConstruct(", list, ")\ns = aten::stack(all)"));
        const Outline outline(stacked.program, 1);
        QVERIFY(outline.links(0).size() < 3 * outline.children(0).size());
    }

    void stacksOpenModulesWithoutDrift() {
        std::string text = "c0 = prim::Param\n";
        for (int at = 1; at <= 12; ++at)
            text += concat("a", at, " = aten::linear(c", at - 1, ") @m", at, "\nb", at, " = aten::gelu(a", at,
                           ") @m", at, "\nc", at, " = aten::add(b", at, ", c", at - 1, ") @m", at, "\n");
        const ProgramBuilder model = built(text + "prim::Return(c12)");
        const auto scene = layOut(model.program, 1, 1);
        const auto left = [&](const char* label) {
            return scene->rectOf(scene->outline().itemOf(model.node(label))).x;
        };
        QVERIFY(std::abs(left("c12") - left("c1")) <= 12);
    }

    void drawsMutationAsOrder() {
        const ProgramBuilder model = built(R"(
            x = prim::Param
            list : Tensor[] = prim::ListConstruct(x)
            a = aten::cat(list)
            more : Tensor[] = aten::append(list, a)
            b = aten::stack(list))");
        QCOMPARE(links(Outline(model.program, 1)),
                 "x>ListConstruct ListConstruct>cat ListConstruct>append cat>append append~stack"s);
        const ProgramBuilder view =
            built("out = aten::zeros\nrow = aten::select(out)\nr = aten::fill_(row)\nprim::Return(out)");
        QCOMPARE(links(Outline(view.program, 1)), "zeros>select select>fill_ fill_~return"s);
    }

    void focusesAroundANode() {
        const ProgramBuilder model =
            built("a = A\nb = B(a)\nc = C(b)\nd = D(c)\nside = S(a)\ne = E(d)\nf = F(e)\ng = G(f, side)");
        const auto focused = [&](Focus::Reach reach) {
            return tree(Outline(model.program, 1, {.focus = {reach, model.node("d")}}));
        };
        QCOMPARE(focused(Focus::Reach::Producers), "A B C D"s);
        QCOMPARE(focused(Focus::Reach::Consumers), "D E F G"s);
        QCOMPARE(focused(Focus::Reach::Neighbours), "B C D E F"s);
        const Outline unit(fused.program, graphAt(ir::Stage::Optimized),
                           {.focus = {Focus::Reach::Producers, fused.node("sin")}});
        QCOMPARE(tree(unit), "x {TypeCheck Fusion group 1{gx sin add} Fallback}"s);
    }

    void laysOutAnyGraphWithoutOverlap() {
        for (unsigned seed = 0; seed < 24; ++seed) {
            const ProgramBuilder model = built(randomGraph(seed));
            for (const int levels : {0, OpenState::everything}) {
                const auto scene = layOut(model.program, 1, levels);
                QCOMPARE(concat(seed, faultOf(*scene)), concat(seed));
                for (const ItemId item : scene->itemsIn(scene->bounds(), 1000))
                    QCOMPARE(scene->itemAt(scene->rectOf(item).center()), item);
            }
        }
        QCOMPARE(layOut(fused.program, 0)->boxCount(), 0);
    }

    void neverMakesOneWideRow() {
        std::string text = "x = prim::Param\n";
        for (int at = 0; at < 60; ++at)
            text += concat("v", at, " = aten::sin(x)\n");
        const ProgramBuilder model = built(text);
        const Rect bounds = layOut(model.program, 1)->bounds();
        QVERIFY(bounds.width < 2 * bounds.height);
    }

    void turnsVeryLongLinesIntoTags() {
        std::string text = "v0 = aten::randn\n";
        for (int at = 1; at < 40; ++at)
            text += concat("v", at, " = aten::sin(v", at - 1, ")\n");
        const ProgramBuilder model = built(text + "sum = aten::add(v0, v39)");
        const auto scene = layOut(model.program, 1);
        QCOMPARE(scene->root().boxes.front().outTag, "v0"s);
        QCOMPARE(scene->root().boxes.back().inTag, "v0"s);
    }

    void cutsLongRunsIntoLikeSections() {
        const ProgramBuilder lstm = testing::unrolledLstm(20000);
        QVERIFY(layOut(lstm.program, 1)->boxCount() < 120);
        const auto scene = layOut(lstm.program, 1, OpenState::everything);
        QCOMPARE(faultOf(*scene), ""s);
        QVERIFY(scene->bounds().height < 8 * scene->bounds().width);
        std::set<const Arrangement*> distinct;
        for (const Frame& frame : scene->frames())
            distinct.insert(frame.arrangement.get());
        QVERIFY(distinct.size() * 10 < scene->frames().size());

        CountingCanvas near;
        draw(*scene, {}, {}, {scene->rectOf(scene->outline().itemOf(lstm.node("h500"))).grown(400)}, near);
        QVERIFY(near.calls > 20 && near.calls < 600);
        CountingCanvas far;
        draw(*scene, {}, {}, {scene->bounds(), 800 / scene->bounds().height}, far);
        QVERIFY(far.calls > 20 && far.calls < 1000);

        const std::atomic<bool> cancelled = true;
        QVERIFY(!Scene::make(scene->sharedOutline(), ir::ValueTypes(lstm.program), {}, &cancelled));
    }

    void sumsCostsIntoWhatANodeCameFrom() {
        const ir::Lineage lineage(fused.program);
        const NodeAmounts costs{
            {fused.node("group"), 100}, {fused.node("sin2"), 20}, {fused.node("relu"), 3}};
        const Outline inlined(fused.program, graphAt(ir::Stage::Inlined));
        const std::vector<double> sums = sumAmounts(inlined, lineage, costs);
        const ItemId sin = inlined.itemOf(fused.node("sin"));
        QCOMPARE(sums[sin], 20);
        QCOMPARE(sums[inlined[sin].parent], 120);
        QCOMPARE(sums[0], 123);
        const Outline fallback(fused.program, fused.program.passes[ir::lastPass(fused.program, 2)].graph);
        QCOMPARE(sumAmounts(fallback, lineage, {{fused.node("sin"), 5}, {fused.node("sin2"), 20}})[0], 20);
    }

    void marksArmsThatNeverRan() {
        const ProgramBuilder model = built(
            "c = prim::Param\n#if prim::If(c)\n block:\n  a = aten::sin(c)\n block:\n  b = aten::cos(c)");
        const Outline outline(model.program, 1);
        const ir::Lineage lineage(model.program);
        const std::vector<ItemId> arms = outline.children(outline.itemOf(model.node("if")));
        const std::vector<bool> idle = markIdle(outline, lineage, {{model.node("a")}});
        QVERIFY(!idle[arms[0]] && idle[arms[1]]);
        QVERIFY(!markIdle(outline, lineage, {})[arms[1]]);
    }

    void keepsNamesAsTextInExports() {
        ProgramBuilder model =
            built("x = prim::Param\na = aten::sin(x) @m\nb = aten::cos(a) @m\nprim::Return(b)");
        model.program.modules[model.module("m")].name = "<b>\"&\\N\n\xff];";
        const auto scene = layOut(model.program, 1);
        std::ostringstream svg;
        writeSvg(*scene, {}, {}, svg);
        QStringList texts;
        QXmlStreamReader reader(QByteArray::fromStdString(svg.str()));
        while (!reader.atEnd())
            if (reader.readNext() == QXmlStreamReader::StartElement && reader.name() == u"text")
                texts << reader.readElementText();
        QVERIFY2(!reader.hasError(), qPrintable(reader.errorString()));
        QVERIFY(texts.contains("<b>\"&\\N \uFFFD];"));

        std::ostringstream dot;
        writeDot(*scene, {}, dot);
        QVERIFY(dot.str().find("&lt;b&gt;&quot;&amp;\\\\N") != std::string::npos);
        const std::unique_ptr<Agraph_t, int (*)(Agraph_t*)> parsed(agmemread(dot.str().c_str()), agclose);
        QVERIFY(parsed);
        QCOMPARE(agnnodes(parsed.get()), 4);
        QCOMPARE(agnedges(parsed.get()), 3);
    }
};

QTEST_APPLESS_MAIN(LayoutTest)
#include "test_layout.moc"
