// The jobs of docs/walkthroughs.md, by clicks alone on a small laptop's screen, and the panels that say where
// time goes. With FUSESCOPE_PICTURES set to a folder, they leave screenshots there.

#include "core/support/zip_archive.h"
#include "tests/ui/window/user.h"
#include "ui/model/notes.h"
#include "ui/panels/calls_chart.h"
#include "ui/panels/roofline_plot.h"
#include "ui/panels/steps_panel.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/window/workspace.h"

#include <QApplication>
#include <QScrollBar>
#include <QTableView>
#include <QTest>
#include <QTreeWidget>

using namespace fusescope;
using testing::User;

namespace {

/// The file holds several models, so the window asks which.
void openModel(User& user, const QString& file, const QString& model, const QString& inputs) {
    user.window().resize(1366, 768);
    QFile::copy(qEnvironmentVariable("FUSESCOPE_BUILD_DIR") + "/share/fusescope/examples/" + file,
                user.path(file));
    user.drop(user.path(file));
    user.settle();
    VERIFY_CONTAINS(user.window().banner().message(), model);
    user.click("Run settings…");
    user.fill("Model", model);
    user.fill("Arguments in set 1", inputs);
}

void runIt(User& user) {
    user.click("Run");
    user.settle();
    QVERIFY2(user.window().opener().status() == ui::Opener::Status::Fine,
             qPrintable(user.window().banner().message()));
}

void follow(User& user, const QString& button) {
    user.clickLink("Findings", button);
    user.settle();
}

/// Returns the difference that the bundle holds.
QString exportProof(User& user) {
    user.click("Export");
    user.click("Include the &model");
    user.click("Export…");
    user.chooseFile(user.path("proof.zip"));
    user.settle();
    return QString::fromStdString(
        ZipArchive(user.path("proof.zip").toStdString()).whole("difference.txt").value_or(""));
}

} // namespace

class TestWalkthroughs : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() {
        qputenv("FUSESCOPE_WORKER", qgetenv("FUSESCOPE_BUILD_DIR") + "/bin/fusescope-capture");
    }

    void latencySpikesInADetector() {
        User user;
        openModel(user, "slow_models.py", "Post",
                  "f32[N,80], f32[N,1], f32[N,4], f32[N,4]:0..800, N=1000..3000");
        user.choose("Compiler", "TorchScript: script");
        user.picture("dialog");
        runIt(user);
        user.clickTab("Calls");
        auto& chart = user.see<ui::CallsChart>("Calls chart");
        QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.topOf(3));
        QCOMPARE(user.selection().call(), 3);
        VERIFY_CONTAINS(user.textOf("Details"), "a guard failed (shape");
        QVERIFY2(!user.textOf("Findings").contains(" --"), "The window speaks of a flag");
        user.picture("spikes");

        follow(user, "Try this");
        const QString answer = user.window().banner().message();
        VERIFY_CONTAINS(answer, "With the fusion strategy dynamic:20");
        VERIFY_CONTAINS(answer, " gone");
        VERIFY_CONTAINS(answer, "results agree");
        VERIFY_CONTAINS(answer, "set_fusion_strategy");
        QCOMPARE(user.document().runs().size(), 2U);
        user.picture("tried");
        const QString difference = exportProof(user);
        VERIFY_CONTAINS(difference, "Compilations");
        user.click("Compare runs");
        VERIFY_CONTAINS(user.textOf("Structure changes"), "Settles at");
        user.picture("diff");
    }

    void aSlowLstmInTraining() {
        User user;
        openModel(user, "slow_models.py", "Lstm", "f32[10,8,128]");
        user.choose("Compiler", "TorchScript: script");
        user.click("Run backward too");
        runIt(user);
        user.clickLink("Findings", "requires_grad");
        VERIFY_CONTAINS(user.textOf("Findings"), ".requires_grad_()");
        user.picture("lstm");
        user.window().workspace().notes().setShown(
            {{.node = user.selection().node(), .text = "The first step differs"}});
        user.clickTab("Details");
        VERIFY_CONTAINS(user.textOf("Details"), "Note: The first step differs");

        QFile source(user.path("slow_models.py"));
        QVERIFY(source.open(QFile::ReadWrite));
        const QByteArray edited =
            source.readAll().replace("device=xs.device)", "device=xs.device).requires_grad_()");
        source.seek(0);
        source.write(edited);
        source.close();
        follow(user, "Run again");
        VERIFY_CONTAINS(user.window().banner().message(), "After the edit, “");
        VERIFY_CONTAINS(user.window().banner().message(), " gone");
        user.picture("edited");
        const QString difference = exportProof(user);
        VERIFY_CONTAINS(difference, "on requires_grad");
        user.choose("Run", "Lstm");
        QCOMPARE(user.window().workspace().notes().shown().size(), 1U);
        QVERIFY(user.window().workspace().notes().hasUnsaved());
    }

    void aRecompilationIsFixedByWhoeverGetsTheBundle() {
        User user;
        openModel(user, "compile_models.py", "Scorer", "f32[N,64], N=40..250");
        user.choose("Device", "CPU: the CPU's own plan");
        runIt(user);
        exportProof(user);
        QVERIFY(QFile::remove(user.path("compile_models.py")));

        user.drop(user.path("proof.zip"));
        user.settle();
        QCOMPARE(user.window().windowTitle(), "proof.zip – Fusescope");
        follow(user, "Try this");
        user.click("Cancel");
        QCOMPARE(user.document().runs().size(), 1U);
        follow(user, "Try this");
        user.click("Run the model");
        user.settle();
        VERIFY_CONTAINS(user.window().banner().message(), "With dynamic shapes");
        VERIFY_CONTAINS(user.window().banner().message(), "compiles once (was 2)");
        VERIFY_CONTAINS(user.window().banner().message(), "dynamic=True");
    }

    void aPointOfTheRooflineSelectsItsNode() {
        User user;
        openModel(user, "compile_models.py", "Block", "f32[8,64,128]");
        user.choose("Compiler", "TorchScript: trace");
        user.choose("Device", "CPU: the CPU's own plan");
        runIt(user);
        user.clickTab("Roofline");
        auto& plot = user.see<ui::RooflinePlot>("Roofline plot");
        const analysis::Roofline::Point& costliest = user.document().index<analysis::Roofline>().points.at(0);
        QTest::mouseClick(&plot, Qt::LeftButton, {}, plot.placeOf(costliest).toPoint());
        QVERIFY(user.document().index<analysis::Roofline>().find(user.selection().node()));
        VERIFY_CONTAINS(user.textOf("Details"), "Bound by");
        user.picture("roofline");
        user.clickTab("Steps");
        QCOMPARE(user.rowsOf("Steps").last(), "Call 2");
        user.picture("steps");
    }

    void aRealTraceLeadsWithItsLimitAndAPartShowsItsEvents() {
        const QString trace =
            qEnvironmentVariable("FUSESCOPE_SOURCE_DIR") + "/../shared/traces/v100_resnet50_2021.json.gz";
        if (!QFile::exists(trace))
            QSKIP("needs the real GPU traces in ../shared/traces");
        User user;
        user.window().resize(1366, 768);
        user.drop(trace);
        user.settle();
        VERIFY_CONTAINS(user.textOf("Findings"), "The rest: loading data");
        user.clickTab("Steps");
        auto& list = user.see<QTreeWidget>("Steps");
        const auto& steps = dynamic_cast<ui::StepsPanel&>(*list.parentWidget());
        QTest::mouseClick(list.viewport(), Qt::LeftButton, {},
                          steps.rectOf(2, analysis::Part::Loading).center());
        user.settle();
        QCOMPARE(user.selection().call(), 2);
        QCOMPARE(user.window().workspace().timeline().tracks()->scene().matches.count(), 1U);
        auto& table = user.see<QTableView>("Timeline table");
        table.horizontalScrollBar()->setValue(100);
        QCOMPARE(user.see<QTableView>("Frozen column").columnAt(5), 0);
        user.picture("trace");
    }
};

QTEST_MAIN(TestWalkthroughs)
#include "test_walkthroughs.moc"
