// The window on torch.compile: a dropped Python file, and a recorded command.

#include "core/ir/lineage.h"
#include "tests/ui/window/user.h"
#include "ui/graph/graph_pane.h"
#include "ui/panels/estimate_strip.h"
#include "ui/panels/graph_pair.h"
#include "ui/window/workspace.h"

#include <QFile>
#include <QProcess>
#include <QTest>
#include <QTreeWidget>

using namespace fusescope;
using testing::User;

namespace {

QString written(User& user, const QString& name, const QByteArray& text) {
    QFile file(user.path(name));
    file.open(QFile::WriteOnly);
    file.write(text);
    return file.fileName();
}

} // namespace

class TestCompile : public QObject {
    Q_OBJECT

private slots:
    void aDroppedModelShowsItsBreakAndItsKernels() {
        User user;
        user.drop(written(user, "net.py",
                          "import torch\n"
                          "class Net(torch.nn.Module):\n"
                          "    def __init__(self):\n"
                          "        super().__init__()\n"
                          "        self.layer = torch.nn.Linear(8, 8)\n"
                          "    def forward(self, x):\n"
                          "        y = self.layer(x).relu()\n"
                          "        print(end='')\n"
                          "        return y.sin() * 2\n"));
        user.settle();
        VERIFY_CONTAINS(user.textOf("Findings"), "2 graphs, 1 graph break");
        const ir::Program& program = user.document().program();

        user.clickNode(user.window().workspace().graphs().after(), program.groups[1].node);
        VERIFY_CONTAINS(user.textOf("Kernel source"), "@triton.jit");
        VERIFY_CONTAINS(user.textOf("Launch shape"), "registers");
        user.choose("Form of the source", "TTGIR");
        VERIFY_CONTAINS(user.textOf("Kernel source"), "#ttg.");

        user.clickLink("Findings", "A graph break in forward");
        user.clickTab("Details");
        VERIFY_CONTAINS(user.textOf("Details"), "net.py:8");

        user.clickTab("Python");
        user.clickLine("Python source", "return y.sin() * 2");
        QCOMPARE(user.selection().plan(), program.groups[2].plan);
        QVERIFY(user.selection().isRelated(program.groups[2].node));

        user.clickTab("Estimate");
        VERIFY_CONTAINS(user.textOf("Estimated time"), "would keep an NVIDIA H100 80GB busy for about");
        const analysis::GpuEstimate& estimate = *user.document().overview().estimate;
        auto& strip = user.see<ui::EstimateStrip>("Estimated timeline");
        QTest::mouseClick(&strip, Qt::LeftButton, {}, strip.rectOf(estimate.kernels[1]).center().toPoint());
        QCOMPARE(user.selection().node(), program.groups[1].node);
        QTest::keyClick(&strip, Qt::Key_Right);
        QCOMPARE(user.selection().node(), program.groups[2].node);
        user.clickRow("Estimated kernels", "mm(");
        QCOMPARE(user.selection().eventId(), estimate.kernels[0].id);
        QVERIFY(strip.isVisible());

        user.click("Settings");
        user.choose("Sizes", "Symbolic from the start");
        VERIFY_CONTAINS(user.textOf("Command line"), "--dynamic true");
        user.choose("Compiler", "TorchScript: script");
        QVERIFY(!user.textOf("Command line").contains("--dynamic"));
    }

    void theGraphShowsWhileTheModelStillRuns() {
        User user;
        // The model's first call cannot return before the test has seen its groups.
        user.drop(written(user, "slow.py",
                          "import os, time, torch\n"
                          "@torch.compiler.disable\n"
                          "def wait():\n"
                          "    while not os.path.exists(__file__ + '.seen'):\n"
                          "        time.sleep(0.01)\n"
                          "class Net(torch.nn.Module):\n"
                          "    def __init__(self):\n"
                          "        super().__init__()\n"
                          "        self.layer = torch.nn.Linear(8, 8)\n"
                          "    def forward(self, x):\n"
                          "        y = self.layer(x.sin()).relu()\n"
                          "        if torch.compiler.is_compiling():\n"
                          "            wait()\n"
                          "        return y\n"));
        ui::GraphPane& pane = user.window().workspace().graphs().after();
        // The window selects the first group by itself, and opens it.
        QTRY_VERIFY_WITH_TIMEOUT(user.selection().node() != 0, 100'000);
        const ir::NodeId group = user.selection().node();
        QCOMPARE(group, user.document().program().groups[1].node);
        VERIFY_CONTAINS(user.textOf("Findings"), "the graphs so far");
        for (const analysis::Finding& finding : user.document().overview().findings)
            QCOMPARE(finding.code, "graph-break");
        const auto clickAnother = [&] {
            QWidget& window = user.window();
            for (ir::NodeId node = 1; node <= user.document().program().nodes.size(); ++node)
                if (const QRect box = pane.nodeRect(node); user.selection().node() == group &&
                                                           node != group && box.isValid() &&
                                                           pane.rect().contains(box))
                    QTest::mouseClick(window.windowHandle(), Qt::LeftButton, {},
                                      pane.mapTo(&window, box.center()));
            return user.selection().node() != group;
        };
        QTRY_VERIFY_WITH_TIMEOUT(clickAnother(), 15'000);
        const ir::NodeId chosen = user.selection().node();
        QVERIFY(chosen != 0);

        written(user, "slow.py.seen", "");
        user.settle();
        QCOMPARE(user.document().run().outcome, run::Outcome::Completed);
        QCOMPARE(user.selection().node(), chosen);
        user.clickTab("Kernel");
        VERIFY_CONTAINS(user.textOf("Launch shape"), "registers");
    }

    void aRecordedProgramOpensOnItsEagerStep() {
        User user;
        written(user, "train.py",
                "import torch\n"
                "net = torch.nn.Sequential(*[torch.nn.Linear(8, 8) for _ in range(4)]).cuda()\n"
                "net[0] = torch.compile(net[0], backend='aot_eager')\n"
                "optimizer = torch.optim.SGD(net.parameters(), 0.1)\n"
                "for _ in range(5):\n"
                "    loss = net(torch.ones(2, 8, device='cuda')).sum()\n"
                "    loss.backward()\n"
                "    loss.item()\n"
                "    optimizer.step()\n");
        user.press(Qt::Key_R, Qt::ControlModifier | Qt::ShiftModifier);
        user.fill("Command", qEnvironmentVariable("FUSESCOPE_PYTHON") + " train.py");
        user.fill("Folder", user.path(""));
        user.choose("Plans", "Preview");
        user.click("Record");
        QCOMPARE(user.document().program().plans[user.selection().plan()].kind, ir::PlanKind::Step);
        VERIFY_CONTAINS(user.textOf("Findings"), "5 training steps");
        VERIFY_CONTAINS(user.textOf("Findings"), "launches and 1 wait");

        user.clickLink("Findings", "Show launches by line");
        user.clickLink("Findings", "train.py:8");
        user.clickTab("Python");
        VERIFY_CONTAINS(user.markedLines("Python source"), "loss.item()");

        user.clickRow("Calls strip", "compiling");
        QCOMPARE(user.selection().call(), 1);
        user.clickTab("Modules");
        const auto compiledIn = [&](const QString& module) {
            return user.see<QTreeWidget>("Modules").findItems(module, Qt::MatchRecursive).at(0)->text(2);
        };
        QCOMPARE(compiledIn("1 · Linear"), "none");
        QVERIFY(compiledIn("Sequential · Sequential").endsWith('%'));
    }

    void recordsACommandUntilItIsStoppedAndRemembersIt() {
        User user;
        written(user, "loop.py",
                "import pathlib, time, torch\n"
                "step = torch.compile(lambda x: x.sin(), backend='eager')\n"
                "for size in (2, 2, 3):\n"
                "    step(torch.ones(size))\n"
                "pathlib.Path('ready').touch()\n"
                "time.sleep(600)\n");
        const QString command = qEnvironmentVariable("FUSESCOPE_PYTHON") + " loop.py";
        user.press(Qt::Key_R, Qt::ControlModifier | Qt::ShiftModifier);
        user.fill("Command", command);
        user.fill("Folder", user.path(""));
        user.click("Record", false);
        QTRY_VERIFY_WITH_TIMEOUT(QFile::exists(user.path("ready")), 60'000);
        user.click("Stop");
        user.settle();
        QCOMPARE(user.document().trace().calls.size(), 3);
        VERIFY_CONTAINS(user.textOf("Findings"), "size 0 of x was 3, not 2");
        user.press(Qt::Key_R, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(user.textOf("Command"), command);
    }

    void opensOnTheMemoryOfAProgramThatRanOutOfIt() {
        User user;
        written(
            user, "large.py",
            "import torch\n"
            "layers = [torch.nn.Sequential(torch.nn.Linear(4096, 4096), torch.nn.GELU()) for _ in range(8)]\n"
            "model = torch.nn.Sequential(*layers).cuda()\n"
            "for rows in (1, 2**17):\n"
            "    model(torch.ones(rows, 4096, device='cuda')).sum().backward()\n");
        QProcess::execute(qEnvironmentVariable("FUSESCOPE_BUILD_DIR") + "/bin/fusescope",
                          {"record", "-o", user.path("large.fscope"), "--gpu", "t4", "--no-values", "--",
                           qEnvironmentVariable("FUSESCOPE_PYTHON"), user.path("large.py")});
        user.drop(user.path("large.fscope"));
        user.settle();
        VERIFY_CONTAINS(user.textOf("Findings"), "Out of memory: 2.00 GiB more did not fit");
        // Six tensors of 2 GiB, the weights and their gradients fit in its 14.6 GiB, and a seventh does not.
        VERIFY_CONTAINS(user.textOf("Memory at the chosen moment"), "Out of memory with 13.0 GiB");
        user.clickRow("Tensors that are alive", "4.00 GiB");
        QCOMPARE(user.document().index<ir::Lineage>().latest(user.selection().node())->kind, "aten::gelu");
        user.choose("Stack memory by", "By module");
        user.picture("memory");

        auto& plot = user.see<QWidget>("Memory in use");
        QTest::mouseClick(&plot, Qt::LeftButton, {}, {plot.width() / 2, plot.height() / 2});
        const QString clicked = user.textOf("Memory at the chosen moment");
        QVERIFY2(!clicked.startsWith("Out of memory"), qPrintable(clicked));
        user.press(Qt::Key_Right);
        QVERIFY(user.textOf("Memory at the chosen moment") != clicked);
        user.click("Peak");
        VERIFY_CONTAINS(user.textOf("Memory at the chosen moment"), "The peak, 13.0 GiB");
    }

    void triesAdviceOnARecordedProgramAndShowsItsStartUp() {
        User user;
        written(user, "loop.py",
                "import torch\n"
                "step = torch.compile(lambda x: x.sin(), backend='aot_eager')\n"
                "for size in (2, 3, 3):\n"
                "    step(torch.ones(size))\n");
        user.press(Qt::Key_R, Qt::ControlModifier | Qt::ShiftModifier);
        user.fill("Command", qEnvironmentVariable("FUSESCOPE_PYTHON") + " loop.py");
        user.fill("Folder", user.path(""));
        user.click("Record");
        user.clickTab("Start-up");
        VERIFY_CONTAINS(user.textOf("Start-up in all"), "until the first steady step");
        user.clickRow("Start-up", "(0/1)");
        QCOMPARE(user.document().program().plans[user.selection().plan()].recompilation, 1);
        user.picture("start-up");

        user.clickLink("Findings", "Try this");
        user.click("Record");
        QCOMPARE(user.document().runs().size(), 2U);
        QCOMPARE(user.document().run().label, "With dynamic shapes");
        QVERIFY(!user.textOf("Findings").contains("size 0 of x was 3"));
    }
};

QTEST_MAIN(TestCompile)
#include "test_compile.moc"
