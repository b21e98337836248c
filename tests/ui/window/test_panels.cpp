// The window on a hand-built session: it needs neither PyTorch nor a model.
#include "core/ir/printer.h"
#include "tests/support/program_builder.h"
#include "tests/ui/window/user.h"
#include "ui/panels/findings_panel.h"
#include "ui/widgets/call_looks.h"
#include "ui/widgets/code_view.h"
#include "ui/window/preferences.h"
#include "ui/window/run_bar.h"
#include "ui/window/run_dialog.h"
#include "ui/window/workspace.h"

#include <QClipboard>
#include <QDockWidget>
#include <QLabel>
#include <QPushButton>
#include <QTest>
#include <QTextDocumentFragment>

#include <QTreeWidget>
#include <cmath>

using namespace fusescope;
using testing::User;

namespace {

ir::NodeId node(const std::string& label) {
    return testing::fusedProgram().node(label);
}

run::Run sampleRun() {
    run::Run run{.name = "model.pt",
                 .frontend = run::Frontend::TorchScript,
                 .outcome = run::Outcome::Completed,
                 .program = testing::fusedProgram().program};
    ir::Program& program = run.program;
    program.sources[1] = {ir::SourceKind::Saved, "model.py", 7,
                          "y = x.sin()\nreturn y + x\n\n\n\n\n\nz = self.block(x)\nreturn z.relu_()\n"};
    program.groups[1].source =
        "#define NAN 0\n\nextern \"C\" __global__\nvoid fused_sin_add(float* tx, float* aten_add) {\n"
        "  float v = sinf(tx[i]);\n  aten_add[i] = v + tx[i];\n}\n";
    program.builds.add({1, "sm_80", ".visible .entry fused_sin_add(", 18, 0});
    program.refusals.add({1, node("relu"), "in-place", "It writes to its input."});
    run::Trace& trace = run.trace;
    trace.calls.add({.inputs = "f32[2,4]", .start = 0, .end = 100, .profiled = true});
    trace.calls.add({.inputs = "f32[2,4]",
                     .start = 100,
                     .end = 900,
                     .passesNs = 300,
                     .compilationNs = 400,
                     .optimized = true,
                     .groupsCompiled = 1,
                     .groupsRun = 1});
    trace.calls.add({.inputs = "f32[2,4]", .start = 900, .end = 910, .groupsRun = 1});
    trace.calls.add({.inputs = "f32[2,4]", .start = 910, .end = 930, .groupsRun = 1});
    trace.calls.add({.inputs = "f32[3,4]", .start = 930, .end = 990, .profiled = true});
    for (const run::CallId call : {2, 3, 4})
        trace.guardOutcomes.add({.call = call, .guard = 1, .passes = 1});
    trace.guardOutcomes.add({.call = 5,
                             .guard = 1,
                             .failures = 1,
                             .property = "shape",
                             .expected = "[2, 4]",
                             .actual = "[3, 4]"});
    return run;
}

void open(User& user, run::Run run = sampleRun()) {
    sessions::writeSession({{std::move(run)}}, ui::toPath(user.path("sample.fscope")));
    user.drop(user.path("sample.fscope"));
    user.settle();
    QVERIFY2(user.selection().document(), qPrintable(user.window().banner().message()));
}

QString passName(User& user, ir::PassId pass) {
    return pass ? QString::fromStdString(user.document().program().passes[pass].name) : QString();
}

QString compared(User& user) {
    return passName(user, user.window().passes().before()) + " > " +
           passName(user, user.window().passes().after());
}

/// As WCAG defines it.
double contrast(const QColor& first, const QColor& second) {
    const auto luminance = [](const QColor& color) {
        const auto linear = [](double part) {
            return part <= 0.04045 ? part / 12.92 : std::pow((part + 0.055) / 1.055, 2.4);
        };
        return 0.2126 * linear(color.redF()) + 0.7152 * linear(color.greenF()) +
               0.0722 * linear(color.blueF()) + 0.05;
    };
    return std::max(luminance(first) / luminance(second), luminance(second) / luminance(first));
}

} // namespace

class TestPanels : public QObject {
    Q_OBJECT

private slots:
    void stepsOverPassesThatChangedNothing() {
        User user;
        open(user);
        QCOMPARE(compared(user), "Profiled > Optimized");
        QStringList steps;
        for (int step = 0; step < 6; ++step) {
            user.press(Qt::Key_BracketRight);
            steps << compared(user);
        }
        QCOMPARE(steps, QStringList({" > Saved", "Saved > Inlined", "Inlined > Profiled",
                                     "Profiled > FuseTensorExprs", "FuseTensorExprs > Optimized",
                                     "FuseTensorExprs > Optimized"}));
        user.clickTab("Passes");
        QVERIFY(!user.rowsOf("Passes").contains("4  ConstantPropagation"));
        user.click("Show 1 that changed nothing");
        user.clickRow("Passes", "4  ConstantPropagation");
        QCOMPARE(compared(user), "Profiled > ConstantPropagation");
        user.clickRow("Plans", "Fallback of guard 1");
        QCOMPARE(compared(user), " > Profiling");
    }

    void walksThroughAPassesChanges() {
        User user;
        open(user);
        user.clickTab("Passes");
        user.clickRow("Passes", "Profiled");
        user.clickTab("IR");
        user.press(Qt::Key_N);
        const ir::NodeId first = user.selection().node();
        user.press(Qt::Key_N);
        QVERIFY(user.selection().node() != first);
        const auto& text = user.see<ui::CodeView>("IR text");
        QVERIFY(!text.selectedRows().empty());
        for (const int row : text.selectedRows())
            QVERIFY(text.lines()[row].mark != ui::CodeLine::Mark::None);
        user.press(Qt::Key_N, Qt::ShiftModifier);
        QCOMPARE(user.selection().node(), first);
    }

    void shortensTypesButCopiesThemWhole() {
        User user;
        open(user);
        user.clickTab("IR");
        user.choose("IR shown", "Before");
        VERIFY_CONTAINS(user.textOf("IR text"), "profiled_type=f32[2,4]]");
        user.click("Copy IR text");
        const ir::Program& program = user.document().program();
        QCOMPARE(QGuiApplication::clipboard()->text().toStdString(),
                 ir::printGraph({program, program.passes[3].graph}));
        user.click("Full types");
        QCOMPARE(user.textOf("IR text") + '\n', QGuiApplication::clipboard()->text());
    }

    void leadsFromAFindingToItsEvidence() {
        User user;
        open(user);
        const auto& findings = user.document().overview().findings;
        const auto guard = std::find_if(findings.begin(), findings.end(),
                                        [](const auto& each) { return each.code == "guard-failure"; });
        QVERIFY(guard != findings.end());
        user.clickLink("Findings", ui::qs(guard->title));
        VERIFY_CONTAINS(user.textOf("Findings"), ui::qs(guard->advice));
        QCOMPARE(user.selection().node(), node("check"));
        QCOMPARE(user.selection().call(), 5);
        VERIFY_CONTAINS(user.textOf("Details"), "Guard 1");
    }

    void linksPythonAndNodesBothWays() {
        User user;
        open(user);
        user.clickTab("Python");
        QCOMPARE(user.markedLines("Python source"), "y = x.sin()\nreturn y + x\nz = self.block(x)");
        const auto& lines = user.see<ui::CodeView>("Python source").lines();
        QCOMPARE(lines.front().mark, ui::CodeLine::Mark::Fused);
        QCOMPARE(lines.back().mark, ui::CodeLine::Mark::None);
        user.clickLine("Python source", "self.block");
        QCOMPARE(user.selection().node(), node("sin"));
        user.clickLine("Python source", "self.block");
        QCOMPARE(user.selection().node(), node("add"));
        user.clickLine("Python source", "relu_");
        user.clickTab("Details");
        VERIFY_CONTAINS(user.textOf("Details"), "It writes to its input.");
    }

    void marksAMemberInItsKernel() {
        User user;
        open(user);
        VERIFY_CONTAINS(QTextDocumentFragment::fromHtml(user.textOf("Launch shape")).toPlainText(),
                        "18 registers, no spills on sm_80");
        user.clickTab("Details");
        user.clickLink("Details", "sin");
        VERIFY_CONTAINS(user.textOf("Details"), "FuseTensorExprs: taken into Fusion group 1");
        VERIFY_CONTAINS(user.textOf("Details"), "Profiled: its inputs changed");
        user.clickTab("Kernel");
        QCOMPARE(user.markedLines("Kernel source"), "float v = sinf(tx[i]);");
        user.clickLine("Python of the kernel", "return y + x");
        QCOMPARE(user.selection().node(), node("add"));
        QCOMPARE(user.markedLines("Kernel source"), "aten_add[i] = v + tx[i];");
        user.choose("Form of the source", "PTX");
        VERIFY_CONTAINS(user.textOf("Kernel source"), ".entry");
        user.clickTab("Details");
        VERIFY_CONTAINS(user.textOf("Details"), "int = 1");
    }

    void leadsFromAFailedCallToItsGuardAndFallback() {
        User user;
        open(user);
        QCOMPARE(user.rowsOf("Calls strip"),
                 QStringList({"1  profiling", "2  compiling", "3–4  fused", "5  guard failed"}));
        QCOMPARE(user.document().overview().calls.settledAt(), 0);
        user.clickRow("Calls strip", "guard failed");
        VERIFY_CONTAINS(user.textOf("Details").simplified(), "%x shape [2, 4] [3, 4]");
        user.clickLink("Details", "Guard 1");
        VERIFY_CONTAINS(user.textOf("Details"),
                        "f32 tensor, shape [2, 4], strides [4, 1], on cuda:0, not requiring grad");
        VERIFY_CONTAINS(user.textOf("Details").simplified(),
                        "Calls 2–4 passed Call 5 failed: shape was [3, 4]");
        user.clickLink("Details", "Fallback of guard 1");
        QCOMPARE(user.selection().plan(), 2);
        user.press(Qt::Key_Left, Qt::AltModifier);
        QCOMPARE(compared(user), "Profiled > Optimized");
        user.press(Qt::Key_Right, Qt::AltModifier);
        QCOMPARE(user.selection().plan(), 2);
        user.clickTab("Calls");
        QCOMPARE(user.see<QTreeWidget>("Calls table").findItems("shape [3, 4], not [2, 4]", {}, 7).size(), 1);
        user.clickRow("Calls table", "compiling");
        VERIFY_CONTAINS(user.textOf("Details").simplified(),
                        "Passes 300 ns · 38% Kernel compilation 400 ns · 50% Running 100 ns");
    }

    void findsNodesAndCommands() {
        User user;
        open(user);
        user.press(Qt::Key_F, Qt::ControlModifier);
        user.type("model.py:15");
        user.press(Qt::Key_Return);
        QCOMPARE(user.selection().node(), node("relu"));
        user.press(Qt::Key_K, Qt::ControlModifier);
        user.type("dark");
        user.press(Qt::Key_Return);
        QVERIFY(ui::theme().isDark());
        QVERIFY(ui::preferences::prefersDark());
        user.clickTab("Modules");
        user.clickRow("Modules", "block");
        QCOMPARE(user.selection().node(), node("sin"));
    }

    void showsAModelsTextAsText() {
        const std::string markup = "<b>bold</b> & <img src=x>";
        run::Run run = sampleRun();
        run.program.groups[1].kernel = run.program.groups[1].grid = markup;
        run.warnings.add(markup);
        User user;
        open(user, run);
        VERIFY_CONTAINS(QTextDocumentFragment::fromHtml(user.textOf("Launch shape")).toPlainText(),
                        markup.c_str());
        user.clickTab("Details");
        VERIFY_CONTAINS(user.textOf("Details"), markup.c_str());
        for (const QLabel* label : user.window().banner().findChildren<QLabel*>())
            QVERIFY(label->text().isEmpty() || label->textFormat() == Qt::PlainText);
    }

    void keepsWhatIsOpenWhenAFileIsRefused() {
        User user;
        open(user);
        const ui::DocumentPtr before = user.selection().document();
        QFile empty(user.path("empty.pt"));
        QVERIFY(empty.open(QIODevice::WriteOnly));
        user.drop(empty.fileName());
        user.settle();
        QVERIFY(user.window().banner().isVisible());
        VERIFY_CONTAINS(user.window().banner().message(), "is empty");
        QCOMPARE(user.selection().document(), before);
        QCOMPARE(ui::preferences::recentFiles(), QStringList{user.path("sample.fscope")});
    }

    void givesATraceTheWholeWindow() {
        User user;
        QFile trace(user.path("trace.json"));
        QVERIFY(trace.open(QIODevice::WriteOnly));
        trace.write("{\"traceEvents\": [{\"ph\": \"X\", \"cat\": \"cpu_op\", \"name\": \"aten::mm\", "
                    "\"pid\": 1, \"tid\": 1, \"ts\": 5, \"dur\": 9}]}");
        trace.close();
        user.drop(trace.fileName());
        user.settle();
        QVERIFY2(user.selection().document(), qPrintable(user.window().banner().message()));
        QVERIFY(user.see<QWidget>("Calls strip").mapTo(&user.window(), QPoint()).y() < 150);
        user.clickEvent(1);
        QCOMPARE(user.selection().eventId(), 1);
        open(user);
        QVERIFY(user.see<QWidget>("Calls strip").mapTo(&user.window(), QPoint()).y() > 500);
        VERIFY_CONTAINS(user.textOf("Kernel source"), "fused_sin_add");
    }

    void explainsATraceWithShapesAndStacks() {
        QString events =
            R"({"ph": "X", "cat": "python_function", "name": "nn.Module: Gate_0", "pid": 1, "tid": 1, "ts": 0, "dur": 130},
            {"ph": "X", "cat": "python_function", "name": "net.py(14): forward", "pid": 1, "tid": 1, "ts": 1, "dur": 128})";
        for (int at = 1; at <= 12; ++at)
            events +=
                QString(
                    R"(, {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": %1, "dur": 8,
                    "args": {"Input Dims": [[4096, 4096], [4096, 4096]], "Input type": ["c10::Half", "c10::Half"]}},
                {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": %1, "dur": 4,
                    "args": {"correlation": %1}},
                {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": %2, "dur": 200,
                    "args": {"correlation": %1}})")
                    .arg(10 * at)
                    .arg(200 * at - 180);
        User user;
        QFile trace(user.path("trace.json"));
        QVERIFY(trace.open(QIODevice::WriteOnly));
        trace.write(
            (R"({"deviceProperties": [{"id": 0, "name": "NVIDIA H200"}], "traceEvents": [)" + events + "]}")
                .toUtf8());
        trace.close();
        user.drop(trace.fileName());
        user.settle();
        user.clickTab("Modules");
        user.clickRow("Modules", "Gate_0");
        QCOMPARE(user.selection().node(), 1);
        user.clickTab("Roofline");
        const QString row = user.rowsOf("Roofline table").join("\n");
        VERIFY_CONTAINS(row, "mm(f16[4096,4096], f16[4096,4096])");
        QCOMPARE(user.see<QTreeWidget>("Roofline table").topLevelItem(0)->text(8), "net.py:14");
        user.clickTab("Timeline");
        user.click("Critical path");
        VERIFY_CONTAINS(user.textOf("Timeline matches"), "2.41 ms: kernels 100%");
        user.click("Critical path");
        QVERIFY(user.window().findChild<QLabel*>("Timeline matches")->isHidden());
    }

    void remembersItsDocks() {
        User user;
        user.window().rememberLayout();
        open(user);
        user.press(Qt::Key_K, Qt::ControlModifier);
        user.type("timeline and calls");
        user.press(Qt::Key_Return);
        user.window().close();
        ui::MainWindow again;
        again.rememberLayout();
        QVERIFY(again.findChild<QDockWidget*>("Timeline and calls")->isHidden());
        QVERIFY(!again.findChild<QDockWidget*>("Details and source")->isHidden());
    }

    void checksArgumentsAsTheyAreTyped() {
        User user;
        Table<run::Method> methods;
        methods.add({"forward",
                     {{"x", "Tensor"}, {"mask", "Optional[Tensor]", "None"}, {"gain", "float", "2."}},
                     "Tensor"});
        ui::RunDialog dialog({.settings = {.target = {"/models/a b.pt"}}, .inputs = {"2x4, gain=3"}}, methods,
                             &user.window());
        dialog.open();
        user.settle();
        QCOMPARE(user.textOf("x in set 1"), "f32[2,4]");
        user.click("Add a set");
        user.fill("x in set 2", "f32[3,");
        VERIFY_CONTAINS(user.textOf("Input fault"), "x in set 2: ");
        user.press(Qt::Key_Return);
        QVERIFY(dialog.isVisible());
        user.type("4]");
        user.fill("gain in set 2", "");
        user.fill("Strategy", "dynamic:3");
        user.choose("Architecture", "sm_80");
        QCOMPARE(dialog.request().inputs, (std::vector<std::string>{"f32[2,4], gain=3.0", "f32[3,4]"}));
        for (const char* part : {"'/models/a b.pt'", "--strategy dynamic:3", "--arch sm_80"})
            VERIFY_CONTAINS(user.textOf("Command line"), part);
        user.click("Run");
        QCOMPARE(dialog.result(), QDialog::Accepted);

        ui::preferences::rememberRequest(dialog.request());
        QVERIFY(ui::preferences::requestFor("/models/a b.pt").settings == dialog.request().settings);
        QCOMPARE(ui::preferences::requestFor("/models/a b.pt").inputs, dialog.request().inputs);
        QVERIFY(ui::preferences::requestFor("/models/other.pt").inputs.empty());
    }

    void splitsInputSetsOutsideQuotes() {
        QCOMPARE(ui::splitInputSets(" f32[2], \"a;\\\";\" ; 'b;' ;"),
                 (std::vector<std::string>{"f32[2], \"a;\\\";\"", "'b;'"}));
    }

    void textIsLegibleInBothThemes() {
        using ui::Role;
        for (const bool dark : {true, false}) {
            ui::theme().apply(dark);
            const ui::Colors& colors = ui::theme().colors();
            for (const QColor& text :
                 {colors.text, colors.muted, colors.accent, colors.added, colors.removed, colors.changed,
                  colors.keyword, colors.type, colors.literal, colors.function})
                QVERIFY2(contrast(text, colors.base) >= 4.5, qPrintable(text.name()));
            for (const Role role : {Role::Op, Role::Guard, Role::Fallback, Role::Group, Role::Profile})
                QVERIFY(contrast(ui::theme().colors(role).text, ui::theme().colors(role).fill) >= 4.5);
            QVERIFY(contrast(colors.text, ui::theme().heat(1)) >= 4.5);
        }
    }
};

QTEST_MAIN(TestPanels)
#include "test_panels.moc"
