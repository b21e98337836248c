#include "core/support/error.h"
#include "sessions/session.h"
#include "tests/sessions/long_run.h"

#include <QTemporaryDir>
#include <QTest>
#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

using namespace fusescope;
using namespace fusescope::sessions;
namespace fs = std::filesystem;

namespace {

std::vector<std::string> rowsOf(const fs::path& path, const std::string& sql) {
    const SQLite::Database database(path.string());
    SQLite::Statement query(database, sql);
    std::vector<std::string> rows;
    while (query.executeStep()) {
        std::string& row = rows.emplace_back();
        for (int column = 0; column < query.getColumnCount(); ++column)
            row += concat(query.getColumnName(column), '=', query.getColumn(column).getText("NULL"), ' ');
    }
    return rows;
}

bool eventsAreAView(const fs::path& path) {
    return rowsOf(path, "SELECT type FROM sqlite_schema WHERE name = 'events'").at(0) == "type=view ";
}

/// Columns of every width, negative values, and a last block that is not full.
Session unevenSession(unsigned seed) {
    std::mt19937_64 random(seed);
    run::Run run = testing::longRun(20'000);
    for (int block = 0; block < 54; ++block)
        for (int row = 0; row < 63; ++row) {
            const auto number = [&] { return static_cast<std::int64_t>(random() >> (63 - block)); };
            run::Event event = run.trace.events[1];
            event.start = number();
            event.end = event.start + number();
            event.parent = static_cast<Id>(random() % 100);
            event.call = 0;
            run.trace.events.add(event);
            run.trace.memory.add({number(), block % 3 - 1, number()});
        }
    return {{run, testing::longRun(1)}};
}

} // namespace

class TestPacking : public QObject {
    Q_OBJECT

    QTemporaryDir folder_;
    fs::path packed_ = folder_.filePath("packed.fscope").toStdString();
    fs::path plain_ = folder_.filePath("plain.fscope").toStdString();

private slots:
    void readsBackWhatWasWritten() {
        for (const unsigned seed : {1U, 2U, 3U}) {
            const Session session = unevenSession(seed);
            writeSession(session, packed_);
            QVERIFY(eventsAreAView(packed_));
            QVERIFY(readSession(packed_) == session);
        }
    }

    void theDocumentedTablesAndViewsAnswerAsBefore() {
        const run::Run run = unevenSession(4).runs[0];
        writeSession({{run}}, packed_);
        SessionWriter(plain_).commit(run);
        QVERIFY(eventsAreAView(packed_) && !eventsAreAView(plain_));
        for (const char* sql :
             {"SELECT * FROM events ORDER BY id", "SELECT * FROM memory_samples ORDER BY id",
              "SELECT * FROM named_events ORDER BY id", "SELECT * FROM op_times ORDER BY name",
              "SELECT * FROM kernel_times ORDER BY name", "SELECT * FROM node_kernels ORDER BY node_id",
              "SELECT max(p.end_ns) FROM events e JOIN events p ON p.run = e.run AND p.id = e.parent_id"}) {
            const std::vector<std::string> expected = rowsOf(plain_, sql);
            QVERIFY2(!expected.empty() && rowsOf(packed_, sql) == expected, sql);
        }
    }

    void timesTooFarApartToPackAreKeptAsRows() {
        Session session{{testing::longRun(20'000)}};
        session.runs[0].trace.events.change(20'000).end = std::int64_t{1} << 55;
        writeSession(session, packed_);
        QVERIFY(!eventsAreAView(packed_));
        QVERIFY(readSession(packed_) == session);
    }

    void aDamagedBlockIsRefused() {
        const Session session{{testing::longRun(20'000)}};
        for (const char* damage :
             {"DELETE FROM packed_events", "UPDATE packed_events SET digits = substr(digits, 2)",
              "UPDATE packed_events SET count = 65", "UPDATE packed_events SET kind_bits = 64",
              "UPDATE packed_events SET start_ns_at = -1", "UPDATE packed_events SET name_id_least = 1000",
              "UPDATE packed_events SET kind_least = 90",
              "UPDATE packed_events SET call_id_least = 1 << 40"}) {
            writeSession(session, packed_);
            SQLite::Database(packed_.string(), SQLite::OPEN_READWRITE).exec(concat(damage, " WHERE id = 65"));
            try {
                readSession(packed_);
                QFAIL(damage);
            } catch (const UserError& error) {
                QVERIFY2(contains(error.what(), "row 65 of"), error.what());
            }
        }
    }

    void aLongRunStaysInItsFileAndIsCheckedAsItIsRead() {
        const Session session{{testing::longRun(run::mostRowsHeld + 1)}};
        writeSession(session, packed_);
        QVERIFY(!readSession(packed_).runs[0].trace.events.isHeld());
        QVERIFY(readSession(packed_) == session);
        for (const char* damage :
             {"UPDATE packed_events SET name_id_least = 1000", "UPDATE stretches SET end_ns = end_ns - 1"}) {
            writeSession(session, packed_);
            SQLite::Database(packed_.string(), SQLite::OPEN_READWRITE)
                .exec(concat(damage, " WHERE id = 8193"));
            const run::Events events = readSession(packed_).runs[0].trace.events;
            QVERIFY(events[8192] == session.runs[0].trace.events[8192]);
            try {
                QFAIL(concat(damage, events[8193].start).c_str());
            } catch (const UserError& error) {
                QVERIFY2(contains(error.what(), "is a damaged session: row 8193 of"), error.what());
            }
        }
    }
};

QTEST_GUILESS_MAIN(TestPacking)
#include "test_packing.moc"
