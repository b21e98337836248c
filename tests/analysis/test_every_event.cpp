#include "core/analysis/overview.h"
#include "core/support/error.h"
#include "core/support/median.h"
#include "importers/output.h"
#include "reports/data/export.h"
#include "reports/page/page.h"
#include "reports/query/query.h"
#include "reports/text/report.h"
#include "tests/analysis/uneven_run.h"

#include <QTemporaryDir>
#include <QTest>
#include <SQLiteCpp/Database.h>
#include <nlohmann/json.hpp>

using namespace fusescope;
using Json = nlohmann::json;
using testing::PlainCount;

// Qt Test cannot print a Json.
#define COMPARE_AS_JSON(actual, expected) QCOMPARE(Json(actual).dump(), Json(expected).dump())

namespace {

template <class Print>
std::string printed(Print print) {
    std::ostringstream out;
    print(out);
    return std::move(out).str();
}

Json reportOf(const sessions::Session& session) {
    return Json::parse(
        printed([&](std::ostream& out) { reports::printJsonReport(session, session.runs[0], out); }));
}

Json ask(const sessions::Session& session, const std::string& sql) {
    return Json::parse(printed([&](std::ostream& out) { reports::printQuery(session, sql, true, out); }));
}

Json partsOf(const analysis::Shares& shares) {
    Json parts;
    for (std::size_t part = 0; part < analysis::partCount; ++part)
        parts[wordsFor(static_cast<analysis::Part>(part)).key] = shares.ns.at(part);
    return parts;
}

void holdStepsToCount(const Json& report, const run::Trace& trace, const PlainCount& count) {
    COMPARE_AS_JSON(report["gpu"]["kernels"], count.kernels);
    COMPARE_AS_JSON(report["gpu"]["busy_ns"], count.busyNs());
    COMPARE_AS_JSON(report["gpu"]["idle_ns"], count.lastWork - count.firstWork - count.busyNs());
    COMPARE_AS_JSON(report["gpu_devices"][0]["parts_ns"],
                    partsOf(count.within(count.firstWork, count.lastWork)));
    COMPARE_AS_JSON(report["steps"].size(), trace.calls.size());
    for (run::CallId id = 0; const Json& step : report["steps"]) {
        const run::Call& call = trace.calls[++id];
        COMPARE_AS_JSON(step["launches"], count.launches[id]);
        COMPARE_AS_JSON(step["waits"], count.waits[id]);
        COMPARE_AS_JSON(step["devices"][0]["parts_ns"], partsOf(count.within(call.start, call.end)));
    }
}

void holdTablesToCount(const sessions::Session& session, const PlainCount& count) {
    const Json rows = ask(session, "SELECT *, 1 AS is_op FROM ops UNION ALL SELECT *, 0 FROM kernels");
    COMPARE_AS_JSON(rows.size(), 7);
    for (const Json& row : rows) {
        const PlainCount::Named& named = count.byName.at(row["name"]);
        COMPARE_AS_JSON(row["count"], named.times.size());
        COMPARE_AS_JSON(row["total_ns"], named.totalNs);
        COMPARE_AS_JSON(row["self_ns"], named.selfNs);
        COMPARE_AS_JSON(row["gpu_ns"], row["is_op"] == 1 ? named.gpuNs : named.totalNs);
        COMPARE_AS_JSON(row["median_ns"], median(named.times));
        COMPARE_AS_JSON(row["p99_ns"], named.times[(named.times.size() * 99 + 99) / 100 - 1]);
        COMPARE_AS_JSON(session.runs[0].trace.events[row["event_id"]].durationNs(), named.times.back());
    }
}

void holdWordsToCount(const sessions::Session& session, const Json& report, const PlainCount& count) {
    const run::Trace& trace = session.runs[0].trace;
    run::CallId steady = 1;
    while (report["steps"][steady - 1]["warm_up"] == true)
        ++steady;
    const analysis::Shares judged =
        count.within(steady > 1 ? trace.calls[steady].start : count.firstWork, count.lastWork);
    const std::string text =
        printed([&](std::ostream& out) { reports::printReport(analysis::Overview(session.runs[0]), out); });
    const std::string page = printed([&](std::ostream& out) { reports::exportPage(session, out, 0); });
    for (const std::string& words :
         {concat("computes for ", formatShare(judged.shareOf(judged.computingNs()))),
          plural(count.kernels, "kernel"), formatDuration(count.busyNs())})
        QVERIFY2(contains(text, words) && contains(page, words), words.c_str());
}

} // namespace

class TestEveryEvent : public QObject {
    Q_OBJECT

    QTemporaryDir folder_;
    std::filesystem::path path_ = folder_.filePath("long.fscope").toStdString();
    const sessions::Session long_{{testing::unevenRun(99, run::mostRowsHeld)}};
    Json expected_;

    void edit(const std::string& sql) const {
        QVERIFY(SQLite::Database(path_.string(), SQLite::OPEN_READWRITE).exec(sql) > 0);
    }

private slots:
    void initTestCase() { expected_ = reportOf(long_); }
    void init() { std::filesystem::remove(path_); }

    void everyFigureIsAPlainCount() {
        for (unsigned seed = 1; seed <= 8 && !QTest::currentTestFailed(); ++seed) {
            const sessions::Session session{{testing::unevenRun(seed, 25'000 * static_cast<int>(seed))}};
            const PlainCount count(session.runs[0].trace);
            const Json report = reportOf(session);
            holdStepsToCount(report, session.runs[0].trace, count);
            holdTablesToCount(session, count);
            holdWordsToCount(session, report, count);
        }
    }

    void soIsEveryFigureOfARunThatStaysInItsFile() {
        importers::saveSession(long_, path_);
        const sessions::Session session = sessions::readSession(path_);
        QVERIFY(!session.runs[0].trace.events.isHeld());
        const PlainCount count(long_.runs[0].trace);
        COMPARE_AS_JSON(reportOf(session), expected_);
        holdStepsToCount(expected_, session.runs[0].trace, count);
        holdTablesToCount(session, count);
        holdWordsToCount(session, expected_, count);
    }

    void smallOpsAreNoFindingWhileTheGpuHasWorkQueued() {
        for (const std::int64_t kernelNs : {1000, 20'000}) {
            run::Run run = testing::unevenRun(1, 0);
            profiler::TraceBuilder builder(run.trace);
            const run::TrackId thread = builder.track({run::TrackKind::Thread, 1, 1});
            const run::TrackId stream = builder.track({run::TrackKind::Stream, 0, 7});
            for (std::int64_t op = 0; op < 1000; ++op) {
                const std::int64_t start = 5000 + op * std::max<std::int64_t>(kernelNs, 6000);
                run.trace.events.add(
                    {op * 6000, op * 6000 + 5000, 0, 0, 0, builder.name("aten::add"), thread});
                run.trace.events.add({start, start + kernelNs, 0, 0, 0, builder.name("add"), stream, 0,
                                      run::EventKind::Kernel});
            }
            COMPARE_AS_JSON(std::ranges::count(analysis::Overview(run).findings, "dispatch-bound",
                                               &analysis::Finding::code),
                            kernelNs == 1000 ? 1 : 0);
        }
    }

    void aDiffHasTheMedianOfEveryStep() {
        const run::Trace& trace = long_.runs[0].trace;
        std::map<run::NameId, std::vector<std::int64_t>> byStep;
        for (const run::Event& event : trace.events)
            if (event.onGpu())
                byStep.try_emplace(event.name, trace.calls.size()).first->second[event.call - 1] +=
                    event.durationNs();
        const std::vector<analysis::UsualStep::Time>& kernels = analysis::usualStepOf(long_.runs[0]).kernels;
        COMPARE_AS_JSON(kernels.size(), 4);
        for (const analysis::UsualStep::Time& time : kernels)
            COMPARE_AS_JSON(std::llround(time.ns), median(byStep.at(time.name)));
    }

    void theCacheIsUsedOnlyUnderItsOwnVersion() {
        importers::saveSession(long_, path_);
        edit("UPDATE packed_events SET digits = '' WHERE id = 65");
        COMPARE_AS_JSON(analysis::sumsOver(sessions::readSession(path_).runs[0], {}).gpu.kernels,
                        expected_["gpu"]["kernels"]);
        edit("UPDATE cached_sums SET version = 'earlier'");
        QVERIFY_THROWS_EXCEPTION(UserError, analysis::sumsOver(sessions::readSession(path_).runs[0], {}));
    }

    void aCacheThatDoesNotFitIsWorkedOutAgain() {
        for (const char* damage :
             {"SET bytes = substr(bytes, 1, length(bytes) / 2)", "SET version = 'earlier', bytes = x'00'",
              "SET bytes = (SELECT max(bytes) FROM cached_sums WHERE part = 'usual step')"}) {
            importers::saveSession(long_, path_);
            edit(concat("UPDATE cached_sums ", damage));
            COMPARE_AS_JSON(reportOf(sessions::readSession(path_)), expected_);
        }
    }

    void percentilesOfAVeryLongRunAreWithinTheirBound() {
        run::Trace trace;
        trace.events = run::Events(analysis::Durations::mostEventsKept + 1, {}, nullptr);
        std::mt19937_64 random(1);
        for (const int bits : {4, 12, 20, 40}) {
            analysis::Durations counted(trace);
            std::vector<std::int64_t> times;
            while (times.size() < 5000)
                counted.add(
                    times.emplace_back(static_cast<std::int64_t>(random() >> (64 - bits) >> random() % 3)));
            std::ranges::sort(times);
            for (const int percent : {1, 50, 95, 100})
                QVERIFY(std::abs(counted.percentile(percent) - times[50 * percent - 1]) <=
                        times[50 * percent - 1] / 500);
        }
    }

    void queriesGiveWhatTheyGiveOverTheFileItself() {
        const sessions::Session session{{testing::unevenRun(3, 30'000), testing::unevenRun(4, 10'000)}};
        sessions::writeSession(session, path_);
        SQLite::Database file(path_.string());
        for (const char* rows :
             {"events", "events WHERE run = 2", "events WHERE run = 3", "events WHERE id = 4097",
              "events WHERE id = 7 AND run = 1.0", "events WHERE id = 0", "events WHERE id = NULL",
              "events WHERE call_id = 3", "events WHERE parent_id IS NULL",
              "events WHERE id IN (5, 8192, 9000, 1e12)",
              "events WHERE start_ns > 19999999.5 AND start_ns <= 3e7", "events WHERE start_ns < 'text'",
              "named_events WHERE kind = 'kernel'",
              "(SELECT k.run, p.id FROM events k JOIN events p ON p.run = k.run AND p.id = k.parent_id)",
              "(SELECT run, total_ns AS id FROM op_times)"}) {
            const std::string sql = concat("SELECT count(*) || ' ' || total(id * run) AS answer FROM ", rows);
            QVERIFY2(ask(session, sql)[0]["answer"] == file.execAndGet(sql).getString(), rows);
        }
    }
};

QTEST_GUILESS_MAIN(TestEveryEvent)
#include "test_every_event.moc"
