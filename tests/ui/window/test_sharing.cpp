// Notes and the export dialog, on a hand-built session.
#include "tests/sessions/sample_run.h"
#include "tests/support/program_builder.h"
#include "tests/ui/window/user.h"
#include "ui/graph/graph_pane.h"
#include "ui/graph/graph_view.h"
#include "ui/model/plain_text.h"
#include "ui/panels/graph_pair.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/window/workspace.h"

#include "core/support/text.h"
#include "core/support/zip_archive.h"
#include "importers/bundle.h"

#include <QApplication>
#include <QCheckBox>
#include <QClipboard>
#include <QTest>

using namespace fusescope;
using testing::User;

namespace {

ir::NodeId node(const std::string& label) {
    return testing::fusedProgram().node(label);
}

void open(User& user, const QString& name) {
    user.drop(user.path(name));
    user.settle();
}

void openSample(User& user, std::vector<run::Run> runs = {}) {
    if (runs.empty()) {
        runs = {testing::sampleRun()};
        runs[0].notes = {};
        runs[0].selections = {};
    }
    sessions::writeSession({runs}, ui::toPath(user.path("sample.fscope")));
    open(user, "sample.fscope");
    QVERIFY2(user.selection().document(), qPrintable(user.window().banner().message()));
}

void addNote(User& user, const QString& text) {
    user.press(Qt::Key_M, Qt::ControlModifier);
    user.type(text);
    user.click("Done");
}

void dragOverTimeline(User& user) {
    QWidget* tracks = user.window().workspace().timeline().tracks()->viewport();
    const QPoint from(tracks->width() / 2, 8);
    QTest::mousePress(tracks, Qt::LeftButton, {}, from);
    QTest::mouseMove(tracks, from + QPoint(80, 0));
    QTest::mouseRelease(tracks, Qt::LeftButton, {}, from + QPoint(80, 0));
    QVERIFY(user.selection().range());
}

QStringList notesIn(const QString& path) {
    QStringList texts;
    for (const run::Run& run : importers::openSession(ui::toPath(path)).runs)
        for (const run::Note& note : run.notes)
            texts << ui::qs(note.text);
    return texts;
}

} // namespace

class TestSharing : public QObject {
    Q_OBJECT

private slots:
    void notesAndTheSelectionTravelInABundle() {
        User user;
        openSample(user);
        user.clickNode(user.window().workspace().graphs().after(), node("relu"));
        addNote(user, "Why <b>not</b> fused?");
        dragOverTimeline(user);
        const auto range = user.selection().range();
        addNote(user, "A gap");

        user.press(Qt::Key_E, Qt::ControlModifier);
        const QStringList listed = user.rowsOf("What will be shared");
        const QString size = user.textOf("Size of the export");
        VERIFY_CONTAINS(user.textOf("Contents of the file"), "A gap");
        user.click("Export…");
        user.chooseFile(user.path("report"));
        QStringList written;
        const ZipArchive zip(ui::toPath(user.path("report.zip")));
        for (const std::string& name : zip.names())
            written << ui::qs(name);
        QCOMPARE(written, listed);
        VERIFY_CONTAINS(size, ui::qs(formatBytes(QFileInfo(user.path("report.zip")).size())));

        open(user, "report.zip");
        user.click("Discard notes");
        QCOMPARE(user.document().path(), user.path("report.zip"));
        QCOMPARE(user.selection().node(), node("relu"));
        QCOMPARE(user.selection().range(), range);
        QCOMPARE(
            std::ranges::count(user.window().workspace().graphs().after().view().picture().marks.noted, true),
            1);
        user.press(Qt::Key_A, Qt::ControlModifier | Qt::ShiftModifier);
        user.clickTab("Notes (2)");
        user.clickRow("Notes", "aten::relu_");
        QCOMPARE(user.selection().node(), node("relu"));
        user.clickRow("Notes", " from ");
        QCOMPARE(user.selection().range(), range);
        user.press(Qt::Key_Return);
        QVERIFY(user.window().workspace().timeline().isVisible());
    }

    void editsAndDeletesNotes() {
        User user;
        openSample(user);
        addNote(user, "First");
        addNote(user, "Second");
        user.press(Qt::Key_0, Qt::ControlModifier);
        user.clickRow("Notes", "Fusion group 1");
        user.press(Qt::Key_Delete);
        user.clickRow("Notes", "Fusion group 1");
        user.press(Qt::Key_F2);
        user.type(" thought");
        user.press(Qt::Key_Return, Qt::ControlModifier);
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.chooseFile(user.path("saved"));
        QCOMPARE(notesIn(user.path("saved.fscope")), QStringList("Second thought"));
        user.press(Qt::Key_W, Qt::ControlModifier);
        QVERIFY(!user.selection().document());
    }

    void asksBeforeLosingNotes() {
        User user;
        openSample(user);
        addNote(user, "Keep me");
        for (const Qt::Key key : {Qt::Key_W, Qt::Key_Q}) {
            user.press(key, Qt::ControlModifier);
            user.click("Cancel");
            QVERIFY(user.selection().document() && user.window().isVisible());
        }
        // Nothing took their place, so they are still there to be asked about.
        open(user, "absent.fscope");
        user.click("Discard notes");
        user.press(Qt::Key_W, Qt::ControlModifier);
        user.click("Save…");
        QVERIFY(QDir().mkdir(user.path("saved.fscope.partial")));
        user.chooseFile(user.path("saved"));
        VERIFY_CONTAINS(user.window().banner().message(), "Cannot write");

        user.press(Qt::Key_W, Qt::ControlModifier);
        user.click("Save…");
        user.chooseFile(user.path("other"));
        QVERIFY(!user.selection().document());
        QCOMPARE(notesIn(user.path("other.fscope")), QStringList("Keep me"));
    }

    void opensOnTheRunThatWasShown() {
        User user;
        std::vector<run::Run> runs(2, testing::sampleRun());
        runs[0].selections = {};
        openSample(user, runs);
        QCOMPARE(user.document().runPosition(), 1U);
        QCOMPARE(user.selection().eventId(), runs[1].selections[1].event);
    }

    void theDialogRedactsAndSaysWhatItCannotAdd() {
        User user;
        run::Run run = testing::sampleRun();
        run.setup.modelPath = "/absent/model.pt";
        run.setup.modelHash = "xxh3:0";
        openSample(user, {run});
        user.click("Export");
        user.click("Include the &model");
        VERIFY_CONTAINS(user.textOf("Size of the export"), "/absent/model.pt is not there");
        user.click("&Redact names, paths, source and constants");
        VERIFY_CONTAINS(user.textOf("Size of the export"), "redacted-report.zip");
        user.click("Copy text");
        VERIFY_CONTAINS(QGuiApplication::clipboard()->text(), "file1.pt");
        QVERIFY(!QGuiApplication::clipboard()->text().contains("here</b>"));
        user.click("Keep my &notes as written");
        VERIFY_CONTAINS(user.textOf("Contents of the file"), "here</b>");

        user.choose("What to export", "reproducer of fusion group 1");
        const QString shown = user.textOf("Contents of the file");
        VERIFY_CONTAINS(shown, "aten::sin");
        user.click("Export…");
        user.chooseFile(user.path("repro"));
        QFile script(user.path("repro.py"));
        QVERIFY(script.open(QIODevice::ReadOnly));
        QCOMPARE(QString(script.readAll()), shown);
    }
};

QTEST_MAIN(TestSharing)
#include "test_sharing.moc"
