#include "importers/output.h"
#include "tests/analysis/uneven_run.h"
#include "tests/sessions/long_run.h"
#include "tests/ui/window/user.h"
#include "ui/model/plain_text.h"
#include "ui/panels/calls_chart.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/window/workspace.h"

#include <QTableView>
#include <QTest>

using namespace fusescope;
using testing::User;

class TestLongRuns : public QObject {
    Q_OBJECT

    const sessions::Session whole_{{testing::unevenRun(7, 700'000)}};
    const run::Trace& trace_ = whole_.runs[0].trace;
    QTemporaryDir folder_;

    void open(User& user) {
        user.drop(folder_.filePath("long.fscope"));
        user.settle();
        QVERIFY2(user.selection().document(), qPrintable(user.window().banner().message()));
    }
    static ui::tracks::TrackView& tracks(User& user) {
        return *user.window().workspace().timeline().tracks();
    }
    static void ask(User& user, const QString& sql) {
        user.clickTab("Query");
        user.fill("SQL query", sql);
        user.press(Qt::Key_Return);
        user.settle();
    }

private slots:
    void initTestCase() { importers::saveSession(whole_, ui::toPath(folder_.filePath("long.fscope"))); }

    void itsFiguresAreAPlainCountOfEveryEvent() {
        User user;
        open(user);
        QVERIFY(!user.document().trace().events.isHeld());
        const testing::PlainCount count(trace_);
        const auto& steps = user.document().overview().breakdown.steps;
        const analysis::Shares judged = count.within(
            steps[0].isWarmUp ? std::ranges::find(steps, false, &analysis::DividedStep::isWarmUp)->start
                              : count.firstWork,
            count.lastWork);
        VERIFY_CONTAINS(user.textOf("Findings"),
                        ui::qs(concat("computes for ", formatShare(judged.shareOf(judged.computingNs())))));
        const QAbstractItemModel& table = *user.see<QTableView>("Timeline table").model();
        QCOMPARE(table.rowCount(), 4);
        for (int row = 0; row < table.rowCount(); ++row) {
            const QString name = table.index(row, 0).data().toString().left(6);
            const auto named = std::ranges::find_if(
                count.byName, [&](const auto& each) { return ui::qs(each.first).startsWith(name); });
            QCOMPARE(table.index(row, 1).data().toString(),
                     ui::qs(formatCount(std::ssize(named->second.times))));
        }
    }

    void theTimelineHasAllOfItAndReadsWhatIsInView() {
        User user;
        open(user);
        tracks(user).setFocus();
        user.press(Qt::Key_Home);
        user.settle();
        const ui::tracks::Scene& scene = tracks(user).scene();
        QVERIFY(scene.isTooWide &&
                scene.axis.shows(trace_.calls[1].start, trace_.calls[trace_.calls.size()].end));
        for (int turn = 0; turn < 5; ++turn)
            user.press(Qt::Key_W, Qt::ShiftModifier);
        for (int turn = 0; turn < 2; ++turn) {
            for (int key = 0; key < 150; ++key)
                user.press(Qt::Key_D, Qt::ShiftModifier);
            user.settle();
            QVERIFY(!scene.isTooWide);
            int seen = 0;
            for (run::EventId id = 1; id <= trace_.events.size(); ++id)
                if (scene.axis.shows(trace_.events[id].start, trace_.events[id].end) && ++seen % 10 == 0)
                    QVERIFY(scene.index->find(id));
            QVERIFY(!scene.index->find(1));
        }
    }

    void aCallOrAMatchFarAwayIsRead() {
        User user;
        open(user);
        user.clickTab("Calls");
        auto& chart = user.see<ui::CallsChart>("Calls chart");
        QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.topOf(1));
        user.settle();
        QVERIFY(user.selection().call() > 0 && user.selection().call() < 10);
        QVERIFY(tracks(user).scene().index->find(1));

        user.clickTab("Timeline");
        user.fill("Search events", "synchronize");
        user.settle();
        const std::vector<std::int64_t> waits = testing::PlainCount(trace_).waits;
        QCOMPARE(tracks(user).scene().allMatches,
                 std::accumulate(waits.begin(), waits.end(), std::int64_t{0}));
        tracks(user).showTime(0, 1000);
        user.press(Qt::Key_F3, Qt::ShiftModifier);
        user.settle();
        run::EventId last = trace_.events.size();
        while (trace_.names[trace_.events[last].name] != "cudaStreamSynchronize")
            --last;
        QCOMPARE(user.selection().eventId(), last);
        QVERIFY(!tracks(user).rectOf(last).isNull());
    }

    void aQuerysRowSelectsItsEvent() {
        User user;
        open(user);
        ask(user, "SELECT name, id FROM named_events WHERE id = 600000");
        QCOMPARE(user.textOf("Query status"), "1 row");
        user.clickRow("Query results", ui::qs(trace_.names[trace_.events[600'000].name]));
        user.settle();
        QCOMPARE(user.selection().eventId(), 600'000);
        QVERIFY(!tracks(user).rectOf(600'000).isNull());
    }

    void aQueryCanFailBeCutOrBeStopped() {
        User user;
        open(user);
        ask(user, "SELECT nope FROM ops");
        VERIFY_CONTAINS(user.textOf("Query status"), "The columns of ops are: run, id, name");
        ask(user, "SELECT '<b>' || id FROM events");
        VERIFY_CONTAINS(user.textOf("Query status"), "The first 2,000 rows");
        QCOMPARE(user.rowsOf("Query results").front(), "<b>1");
        user.fill("SQL query", "SELECT count(*) FROM events a, events b");
        user.click("Run", false);
        user.click("Stop");
        QCOMPARE(user.textOf("Query status"), "Stopped.");
        ask(user, "SELECT count(*) FROM steps");
        QCOMPARE(user.rowsOf("Query results"), QStringList{QString::number(trace_.calls.size())});
    }

    void aQuerysRowSelectsItsNodeInItsRun() {
        User user;
        importers::saveSession({{testing::longRun(1000), testing::longRun(2000)}},
                               ui::toPath(user.path("two.fscope")));
        user.drop(user.path("two.fscope"));
        user.settle();
        ask(user, "SELECT 'chosen', run, id FROM nodes WHERE run = 2 AND id = 17");
        user.clickRow("Query results", "chosen");
        user.settle();
        QCOMPARE(user.document().runPosition(), 1);
        QCOMPARE(user.selection().node(), 17);
    }

    void savingOverTheOpenFileKeepsEveryEvent() {
        User user;
        QFile::copy(folder_.filePath("long.fscope"), user.path("own.fscope"));
        user.drop(user.path("own.fscope"));
        user.settle();
        importers::saveSession(user.document().session(), ui::toPath(user.path("own.fscope")));
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.chooseFile(user.path("saved.fscope"));
        user.settle();
        QVERIFY(sessions::readSession(ui::toPath(user.path("saved.fscope"))).runs[0].trace == trace_);
    }
};

QTEST_MAIN(TestLongRuns)
#include "test_long_runs.moc"
