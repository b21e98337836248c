#include "reports/stored_overview.h"
#include "tests/sessions/long_run.h"
#include "tests/ui/window/user.h"
#include "ui/model/plain_text.h"
#include "ui/panels/calls_chart.h"

#include <QTest>

using namespace fusescope;
using testing::User;

class TestLongRuns : public QObject {
    Q_OBJECT

    const sessions::Session whole_{{testing::longRun(sessions::mostEventsReadWhole + 1)}};

    void open(User& user) {
        reports::writeWithOverviews(whole_, ui::toPath(user.path("long.fscope")));
        user.drop(user.path("long.fscope"));
        user.settle();
        QVERIFY2(user.selection().document(), qPrintable(user.window().banner().message()));
    }

private slots:
    void opensAPartWithTheFindingsOfTheWhole() {
        User user;
        open(user);
        QVERIFY(user.document().trace().events.size() < 150'000);
        VERIFY_CONTAINS(user.window().banner().message(), "of its 1,001,000 events");
        const QString findings = user.textOf("Findings");
        user.click("Read all");
        QVERIFY(user.document().trace() == whole_.runs[0].trace);
        QCOMPARE(user.textOf("Findings"), findings);
    }

    void theKeysAndTheCallsLeadToOtherParts() {
        User user;
        open(user);
        const sessions::Excerpt first = *user.document().excerpt();
        user.press(Qt::Key_BracketRight, Qt::ControlModifier);
        user.settle();
        const sessions::Excerpt later = *user.document().excerpt();
        QVERIFY(later.from > first.from && later.from <= first.to && later.to > first.to);

        user.clickTab("Calls");
        auto& chart = user.see<ui::CallsChart>("Calls chart");
        QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.topOf(1));
        user.settle();
        QVERIFY(user.selection().call() > 0 && user.selection().call() < 10);
        QCOMPARE(user.document().trace().events[1].call, 1);
    }

    void savingKeepsEveryEvent() {
        User user;
        open(user);
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.chooseFile(user.path("saved.fscope"));
        user.settle();
        QVERIFY(sessions::readSession(ui::toPath(user.path("saved.fscope"))).runs[0].trace ==
                whole_.runs[0].trace);
    }
};

QTEST_MAIN(TestLongRuns)
#include "test_long_runs.moc"
