// The Compare view, the diff and checked results, on hand-built sessions.
#include "core/profiler/trace_builder.h"
#include "tests/support/program_builder.h"
#include "tests/ui/window/user.h"
#include "ui/compare/variant_chart.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/code_view.h"
#include "ui/window/preferences.h"
#include "ui/window/run_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QTest>
#include <QTreeWidget>

using namespace fusescope;
using namespace fusescope::run;
using testing::User;

namespace {

/// Its second call is steady. In it the group's node launches one kernel.
Run timedRun(std::int64_t kernelNs) {
    Run run{.name = "model.pt",
            .frontend = Frontend::TorchScript,
            .device = Device::Cuda,
            .gpuMeasured = true,
            .outcome = Outcome::Completed};
    run.program = testing::fusedProgram().program;
    run.program.groups[1].source = "extern \"C\" __global__ void fused_sin_add() {}\n";
    const ir::NodeId node = run.program.groups[1].node;
    run.trace.calls.add({.inputs = "f32[2,4]", .optimized = true});
    run.trace.calls.add({.inputs = "f32[2,4]", .end = 2 * kernelNs, .groupsRun = 1});
    run.trace.memory.add({10, 0, 4000});
    profiler::TraceBuilder builder(run.trace);
    const TrackId thread = builder.track({TrackKind::Thread, 1, 1, "main"});
    const TrackId stream = builder.track({TrackKind::Stream, 0, 7, "Stream 7"});
    run.trace.events.add(
        {0, 50, 0, node, 2, builder.name("prim::TensorExprGroup"), thread, 0, EventKind::Node});
    run.trace.events.add({5, 45, 1, node, 2, builder.name("<b>op</b>"), thread, 0, EventKind::Op});
    run.trace.events.add(
        {50, 50 + kernelNs, 2, node, 2, builder.name("nvjet_gemm"), stream, 0, EventKind::Kernel});
    return run;
}

Run variant(const std::string& name, std::int64_t callNs, double error) {
    Run run = timedRun(callNs / 2);
    run.setup.variant = name;
    Measurement measured{.warmUpNs = 9 * callNs, .largestError = error};
    for (int round = -5; round <= 5; ++round)
        measured.roundsNs.push_back(callNs + callNs * round / 100);
    run.measurements.add(measured);
    return run;
}

std::vector<Run> comparison() {
    Run failed{.name = "model.pt", .outcome = Outcome::Raised, .error = "<b>No</b> half here\nat model.py:3"};
    failed.setup.variant = "fp16";
    return {variant("unoptimized", 100'000, 0), variant("default", 98'000, 0),
            variant("frozen", 50'000, 1e-6), variant("bf16", 9'000'000, 0.5), failed};
}

QString save(User& user, std::vector<Run> runs, const QString& name) {
    sessions::writeSession({std::move(runs)}, ui::toPath(user.path(name)));
    return user.path(name);
}

void open(User& user, std::vector<Run> runs) {
    user.drop(save(user, std::move(runs), "open.fscope"));
    user.settle();
    QVERIFY2(user.selection().document(), qPrintable(user.window().banner().message()));
}

/// Row -1 is the header.
QString cells(User& user, const QString& table, int row) {
    const auto& tree = user.see<QTreeWidget>(table);
    const QTreeWidgetItem* item = row < 0 ? tree.headerItem() : tree.topLevelItem(row);
    QStringList texts;
    for (int column = 0; item && column < tree.columnCount(); ++column)
        texts << item->text(column).trimmed();
    return texts.join('|');
}

} // namespace

class TestCompare : public QObject {
    Q_OBJECT

private slots:
    void opensOnTheTableWithTheWinnersLines() {
        User user;
        open(user, comparison());
        VERIFY_CONTAINS(user.textOf("Conclusion"), "frozen wins");
        QCOMPARE(
            cells(user, "Variants", -1),
            "Variant|Steady median|95% interval|Speed-up|Warm-up|Compiling|Pays after|Compilations|Settles "
            "at|Worst call|Groups|Launches|Waits|Peak memory|Tensor cores|Largest error|Result");
        VERIFY_CONTAINS(cells(user, "Variants", 2), "frozen|50.0 µs|48.0 µs to 52.0 µs|2.00×|450 µs|");
        VERIFY_CONTAINS(cells(user, "Variants", 2), "|1|1|0|3.91 KiB|100%|1e-06|faster: the winner");
        VERIFY_CONTAINS(cells(user, "Variants", 1), "|within noise");
        user.click("Copy Python");
        VERIFY_CONTAINS(QApplication::clipboard()->text(), "model = torch.jit.freeze(model.eval())\n");
        user.click("Copy C++");
        VERIFY_CONTAINS(QApplication::clipboard()->text(), "torch::jit::freeze(model);");

        user.clickRow("Variants", "fp16");
        VERIFY_CONTAINS(cells(user, "Variants", 4), "|–|failed: <b>No</b> half here");
        QCOMPARE(user.textOf("Why it failed"), "<b>No</b> half here\nat model.py:3");
        QVERIFY(!user.see<QPushButton>("Open variant").isEnabled());
    }

    void chartsEachMeasure() {
        User user;
        open(user, comparison());
        auto& chart = user.see<ui::VariantChart>("Variants chart");
        QVERIFY(std::abs(chart.barOf(0).width() / chart.barOf(2).width() - 2) < 0.01);
        QVERIFY2(chart.barOf(0).width() > 100, "A slow variant flattens the others");
        VERIFY_CONTAINS(chart.accessibleDescription(), "default: 98.0 µs, within noise");
        user.clickTab("Speed-up");
        QVERIFY(std::abs(chart.barOf(2).width() / chart.barOf(0).width() - 2) < 0.01);
        QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.barOf(1).center().toPoint());
        QCOMPARE(user.textOf("Chosen variant"), "To apply default");
    }

    void aPreviewHasNoSpeedUp() {
        std::vector<Run> runs = comparison();
        runs.pop_back();
        for (Run& run : runs) {
            run.device = Device::Preview;
            run.gpuMeasured = false;
            run.trace.gpus.add({.name = "Virtual NVIDIA H100 80GB"});
            run.measurements[1].roundsNs.clear();
        }
        User user;
        open(user, runs);
        QCOMPARE(cells(user, "Variants", -1),
                 "Variant|Compilations|Settles at|Worst "
                 "call|Groups|Launches|Waits|Peak memory|Tensor cores|Largest error|Result");
        VERIFY_CONTAINS(user.textOf("Conclusion"), "not its speed");
    }

    void aVariantOpensAsASessionAndLeadsBack() {
        User user;
        open(user, comparison());
        user.press(Qt::Key_Up);
        user.press(Qt::Key_Return);
        QCOMPARE(user.document().run().setup.variant, "default");
        VERIFY_CONTAINS(user.textOf("Kernel source"), "fused_sin_add");
        user.clickTab("Compare");
        QCOMPARE(user.textOf("Chosen variant"), "To apply default");
        user.choose("Run", "fp16");
        VERIFY_CONTAINS(user.textOf("Findings"), "<b>No</b> half here");
        user.press(Qt::Key_F6);
        QCOMPARE(user.textOf("Chosen variant"), "Why fp16 failed");
        open(user, {timedRun(1000)});
        VERIFY_CONTAINS(user.textOf("Kernel source"), "fused_sin_add");
    }

    void aVariantsSourceOpensAtItsKernel() {
        std::vector<Run> runs = comparison();
        const QString line = QString("a long line ").repeated(9) + '\n';
        runs[2].program.groups[1].source =
            (line.repeated(40) + "__global__\n" + line.repeated(40)).toStdString();
        User user;
        open(user, runs);
        user.click("Open as a session");
        user.window().resize(1366, 768);
        user.settle();
        QCOMPARE(user.see<ui::CodeView>("Kernel source").topRow(), 40);
    }

    void diffsTwoVariants() {
        User user;
        open(user, comparison());
        user.click("Diff with the baseline");
        QCOMPARE(user.textOf("Change"), "Time per call: 100 µs in A, 50.0 µs in B. B takes 50% less.");
        user.clickTab("Compare");
        user.press(Qt::Key_Up, Qt::ShiftModifier);
        user.click("Diff these two");
        VERIFY_CONTAINS(user.textOf("Change"), "98.0 µs in A, 50.0 µs in B");
        user.choose("Run B", "bf16");
        user.click("Swap");
        VERIFY_CONTAINS(user.textOf("Change"), "9.00 ms in A, 98.0 µs in B");
        user.clickTab("Kernels");
        QCOMPARE(cells(user, "Time changes", 0), "nvjet_gemm||4.50 ms|49.0 µs|-4.45 ms|-99%|");
        user.clickRow("Time changes", "nvjet_gemm");
        user.press(Qt::Key_Return);
        QCOMPARE(user.document().run().setup.variant, "default");
        QCOMPARE(user.selection().eventId(), 3);
        user.clickTab("Diff");
        user.click("Close the diff");
        VERIFY_CONTAINS(user.textOf("Conclusion"), "frozen wins");
    }

    void diffsWithAnotherFile() {
        Run later = timedRun(3000);
        later.environment["torch"] = "<i>9</i>";
        later.program.groups[1].ops.pop_back();
        later.trace.guardOutcomes.add({1, 1, 0, 2, 0, "shape", "[2, 4]", "[3, 4]"});
        User user;
        open(user, {timedRun(1000)});
        user.press(Qt::Key_D, Qt::ControlModifier);
        user.chooseFile(save(user, {later}, "later.fscope"));
        VERIFY_CONTAINS(user.textOf("Change"), "2.00 µs in A, 6.00 µs in B. The difference may be noise.");
        for (const char* part :
             {"GROUPS GAINED IN B: 1", "GROUPS LOST FROM A: 1", "shape [3, 4], not [2, 4]", "<i>9</i>"})
            VERIFY_CONTAINS(user.textOf("Structure changes"), part);
        user.clickTab("Ops");
        QCOMPARE(user.rowsOf("Time changes"), QStringList{"<b>op</b>"});
        user.fill("Filter the changes", "nothing");
        QVERIFY(user.rowsOf("Time changes").isEmpty());
        user.selection().clear();
        user.clickLink("Structure changes", "Group 1");
        QCOMPARE(user.selection().node(), later.program.groups[1].node);
        VERIFY_CONTAINS(user.textOf("Kernel source"), "fused_sin_add");
    }

    void aPairOpensAsADiffAndABadFileLosesNothing() {
        User user;
        QFile trace(user.path("trace.json"));
        QVERIFY(trace.open(QIODevice::WriteOnly));
        trace.write(QByteArray("[{'ph': 'X', 'cat': 'user_annotation', 'name': 'ProfilerStep#1', 'ts': 0, "
                               "'dur': 9, 'pid': 1, 'tid': 1},"
                               "{'ph': 'X', 'cat': 'kernel', 'name': 'triton_0', 'ts': 1, 'dur': 4, 'pid': "
                               "0, 'tid': 7, 'args': {'stream': 7}}]")
                        .replace('\'', '"'));
        trace.close();
        user.window().opener().open({save(user, {timedRun(1000)}, "a.fscope"), trace.fileName()});
        user.settle();
        VERIFY_CONTAINS(user.textOf("Change"), "GPU busy time per call: 1.00 µs in A, 4.00 µs in B");
        user.clickTab("Kernels");
        QCOMPARE(user.rowsOf("Time changes"), QStringList({"triton_0", "nvjet_gemm"}));
        QVERIFY(trace.resize(0));
        user.press(Qt::Key_D, Qt::ControlModifier);
        user.chooseFile(trace.fileName());
        VERIFY_CONTAINS(user.window().banner().message(), "empty");
        QCOMPARE(user.rowsOf("Time changes").size(), 2);
    }

    void aMismatchShowsItsGroupBesideItsSource() {
        Run run = timedRun(1000);
        ir::Group culprit = run.program.groups[1];
        run.program.groups[1].node = testing::fusedProgram().node("relu");
        culprit.source = "extern \"C\" __global__ void fused_frac() {}\n";
        run.mismatches.add(
            {1, false, "output", "fusion group", run.program.groups.add(culprit), "3 of 8 differ."});
        run.checks.add({run::Check::Against::Unoptimized, "Outputs of 1 call"});
        run.checks.add({run::Check::Against::File, "Outputs", "y.npy"});
        User user;
        open(user, {run});
        for (const bool clicked : {false, true}) {
            if (clicked) {
                user.selection().clear();
                user.clickTab("Python");
                user.clickLink("Findings", "The answer changes");
            }
            QCOMPARE(user.selection().node(), culprit.node);
            VERIFY_CONTAINS(user.textOf("Kernel source"), "fused_frac");
        }
        for (const char* part : {"Results differ. Checked: Outputs of 1 call",
                                 "No difference found. Checked: Outputs against y.npy", "3 of 8 differ."})
            VERIFY_CONTAINS(user.textOf("Findings"), part);
    }

    void theRunDialogChecksOrCompares() {
        User user;
        ui::RunDialog dialog({.settings = {.target = {"/models/a.pt"}}}, {}, &user.window());
        dialog.open();
        user.settle();
        user.see<QWidget>("Verify").setFocus();
        user.press(Qt::Key_Space);
        user.fill("Save I/O", "io");
        user.fill("Expect", user.path("absent.npy"));
        VERIFY_CONTAINS(user.textOf("Settings fault"), "absent.npy does not exist");
        user.fill("Expect", '"' + user.path("") + '"');
        for (const char* part : {"fusescope capture", "--no-verify --expect /", "--save-io io"})
            VERIFY_CONTAINS(user.textOf("Command line"), part);
        ui::preferences::rememberRequest(dialog.request());
        const run::Request remembered = ui::preferences::requestFor("/models/a.pt");
        QVERIFY(remembered.verify == false && !remembered.expect.empty() && remembered.saveIo.empty());

        user.fill("Variants", "Default, frozen+");
        VERIFY_CONTAINS(user.textOf("Settings fault"), "There is no variant");
        for (QAction* each : dialog.findChild<QMenu*>()->actions())
            if (each->text().startsWith("fp16"))
                each->trigger();
        QCOMPARE(user.textOf("Command line"),
                 "fusescope compare /models/a.pt -o a.fscope --variants default,frozen+fp16");
        QVERIFY(!user.see<QLineEdit>("Expect").isEnabled());
        user.choose("Executor", "Bailouts");
        VERIFY_CONTAINS(user.textOf("Settings fault"), "profiling executor");
    }
};

QTEST_MAIN(TestCompare)
#include "test_compare.moc"
