// The whole window on real captures, by clicks and keys.
#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "importers/bundle.h"
#include "tests/ui/window/user.h"
#include "ui/graph/graph_pane.h"
#include "ui/model/plain_text.h"
#include "ui/panels/graph_pair.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/code_view.h"
#include "ui/window/preferences.h"
#include "ui/window/workspace.h"

#include <QApplication>
#include <QClipboard>
#include <QGuiApplication>
#include <QLineEdit>
#include <QMenuBar>
#include <QTest>

using namespace fusescope;
using run::EventKind;
using testing::User;

namespace {

QString built(const QString& path) {
    return qEnvironmentVariable("FUSESCOPE_BUILD_DIR") + "/" + path;
}

QString model(const QString& name) {
    return built("tests/models/" + name + ".pt");
}

/// As `fusescope MODEL --device preview --inputs INPUTS --runs RUNS --no-verify` does.
void start(User& user, const QString& path, const std::string& inputs, int runs) {
    user.window().opener().open(
        {path}, {.settings = {.device = "preview"}, .inputs = {inputs}, .runs = runs, .verify = false});
}

void runModel(User& user, const QString& path, const std::string& inputs, int runs) {
    start(user, path, inputs, runs);
    user.settle();
    if (!user.selection().document())
        qFatal("%s", qPrintable(user.window().banner().message()));
}

/// The first of that kind and node in the last call.
run::EventId eventOf(User& user, EventKind kind, ir::NodeId node) {
    const run::Trace& trace = user.document().trace();
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (const run::Event& event = trace.events[id];
            event.kind == kind && event.node == node && event.call == trace.calls.size())
            return id;
    qFatal("Node %d has no such event", node);
}

ir::NodeId firstNode(User& user, ir::PassId pass, std::string_view kind) {
    const ir::Graph graph(user.document().program(), user.window().passes().graphOf(pass));
    for (const ir::Node* node : graph.nodes())
        if (node->kind == kind)
            return node->id;
    qFatal("The graph has no %s", kind.data());
}

QString contentsOf(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? file.readAll() : QString();
}

} // namespace

class TestWindow : public QObject {
    Q_OBJECT

private slots:
    void init() { qputenv("FUSESCOPE_WORKER", built("bin/fusescope-capture").toLocal8Bit()); }

    void showsBeforeAndAfterFusion() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        const ir::Program& program = user.document().program();
        ui::GraphPair& graphs = user.window().workspace().graphs();
        QCOMPARE(graphs.before().pass(), ir::passAt(program, 1, ir::Stage::Profiled));
        QCOMPARE(graphs.after().pass(), ir::passAt(program, 1, ir::Stage::Optimized));
        VERIFY_CONTAINS(user.textOf("Times measured on"), "CPU times");

        const ir::NodeId group = program.groups[1].node;
        QCOMPARE(user.selection().node(), group);
        const int height = graphs.after().nodeRect(group).height();
        user.clickNode(graphs.after(), group, true);
        QVERIFY(graphs.after().nodeRect(group).height() != height);
        user.clickNode(graphs.after(), group, true);
        const int width = graphs.after().nodeRect(group).width();
        user.press(Qt::Key_Minus);
        QVERIFY(graphs.after().nodeRect(group).width() < width);
    }

    void aKernelOfTheChosenVirtualGpuLeadsToItsGroup() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        if (!user.document().run().isVirtual())
            QSKIP("needs a PyTorch for CUDA");
        user.click("Settings");
        user.choose("GPU", "NVIDIA T4");
        user.click("Run");
        VERIFY_CONTAINS(user.textOf("Times measured on"), "Virtual NVIDIA T4");

        const ir::NodeId group = user.document().program().groups[1].node;
        const run::EventId kernel = eventOf(user, EventKind::Kernel, group);
        user.selection().selectNode(0);
        user.clickEvent(kernel);
        QCOMPARE(user.selection().eventId(), kernel);
        QCOMPARE(user.selection().node(), group);
    }

    void verifiesAndComparesFromTheSettings() {
        User user;
        runModel(user, model("one_bad_group"), "f32[64]", 3);
        user.click("Settings");
        user.see<QWidget>("Verify").setFocus();
        user.press(Qt::Key_Space);
        user.click("Run");
        VERIFY_CONTAINS(user.textOf("Findings"), "Results differ");
        VERIFY_CONTAINS(user.textOf("Kernel source"), "fused_mul_frac");

        user.click("Settings");
        user.fill("Variants", "default");
        user.click("Run");
        QCOMPARE(user.rowsOf("Variants"), QStringList({"unoptimized", "default"}));
        user.click("Diff with the baseline");
        VERIFY_CONTAINS(user.textOf("Structure changes"), "GROUPS GAINED IN B: 4");
    }

    void offersToVerifyUntilItHas() {
        User user;
        runModel(user, model("one_bad_group"), "f32[64]", 3);
        VERIFY_CONTAINS(user.textOf("Findings"), "Results not checked");
        user.clickLink("Findings", "Verify");
        VERIFY_CONTAINS(user.textOf("Findings"), "Results differ");
        QVERIFY(!user.textOf("Findings").contains("not checked"));
    }

    void tellsGroupsThatNeverRan() {
        User user;
        runModel(user, model("short_loop"), "f32[8], 3", 4);
        VERIFY_CONTAINS(user.textOf("Findings"), "9 fusion groups; 8 never ran");
        user.clickLink("Findings", "9 fusion groups");
        user.clickTab("Details");
        VERIFY_CONTAINS(user.textOf("Details"), "in no call");
    }

    void tabGoesFromLeftToRightAndShowsWhereItIs() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        user.see<QWidget>("Inputs").setFocus();
        QStringList stops;
        for (int presses = 0; presses < 200 && !stops.contains("Inputs"); ++presses) {
            user.press(Qt::Key_Tab);
            const QWidget* focused = QApplication::focusWidget();
            stops << focused->accessibleName();
            QVERIFY2(!(stops.last() + focused->property("text").toString()).isEmpty(),
                     "It has no name to read out");
            if (stops.last() == "Findings")
                QVERIFY(focused->findChild<QWidget*>("Focus outline"));
        }
        const QStringList wanted{"Findings",      "Before",        "After",
                                 "Kernel source", "Search events", "Timeline table"};
        stops.removeDuplicates();
        stops.removeIf([&](const QString& name) { return !wanted.contains(name); });
        QCOMPARE(stops, wanted);
    }

    void runsAnExampleFromTheWelcomeScreen() {
        User user;
        user.click("A guard that fails");
        VERIFY_CONTAINS(user.rowsOf("Calls strip").join('|'), "guard failed");
        VERIFY_CONTAINS(user.textOf("Kernel source"), "__global__");
    }

    void stepsThroughThePasses() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        const ui::GraphPane& after = user.window().workspace().graphs().after();
        user.clickTab("Passes");
        user.clickTab("IR");
        user.choose("IR shown", "After");
        user.press(Qt::Key_BracketRight);
        QCOMPARE(after.pass(), 1);
        VERIFY_CONTAINS(user.textOf("IR text"), "prim::CallMethod");
        user.clickRow("Passes", user.rowsOf("Passes")[2]);
        QVERIFY(!user.textOf("IR text").contains("prim::CallMethod"));

        bool sawProfiles = false;
        for (qsizetype left = user.rowsOf("Passes").size() - 3; left > 0; --left) {
            const ir::PassId previous = after.pass();
            user.press(Qt::Key_Down);
            QVERIFY(after.pass() > previous);
            sawProfiles = sawProfiles || user.textOf("IR text").contains("prim::profile");
        }
        QVERIFY(sawProfiles);
        QCOMPARE(after.pass(), ir::passAt(user.document().program(), 1, ir::Stage::Optimized));
        VERIFY_CONTAINS(user.textOf("IR text"), "prim::TensorExprGroup");
    }

    void showsCopiesAndSavesAGroupsCuda() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        const ir::Group& group = user.document().program().groups[1];
        ui::GraphPane& after = user.window().workspace().graphs().after();
        user.clickNode(after, user.document().program().guards[group.guard].node);
        VERIFY_CONTAINS(user.textOf("Details"), "f32 tensor, shape [2, 6]");
        user.clickNode(after, group.node);
        const auto& source = user.see<ui::CodeView>("Kernel source");
        VERIFY_CONTAINS(source.lines().at(source.topRow()).text, "__global__");
        VERIFY_CONTAINS(user.textOf("Launch shape"), ">" + ui::qs(group.block) + "<");
        user.click("Copy kernel source");
        QCOMPARE(QGuiApplication::clipboard()->text(), ui::qs(group.source));
        user.click("Save kernel source…");
        user.chooseFile(user.path("kernel"));
        QCOMPARE(contentsOf(user.path("kernel.cu")), ui::qs(group.source));
    }

    void linksEventsNodesAndPython() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        ui::GraphPair& graphs = user.window().workspace().graphs();
        const ir::NodeId sigmoid = firstNode(user, graphs.before().pass(), "aten::sigmoid");
        const ir::NodeId linear = firstNode(user, graphs.after().pass(), "aten::linear");
        user.clickEvent(eventOf(user, EventKind::Node, linear));
        QCOMPARE(user.selection().node(), linear);
        QCOMPARE(user.selection().call(), 3);
        for (const ui::GraphPane* pane : {&graphs.before(), &graphs.after()})
            QVERIFY(pane->rect().intersects(pane->nodeRect(linear)));
        VERIFY_CONTAINS(user.textOf("Details"), "F.linear(");
        VERIFY_CONTAINS(user.textOf("Details"), "f32[6,4] = 0.weight");

        user.clickNode(graphs.before(), sigmoid);
        QVERIFY(user.selection().isRelated(user.document().program().groups[1].node));
        const ui::tracks::TrackView& tracks = *user.window().workspace().timeline().tracks();
        const run::EventId marked = tracks.scene().related.next(0, 0, true);
        QVERIFY(marked != 0);
        QCOMPARE(user.document().trace().events[marked].node, sigmoid);
        user.clickTab("Python");
        VERIFY_CONTAINS(user.markedLines("Python source"), "torch.sigmoid(x * 1.5)");
    }

    void opensASavedSessionWithNoModelOrWorker() {
        User user;
        QVERIFY(QFile::copy(model("mlp"), user.path("modèle 1.pt")));
        runModel(user, user.path("modèle 1.pt"), "f32[2,4]", 3);
        run::Run captured = user.document().run();
        captured.selections.add({.plan = 1, .node = user.selection().node()});
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.chooseFile(user.path("saved"));
        user.press(Qt::Key_W, Qt::ControlModifier);
        QVERIFY(!user.selection().document());
        user.see<QWidget>("saved.fscope"); // Among the recent files.

        QVERIFY(QFile::remove(user.path("modèle 1.pt")));
        qputenv("FUSESCOPE_WORKER", user.path("no worker").toLocal8Bit());
        user.click("Open a file…");
        user.chooseFile(user.path("saved.fscope"));
        QVERIFY(user.document().run() == captured);
        VERIFY_CONTAINS(user.textOf("Kernel source"), "__global__");
        QVERIFY(!user.window().opener().request());
    }

    void infersInputsThenRunsWithOthers() {
        User user;
        user.drop(model("mlp"));
        user.settle();
        VERIFY_CONTAINS(user.textOf("Inputs"), ",4]");
        QVERIFY(!user.window().opener().inputsReason().isEmpty());
        VERIFY_CONTAINS(user.window().banner().message(), user.window().opener().inputsReason().simplified());

        user.click("Change…");
        user.click("Add a set");
        user.fill("input in set 2", "7x4");
        user.click("Run");
        VERIFY_CONTAINS(user.rowsOf("Calls strip").join('|'), "guard failed");
        QCOMPARE(user.document().trace().calls[user.document().trace().calls.size()].inputs, "f32[7,4]");

        const ui::DocumentPtr good = user.selection().document();
        user.fill("Inputs", "f32[2,4], 1, 2");
        user.press(Qt::Key_Return);
        QVERIFY(user.window().banner().isVisible());
        QCOMPARE(user.selection().document(), good);
    }

    void keepsTheSavedGraphWhenInputsAreRefused() {
        User user;
        runModel(user, model("mlp"), "f32[2,4], 1", 1);
        QVERIFY(user.window().banner().isVisible());
        user.clickTab("Modules");
        QVERIFY(user.rowsOf("Modules").contains("1 · Gate"));
        VERIFY_CONTAINS(user.textOf("Details"), "forward(input: Tensor)");
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.chooseFile(user.path("graph.fscope"));
        sessions::Session shown = user.document().session();
        shown.runs[0].selections.add({.plan = 1});
        QVERIFY(importers::openSession(ui::toPath(user.path("graph.fscope"))) == shown);

        user.click("Run settings…");
        user.fill("input in set 1", "2x4");
        user.click("Run");
        QCOMPARE(user.document().trace().calls.size(), 1);
        QVERIFY(!user.window().banner().isVisible());
    }

    void capturesElsewhereFromTheDialog() {
        // It stands for ssh by running its last argument; tests/remote has the real one.
        qputenv("FUSESCOPE_SSH", R"(sh -c 'for last; do :; done; exec sh -c "$last"' ssh)");
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 1);
        QVERIFY(user.document().environment("host").isEmpty());
        user.click("Settings");
        user.fill("Host", "-p 22");
        VERIFY_CONTAINS(user.textOf("Settings fault"), "Expected a host");
        user.fill("Host", "me@gpu1");
        user.fill("Launcher", "env A=1");
        user.fill("Fusescope", "no-such-fusescope");
        VERIFY_CONTAINS(user.textOf("Command line"),
                        "--remote me@gpu1 --launcher 'env A=1' --remote-fusescope no-such");
        user.click("Run");
        VERIFY_CONTAINS(user.window().banner().message(), "There is no fusescope on me@gpu1");

        user.click("Run settings…");
        user.fill("Fusescope", "\"$FUSESCOPE_BUILD_DIR\"/bin/fusescope");

        user.click("Run");
        QVERIFY2(!user.document().environment("host").isEmpty(),
                 qPrintable(user.window().banner().message()));
        QCOMPARE(user.document().environment("model_path"), model("mlp"));
        QCOMPARE(ui::preferences::requestFor(model("mlp")).launcher, "env A=1");
    }

    void exportsAWebPageFromTheMenu() {
        User user;
        runModel(user, model("mlp"), "f32[2,4]", 3);
        const auto pick = [](auto& menu, const QString& text) {
            for (QAction* action : menu.actions())
                if (action->text() == text)
                    QTest::mouseClick(&menu, Qt::LeftButton, {}, menu.actionGeometry(action).center());
        };
        pick(*user.window().menuBar(), "&File");
        QMenu* menu = nullptr;
        for (const char* entry : {"&Export", "Web page…"}) {
            QTRY_VERIFY(QApplication::activePopupWidget() != menu);
            menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
            QVERIFY(menu);
            pick(*menu, entry);
        }
        user.settle();
        user.chooseFile(user.path("mlp.html"));
        QFile page(user.path("mlp.html"));
        QVERIFY(page.open(QIODevice::ReadOnly));
        const QByteArray text = page.readAll();
        QVERIFY(text.contains(">Fusion group 1</text>"));
        QVERIFY(text.contains(user.document().program().groups[1].kernel.c_str()));
    }

    void opensTheOlderExecutorOnItsBailout() {
        User user;
        user.window().opener().open({model("mlp")}, {.settings = {.device = "preview", .executor = "bailout"},
                                                     .inputs = {"f32[2,4]", "f32[3,4]"},
                                                     .runs = 3});
        user.settle();
        QCOMPARE(user.selection().plan(), 1);
        VERIFY_CONTAINS(user.textOf("Details"), "prim::BailOut");
        VERIFY_CONTAINS(user.textOf("Details"), "shape was [3, 4]");
        VERIFY_CONTAINS(user.textOf("Executor design"), "PyTorch 1.5");
    }

    void showsWhereTheModelRaised() {
        User user;
        runModel(user, model("mlp"), "f32[2,5]", 1);
        QVERIFY(user.document().run().failedNode != 0);
        QCOMPARE(user.selection().node(), user.document().run().failedNode);
        VERIFY_CONTAINS(user.window().banner().message(), "cannot be multiplied");
        VERIFY_CONTAINS(user.markedLines("Python source"), "F.linear(");
    }

    void showsTheGraphWhileRunningAndCancels() {
        User user;
        start(user, model("window_loop"), "f32[64]", 1'000'000'000);
        QTRY_VERIFY_WITH_TIMEOUT(user.selection().document(), 120'000);
        QVERIFY(user.window().opener().loader().isLoading());
        QCOMPARE(user.document().run().methods[1].name, "forward");
        QVERIFY(!user.textOf("Activity").isEmpty());
        auto& inputs = user.see<QLineEdit>("Inputs");
        QTest::keyClicks(&inputs, "half typed");
        user.click("Cancel");
        VERIFY_CONTAINS(inputs.text(), "half typed");
        QCOMPARE(user.document().run().outcome, run::Outcome::Cancelled);
        QVERIFY(user.window().workspace().graphs().after().pass() != 0);
    }

    void offersToRunAChangedModel() {
        User user;
        QVERIFY(QFile::copy(model("mlp"), user.path("model.pt")));
        runModel(user, user.path("model.pt"), "f32[2,4]", 2);
        QVERIFY(QFile::copy(model("split_chain"), user.path("next.pt")));
        std::filesystem::rename(ui::toPath(user.path("next.pt")), ui::toPath(user.path("model.pt")));
        QTRY_VERIFY_WITH_TIMEOUT(user.window().banner().isVisible(), 30'000);
        user.settle();
        user.click("Run again");
        QCOMPARE(user.document().program().groups.size(), 2);
    }
};

QTEST_MAIN(TestWindow)
#include "test_window.moc"
