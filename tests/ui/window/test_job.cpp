#include "tests/ui/window/user.h"
#include "ui/panels/ranks_strip.h"

#include <QDir>
#include <QFile>
#include <QTableWidget>
#include <QTest>

using namespace fusescope;

namespace {

/// Four steps of 4 ms. The others compute for 1 ms of each, and then wait for rank 2.
QByteArray traceOfRank(int rank) {
    const int computing = rank == 2 ? 3000 : 1000;
    const QString event =
        R"({"ph": "X", "cat": "%1", "name": "%2", "ts": %3, "dur": %4, "pid": 0, "tid": 7, "args": {"correlation": %5, "device": 0, "stream": 7}})";
    QStringList events;
    for (int step = 0; step < 4; ++step) {
        const int start = 50'000 * rank + 4000 * step;
        events
            << event.arg("user_annotation", QString("ProfilerStep#%1").arg(step)).arg(start).arg(4000).arg(0);
        for (const int at : {0, 1}) {
            const int launch = 2 * step + at + 1;
            events << event.arg("cuda_runtime", "cudaLaunchKernel").arg(start + 5 * at).arg(2).arg(launch)
                   << event.arg("kernel", at == 0 ? "gemm" : "ncclDevKernel_AllReduce")
                          .arg(start + 10 + at * computing)
                          .arg(at == 0 ? computing : 3500 - computing)
                          .arg(launch);
        }
    }
    return QString(R"({"distributedInfo": {"rank": %1}, "traceEvents": [%2]})")
        .arg(rank)
        .arg(events.join(','))
        .toUtf8();
}

} // namespace

class TestJob : public QObject {
    Q_OBJECT

private slots:
    void theSlowRankStandsOutAndOpens() {
        testing::User user;
        QVERIFY(QDir().mkdir(user.path("job")));
        for (int rank = 0; rank < 6; ++rank) {
            QFile file(user.path(QString("job/%1.json").arg(rank)));
            QVERIFY(file.open(QFile::WriteOnly) && file.write(traceOfRank(rank)) > 0);
        }
        user.drop(user.path("job"));
        user.settle();
        VERIFY_CONTAINS(user.textOf("Findings"), "Rank 2 holds the others up");
        user.clickTab("Timeline");
        user.clickLink("Findings", "Show all ranks");
        const auto& map = user.see<QTableWidget>("Ranks by steps");
        QCOMPARE(map.rowCount(), 2);
        QCOMPARE(map.verticalHeaderItem(0)->text(), "Rank 2");
        QCOMPARE(map.item(1, 1)->text(), "2.00 ms");
        user.choose("Colour the map by", "Waiting for other ranks");
        QCOMPARE(map.item(0, 1)->text(), "0 ns");

        QTest::mouseClick(map.viewport(), Qt::LeftButton, {}, map.visualItemRect(map.item(0, 1)).center());
        auto& strip = user.see<ui::RanksStrip>("Ranks on one timeline");
        user.picture("job");
        const std::vector<analysis::RankLane>& lanes = strip.lanes();
        QCOMPARE(lanes.at(2).run, std::size_t{2});
        // Their clocks are 100 ms apart.
        QCOMPARE(lanes[2].bars.back().end, lanes[0].bars.back().end);
        const analysis::RankLane::Bar slow = lanes[2].bars.front();
        QTest::mouseDClick(&strip, Qt::LeftButton, {}, strip.rectOf(2, slow).center().toPoint());
        user.settle();
        QCOMPARE(user.document().run().rank, 2);
        QCOMPARE(user.selection().eventId(), slow.event);

        user.clickTab("Job");
        user.clickTab("Collectives");
        VERIFY_CONTAINS(user.rowsOf("Collectives of the job").join('\n'), "all_reduce");
    }
};

QTEST_MAIN(TestJob)
#include "test_job.moc"
