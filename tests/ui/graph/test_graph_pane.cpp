#include "core/ir/passes.h"
#include "core/support/error.h"
#include "tests/support/program_builder.h"
#include "ui/graph/graph_export.h"
#include "ui/graph/graph_pane.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/item_text.h"
#include "ui/graph/minimap.h"

#include <QAction>
#include <QHBoxLayout>
#include <QSvgRenderer>
#include <QTemporaryDir>
#include <QTest>

using namespace fusescope;
using namespace fusescope::ui;

namespace {

/// Two paired panes on a program, as the window holds them.
class Panes : public QWidget {
public:
    explicit Panes(testing::ProgramBuilder program, run::Trace trace = {}, const char* failed = nullptr)
        : model(std::move(program)) {
        auto* row = new QHBoxLayout(this);
        row->addWidget(&before);
        row->addWidget(&after);
        GraphPane::pair(before, after);
        resize(1000, 600);
        show();
        selection.setDocument(Document::create({.failedNode = failed ? model.node(failed) : 0,
                                                .program = model.program,
                                                .trace = std::move(trace)}));
        before.showPass(std::max(ir::passAt(model.program, 1, ir::Stage::Profiled), 1));
        after.showPass(ir::lastPass(model.program, 1));
        QVERIFY(QTest::qWaitForWindowActive(this));
        settle();
    }

    void settle() const { QTRY_VERIFY_WITH_TIMEOUT(!before.isBusy() && !after.isBusy(), 60000); }
    QRect rectOf(const GraphPane& pane, const char* label) const { return pane.nodeRect(model.node(label)); }
    layout::ItemId itemOf(const GraphPane& pane, const char* label) const {
        return pane.view().scene()->outline().itemOf(model.node(label));
    }
    static const layout::Marks& marks(const GraphPane& pane) { return pane.view().picture().marks; }

    void click(GraphPane& pane, const char* label) {
        QTest::mouseClick(&pane.view(), Qt::LeftButton, {}, rectOf(pane, label).center());
        settle();
    }
    void press(GraphPane& pane, Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
        pane.setFocus();
        QTest::keyClick(&pane.view(), key, modifiers);
        settle();
    }
    static void drag(GraphPane& pane, QPoint by) {
        const QPoint from(5, 200);
        QTest::mousePress(&pane.view(), Qt::LeftButton, {}, from);
        QTest::mouseMove(&pane.view(), from + by);
        QTest::mouseRelease(&pane.view(), Qt::LeftButton, {}, from + by);
    }

    testing::ProgramBuilder model;
    Selection selection;
    GraphPane before{selection};
    GraphPane after{selection};
};

/// Call 1 passes the guard, and call 2 fails it.
run::Trace twoCalls(const testing::ProgramBuilder& model) {
    run::Trace trace;
    const Id name = trace.names.add("node");
    const Id track = trace.tracks.add({});
    trace.calls.add({.start = 0, .end = 1000});
    trace.calls.add({.start = 1000, .end = 2000});
    trace.events.add({0, 600, 0, model.node("group"), 1, name, track, 0, run::EventKind::Node});
    trace.events.add({600, 800, 0, model.node("relu"), 1, name, track, 0, run::EventKind::Node});
    trace.events.add({1000, 1400, 0, model.node("sin2"), 2, name, track, 0, run::EventKind::Node});
    trace.guardOutcomes.add({.call = 1, .guard = 1, .passes = 1});
    trace.guardOutcomes.add({.call = 2, .guard = 1, .failures = 1});
    return trace;
}

} // namespace

class GraphPaneTest : public QObject {
    Q_OBJECT

private slots:
    void selectingAGroupLightsUpItsMembersAndTheReverse() {
        Panes panes(testing::fusedProgram());
        const QImage plain = panes.before.grab().toImage();
        panes.click(panes.after, "group");
        QCOMPARE(panes.selection.node(), panes.model.node("group"));
        QVERIFY(Panes::marks(panes.before).related[panes.itemOf(panes.before, "sin")]);
        QVERIFY(!Panes::marks(panes.before).related[panes.itemOf(panes.before, "relu")]);
        QVERIFY(panes.before.grab().toImage() != plain);

        panes.click(panes.before, "add");
        QCOMPARE(Panes::marks(panes.after).selected, panes.itemOf(panes.after, "group"));
        QVERIFY(!Panes::marks(panes.before).related[panes.itemOf(panes.before, "sin")]);
        QTest::mouseClick(&panes.after.view(), Qt::LeftButton, {}, {3, 3});
        QCOMPARE(panes.selection.node(), 0);
    }

    void opensAndClosesInPlace() {
        Panes panes(testing::fusedProgram());
        const QRect closed = panes.rectOf(panes.after, "group");
        QCOMPARE(panes.rectOf(panes.after, "sin"), closed);
        QTest::mouseDClick(&panes.after.view(), Qt::LeftButton, {}, closed.center());
        panes.settle();
        const QRect open = panes.rectOf(panes.after, "group");
        QCOMPARE(open.topLeft(), closed.topLeft());
        QVERIFY(open.contains(panes.rectOf(panes.after, "sin"), true));
        QTest::mouseClick(&panes.after.view(), Qt::LeftButton, {}, open.topLeft() + QPoint(14, 12));
        panes.settle();
        QCOMPARE(panes.rectOf(panes.after, "group"), closed);
    }

    void steppingKeepsTheSelectionTheZoomAndWhatIsOpen() {
        Panes panes(testing::fusedProgram());
        panes.click(panes.after, "relu");
        panes.press(panes.after, Qt::Key_Plus);
        panes.press(panes.after, Qt::Key_O);
        const double zoom = panes.after.view().camera().zoom;
        const QPoint place = panes.rectOf(panes.after, "relu").center();
        for (const ir::PassId pass : {5, 3, 2, 1, 6}) {
            panes.after.showPass(pass);
            panes.settle();
            QVERIFY((panes.rectOf(panes.after, "relu").center() - place).manhattanLength() <= 1);
            QCOMPARE(panes.after.view().camera().zoom, zoom);
        }
        QVERIFY(panes.after.view().scene()->isOpen(panes.itemOf(panes.after, "group")));
    }

    void keepsAnInlinedNodeInPlaceThroughItsCall() {
        Panes panes(testing::fusedProgram());
        panes.click(panes.before, "add");
        const int top = panes.rectOf(panes.before, "add").top();
        for (const auto& [pass, label] : {std::pair{1, "call"}, {2, "add"}}) {
            panes.before.showPass(pass);
            panes.settle();
            QVERIFY(std::abs(panes.rectOf(panes.before, label).top() - top) <= 1);
        }
    }

    void anOpenBoxKeepsItsTitleAndChevronInView() {
        Panes panes(testing::fusedProgram());
        GraphView& view = panes.after.view();
        const layout::ItemId group = panes.itemOf(panes.after, "group");
        QTest::mouseDClick(&view, Qt::LeftButton, {}, panes.rectOf(panes.after, "group").center());
        panes.settle();
        QVERIFY(view.scene()->isOpen(group));
        const layout::Rect rect = view.scene()->rectOf(group);
        QCOMPARE(view.scene()->headerLeft(group, rect.x - 50), rect.x);
        QVERIFY(view.scene()->headerLeft(group, rect.right()) < rect.right() - 100);

        // Its own corner, where the chevron would be, is now out of view.
        view.moveBy({-view.rectOf(group).left() - 30 * view.camera().zoom, 0}, 1, {});
        QVERIFY(view.scene()->headerLeft(group, rect.x + 30) > rect.x + 4);
        QTest::mouseClick(&view, Qt::LeftButton, {}, {0, qRound(view.rectOf(group).top()) + 10});
        panes.settle();
        QVERIFY(!view.scene()->isOpen(group));
    }

    void keepsBoxesInSightWhenEverythingOpens() {
        Panes panes(testing::unrolledLstm(9000));
        const auto inSight = [&] {
            const QRectF area = panes.after.view().camera().toScene(panes.after.view().room());
            return panes.after.view()
                .scene()
                ->itemsIn({area.x(), area.y(), area.width(), area.height()}, 99)
                .size();
        };
        panes.press(panes.after, Qt::Key_O);
        QVERIFY(inSight() >= 5);
        panes.press(panes.after, Qt::Key_Home);
        QVERIFY(inSight() >= 1);
    }

    void marksChanges() {
        Panes panes(testing::fusedProgram());
        panes.after.compareWith(panes.before.pass());
        panes.before.compareWith(panes.after.pass());
        panes.settle();
        QVERIFY(Panes::marks(panes.after).changes.own[panes.itemOf(panes.after, "check")] ==
                ir::Change::Added);
        QVERIFY(Panes::marks(panes.before).changes.own[panes.itemOf(panes.before, "px")] ==
                ir::Change::Removed);
        // The constant that moved into the group is folded into its user.
        QCOMPARE(Panes::marks(panes.before).changes.inside[panes.itemOf(panes.before, "add")], 1);
        panes.after.compareWith(0);
        panes.settle();
        QVERIFY(Panes::marks(panes.after).changes.own.empty());
    }

    void revealsANodeSelectedElsewhere() {
        Panes panes(testing::unrolledLstm(9000));
        const int boxes = panes.after.view().scene()->boxCount();
        panes.selection.selectNode(panes.model.node("c400"));
        panes.settle();
        for (const GraphPane* pane : {&panes.before, &panes.after}) {
            QCOMPARE(Panes::marks(*pane).selected, panes.itemOf(*pane, "c400"));
            QVERIFY(pane->view().rect().contains(panes.rectOf(*pane, "c400")));
            QVERIFY(pane->view().scene()->boxCount() < 3 * boxes);
        }
    }

    void movesTogetherOnlyWhenLinked() {
        Panes panes(testing::unrolledLstm(900));
        const QRect start = panes.rectOf(panes.before, "h1");
        Panes::drag(panes.after, {0, -120});
        QCOMPARE(panes.rectOf(panes.after, "h1").top(), start.top() - 120);
        QCOMPARE(panes.rectOf(panes.before, "h1"), start);
        panes.press(panes.after, Qt::Key_L);
        Panes::drag(panes.after, {0, -50});
        QCOMPARE(panes.rectOf(panes.before, "h1").top(), start.top() - 170);
    }

    void minimapLeadsToAnyPlace() {
        Panes panes(testing::unrolledLstm(900));
        auto* minimap = panes.after.findChild<Minimap*>();
        QVERIFY(!minimap->mapRect().isNull());
        QTest::mouseClick(minimap, Qt::LeftButton, {},
                          {minimap->mapRect().center().x(), minimap->mapRect().bottom()});
        QVERIFY(panes.after.rect().intersects(panes.rectOf(panes.after, "prim::Return")));
        panes.press(panes.after, Qt::Key_F);
        QVERIFY(panes.after.rect().contains(panes.rectOf(panes.after, "x1")));
        QVERIFY(minimap->mapRect().isNull());
    }

    void worksByKeyboardAlone() {
        Panes panes(testing::fusedProgram());
        for (int presses = 0; presses < 3; ++presses)
            panes.press(panes.after, Qt::Key_Down);
        QCOMPARE(panes.selection.node(), panes.model.node("group"));
        panes.press(panes.after, Qt::Key_Right);
        panes.press(panes.after, Qt::Key_Down);
        panes.press(panes.after, Qt::Key_Down);
        QCOMPARE(panes.selection.node(), panes.model.node("sin"));

        panes.press(panes.after, Qt::Key_U);
        QVERIFY(panes.rectOf(panes.after, "relu").isNull() && panes.rectOf(panes.before, "add").isNull());
        panes.press(panes.after, Qt::Key_Escape);
        QVERIFY(!panes.rectOf(panes.after, "relu").isNull());
        QCOMPARE(panes.rectOf(panes.before, "one"), panes.rectOf(panes.before, "add"));
        panes.press(panes.after, Qt::Key_P);
        QVERIFY(panes.rectOf(panes.before, "one") != panes.rectOf(panes.before, "add"));

        panes.press(panes.after, Qt::Key_Left);
        panes.press(panes.after, Qt::Key_Return);
        QVERIFY(!panes.after.view().scene()->isOpen(panes.itemOf(panes.after, "group")));
    }

    void showsACallsPathAndCosts() {
        Panes panes(testing::fusedProgram(), twoCalls(testing::fusedProgram()), "relu");
        const layout::ItemId group = panes.itemOf(panes.after, "group");
        const layout::ItemId fallback = panes.itemOf(panes.after, "called");
        QCOMPARE(Panes::marks(panes.after).failed, panes.itemOf(panes.after, "relu"));
        QVERIFY(!Panes::marks(panes.after).idle[group] && !Panes::marks(panes.after).idle[fallback]);
        QVERIFY(!panes.after.findChild<QAction*>("graph.gpuTime")->isEnabled());

        panes.selection.selectCall(1);
        panes.press(panes.after, Qt::Key_C);
        QVERIFY(!Panes::marks(panes.after).idle[group] && Panes::marks(panes.after).idle[fallback]);
        QCOMPARE(Panes::marks(panes.after).costliest, 600);
        QVERIFY(describeItem(panes.after.view().picture(), group).contains("600 ns, 75%"));

        panes.selection.selectCall(2);
        panes.settle();
        QVERIFY(Panes::marks(panes.after).idle[group] && !Panes::marks(panes.after).idle[fallback]);
        QCOMPARE(Panes::marks(panes.after).costs[fallback], 400);
        QCOMPARE(Panes::marks(panes.after).costs[group], 0);
    }

    void exportsWhatIsShown() {
        const Panes panes(testing::fusedProgram());
        const QTemporaryDir folder;
        exportGraph(panes.after.view(), GraphFormat::Svg, folder.filePath("gráph.svg"));
        exportGraph(panes.after.view(), GraphFormat::Png, folder.filePath("graph.png"));
        QCOMPARE(QImage(folder.filePath("graph.png")).size(),
                 QSvgRenderer(folder.filePath("gráph.svg")).defaultSize() * 2);
        QVERIFY_THROWS_EXCEPTION(UserError, exportGraph(panes.after.view(), GraphFormat::Dot,
                                                        folder.filePath("missing/graph.dot")));
    }

    void dropsALayoutThatIsNoLongerWanted() {
        Panes panes(testing::unrolledLstm(9000));
        panes.after.findChild<QAction*>("graph.openAll")->trigger();
        QVERIFY(panes.after.isBusy());
        panes.selection.setDocument(Document::create({.program = testing::fusedProgram().program}));
        QVERIFY(!panes.before.view().scene());
        panes.after.showPass(1);
        panes.settle();
        QCOMPARE(panes.after.view().scene()->boxCount(), 4);
        QVERIFY(!panes.before.view().scene());
    }
};

QTEST_MAIN(GraphPaneTest)
#include "test_graph_pane.moc"
