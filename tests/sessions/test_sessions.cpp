#include "app/options/command_line.h"
#include "capture/protocol/protocol.h"
#include "capture/remote/request.h"
#include "core/run/options.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/output.h"
#include "sessions/database.h"
#include "sessions/lists.h"
#include "sessions/session.h"
#include "sessions/tables.h"
#include "tests/sessions/sample_run.h"

#include <QFile>
#include <QProcess>
#include <QTemporaryDir>
#include <QTest>
#include <SQLiteCpp/Statement.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <random>

using namespace fusescope;
using namespace fusescope::sessions;
namespace fs = std::filesystem;
using run::Outcome;
using run::Run;

namespace {

template <class Action>
QString errorOf(Action action) {
    try {
        action();
    } catch (const UserError& error) {
        return error.what();
    }
    return {};
}

QByteArray bytesOf(const fs::path& path) {
    QFile file(path);
    return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
}

run::Request requestWithEverySetting() {
    return {.settings = {.target = {"my model's.pt"},
                         .method = "encode",
                         .device = "cuda:1",
                         .executor = "bailout",
                         .strategy = {{false, 1}, {true, 3}},
                         .profiledRuns = 2,
                         .backward = true,
                         .recordOps = false,
                         .seed = UINT64_MAX,
                         .libraries = {"a b.so", "c.so"},
                         .architecture = "sm_80",
                         .frontend = "trace",
                         .mode = "max-autotune",
                         .dynamic = "true",
                         .backend = "eager",
                         .fullGraph = true},
            .inputs = {"[1,2], {\"a\": 'b'}", "-1", "[3,4]", ""},
            .runs = 0,
            .timeoutSeconds = 2.5,
            .verify = true,
            .expect = "eager out.npy",
            .saveIo = "io",
            .output = "out $1.fscope"};
}

} // namespace

class TestSessions : public QObject {
    Q_OBJECT

    QTemporaryDir folder_;
    const fs::path path_ = fs::path(folder_.path().toStdString()) / "a ?#%41 é.fscope";
    const Run sample_ = testing::sampleRun();

    QString ask(const std::string& sql) const {
        return SQLite::Database(path_.string()).execAndGet(sql).getText();
    }

private slots:
    void init() {
        fs::remove(path_);
        importers::saveSession({{sample_}}, path_);
    }

    void readsBackEveryTable() {
        Run withSteps = sample_;
        withSteps.trace.steps.add({"training", 1000, 8200, 8401, 7000, true, true, false});
        withSteps.program.stepNodes.add({1, true, true});
        withSteps.checks.add({run::Check::Against::File, "Outputs", "y.npy", {"care"}});
        withSteps.program.compileTimes.add({1, 1, ir::CompileStage::Triton, 500});
        withSteps.program.cacheParts.add({"gm", "abc", "def forward"});
        withSteps.program.cacheLookups.add(
            {1, ir::Cache::Inductor, true, ir::CacheResult::Bypass, "f1", "why", {1}, {1}});
        withSteps.program.tensors.add({1, ir::TensorRole::Saved, "buf0", 512, 1, 1});
        run::Allocations& memory = withSteps.trace.allocations;
        memory.blocks.add({1100, 1900, 512, 0, run::MemoryKind::Activation, false, 1, 1, 1, 1, 1});
        memory.spans.add({1000, 8200});
        memory.reservations.add({1050, 0, 2048});
        memory.failures.add({1800, 0, 4096, 1024, 3072, 1, 1, 1, 1});
        withSteps.trace.launchedOps.add({1, {}});
        withSteps.communication.groups.add({"0", "default_pg", {0, 1}, 7});
        withSteps.communication.kinds.add({1, "send", "f32[2]", 8, 1, 1});
        withSteps.communication.collectives.add({1, 7, -5, true});
        withSteps.communication.lastPlaces.add({1, "stalled"});
        withSteps.communication.graphEstimates.add({1, 900});
        withSteps.communication.graphRuns.add(1);
        withSteps.worldSize = 2;
        withSteps.rank = 0;
        withSteps.setup.traffic = {"f32[1..4]"};
        withSteps.setup.seed = -1;
        format::forEachTable(
            withSteps, [](const char* table, const auto& rows, auto) { QVERIFY2(!rows.empty(), table); });
        const Session session{
            {withSteps, Run{.name = "empty", .outcome = Outcome::TimedOut, .error = "late"}, sample_}};
        importers::saveSession(session, path_);
        const QByteArray before = bytesOf(path_);
        QVERIFY(importers::openSession(path_) == session);
        QCOMPARE(bytesOf(path_), before);
        QCOMPARE(QDir(folder_.path()).entryList(QDir::Files).size(), 1);
    }

    void commitsAsTheRunGrows() {
        SessionWriter writer(path_);
        Run early = sample_;
        early.outcome = Outcome::Running;
        early.trace = {};
        early.environment["gone"] = "later";
        early.program.guards[1].fallback = 0;
        writer.commit(early);
        writer.commit(sample_);
        writer.commit(sample_);
        QVERIFY(importers::openSession(path_).runs[0] == sample_);
    }

    void recoversARunThatEndedInACall() {
        Run run = sample_;
        run.outcome = Outcome::Running;
        run.program.passes[2].call = run.program.groups[1].call = 4;
        run.trace.guardOutcomes.add({4, 1});
        {
            SessionWriter writer(path_);
            QVERIFY(!recoverSession(path_, Outcome::Crashed, "", 0));
            writer.commit(run);
        }
        QVERIFY(recoverSession(path_, Outcome::Crashed, "signal 11", 3));
        QVERIFY(recoverSession(path_, Outcome::Cancelled, "too late to count", 1));
        const Run recovered = importers::openSession(path_).runs[0];
        QVERIFY(recovered.outcome == Outcome::Crashed && recovered.error == "signal 11" &&
                recovered.failedNode == 3);
        QCOMPARE(recovered.program.groups[1].call, 0);
        QVERIFY(recovered.trace == sample_.trace);
    }

    void storesGraphsAsSpans() {
        const ir::Snapshot graph{1, 2, 3, 9, 5, 6};
        QCOMPARE(format::encodeSpans(graph), "[[1,3],9,[5,6]]");
        QVERIFY(format::decodeSpans("[[1,3],9,[5,6]]", 9) == graph);
    }

    void viewsAnswerQuestions() {
        QCOMPARE(ask("SELECT duration_ns || ' ' || running_ns FROM call_times WHERE call_id = 2"),
                 "7500 2500");
        QCOMPARE(ask("SELECT group_concat(call_id || property || actual) FROM guard_failures"),
                 "3shape[3, 4]");
        QCOMPARE(ask("SELECT name || ' ' || total_ns FROM op_times"), "fused_sin_add 800");
        QCOMPARE(ask("SELECT group_concat(name || ' ' || total_ns) FROM kernel_times"), "fused_sin_add 1001");
        QCOMPARE(ask("SELECT node_id FROM node_kernels").toInt(), sample_.program.groups[1].node);
        QCOMPARE(ask("SELECT count(*) FROM node_lines"), ask("SELECT count(location_id) FROM nodes"));
        const Id last = sample_.program.graphs.size();
        const QString listed =
            ask("SELECT json_group_array(version_id) FROM (SELECT * FROM graph_nodes WHERE graph_id = " +
                std::to_string(last) + " ORDER BY span, version_id)");
        QCOMPARE(listed.toStdString(), nlohmann::json(sample_.program.graphs[last]).dump());
    }

    void docsListEveryTableViewAndColumn() {
        const QStringList docs =
            QString(bytesOf(qgetenv("FUSESCOPE_SOURCE_DIR").toStdString() + "/docs/session-format.md"))
                .split('\n');
        SQLite::Database database(path_.string());
        for (SQLite::Statement names(database, "SELECT name FROM sqlite_master WHERE type != 'index'");
             names.executeStep();) {
            const std::string table = names.getColumn(0);
            const QString row =
                docs.filter(QRegularExpression(QString("^\\| `%1` \\|").arg(table.c_str()))).join("");
            for (const std::string& column : format::columnsOf(database, table))
                QVERIFY2(column == "run" || column == "id" ||
                             row.contains(QString("`%1`").arg(column.c_str())),
                         (table + '.' + column).c_str());
        }
    }

    void refusesDamage() {
        const std::pair<const char*, const char*> cases[] = {
            {"PRAGMA user_version = 3", "format 3"},
            {"PRAGMA application_id = 5", "neither a Fusescope session"},
            {"DELETE FROM runs", "no run"},
            {"UPDATE runs SET device = 'tpu'", "a device called 'tpu'"},
            {"UPDATE runs SET failed_node_id = 999", "failed_node_id"},
            {"DELETE FROM events WHERE id = 2", "row 2 of events: it is missing"},
            {"UPDATE events SET parent_id = id", "not an earlier row"},
            {"UPDATE events SET name_id = NULL", "name_id"},
            {"UPDATE events SET track_id = 4294967297", "out of range"},
            {"UPDATE events SET kind = 0", "kind is unknown"},
            {"UPDATE events SET end_ns = start_ns - 1", "ends before"},
            {"UPDATE calls SET end_ns = 9e18", "out of range"},
            {"UPDATE calls SET passes_ns = -1", "out of range"},
            {"UPDATE nodes SET origins = '[' || id || ']'", "origins"},
            {"UPDATE node_versions SET inputs = '[0]'", "inputs"},
            {"UPDATE node_versions SET inputs = '{'", "JSON array"},
            {"UPDATE node_versions SET outputs = '[[1]]'", "wrong shape"},
            {"UPDATE node_versions SET outputs = '[[1,999]]'", "output's type"},
            {"UPDATE node_versions SET parent_id = node_id", "outside its parent's block"},
            {"UPDATE node_versions SET block = 7 WHERE parent_id", "outside its parent's block"},
            {"UPDATE graphs SET versions = '[[1,2000000000]]'", "do not exist"},
            {"UPDATE graphs SET versions = '[1,1]'", "twice"},
            {"UPDATE guards SET fallback_id = plan_id", "later plan"},
            {"UPDATE guard_outcomes SET input = 9", "no such input"},
            {"WITH RECURSIVE n(i) AS (SELECT 6 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) "
             "INSERT INTO events SELECT 1, i, 3, 0, 0, 1, 1, i - 1, NULL, NULL, NULL FROM n",
             "nested deeper"},
            {"DROP TABLE warnings; CREATE VIEW warnings AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL "
             "SELECT id + 1 FROM n) "
             "SELECT 1 AS run, id, '' AS text FROM n",
             "damaged"}};
        for (const auto& [damage, reason] : cases) {
            init();
            SQLite::Database(path_.string(), SQLite::OPEN_READWRITE).exec(damage);
            const QString error = errorOf([&] { importers::openSession(path_); });
            QVERIFY2(error.contains(reason), qPrintable(QString(damage) + " gave: " + error));
        }
    }

    void survivesRandomBytes() {
        const QByteArray whole = bytesOf(path_);
        std::mt19937 random(7);
        int refused = 0;
        for (int trial = 0; trial < 200; ++trial) {
            QByteArray bytes =
                trial % 10 == 0 ? whole.left(static_cast<int>(random() % whole.size()) + 1) : whole;
            for (int flips = 0; flips < 12; ++flips)
                bytes[static_cast<int>(random() % bytes.size())] = static_cast<char>(random());
            std::ofstream(path_, std::ios::binary) << bytes.toStdString();
            refused += errorOf([&] { importers::openSession(path_); }).isEmpty() ? 0 : 1;
        }
        QVERIFY(refused > 20);
    }

    void laterAdditionsAreCompatible() {
        SQLite::Database(path_.string(), SQLite::OPEN_READWRITE)
            .exec("ALTER TABLE gpus ADD COLUMN colour; CREATE TABLE later (text); "
                  "DROP TABLE memory_samples; ALTER TABLE launches DROP COLUMN in_graph");
        Run expected = sample_;
        expected.trace.memory = {};
        QVERIFY(importers::openSession(path_).runs[0] == expected);
    }

    void aFailedWriteHarmsNothing() {
        SQLite::Database(path_.string(), SQLite::OPEN_READWRITE).exec("DELETE FROM notes");
        const QByteArray before = bytesOf(path_);
        QCOMPARE(errorOf([&] {
                     importers::writeAtomically({path_, importers::OutputKind::Session},
                                                [](std::ostream& out) {
                                                    out << "half";
                                                    throw UserError("stop");
                                                });
                 }),
                 "stop");
        {
            const importers::OutputFile other({path_, importers::OutputKind::Session});
            QVERIFY(errorOf([&] { importers::saveSession({{Run{}}}, path_); }).contains("another process"));
            QVERIFY(fs::exists(other.path()));
        }
        QCOMPARE(bytesOf(path_), before);
        QCOMPARE(QDir(folder_.path()).entryList(QDir::Files).size(), 1);
        QVERIFY(errorOf([&] {
                    importers::saveSession({}, path_.parent_path() / "no/x");
                }).contains("folder does not exist"));
        QVERIFY(errorOf([&] { importers::saveSession({}, path_.parent_path()); }).contains("is a folder"));
    }

    void settingsSurviveTheProtocol() {
        using namespace capture::protocol;
        using namespace capture::remote;
        for (run::Request request : {requestWithEverySetting(), run::Request{}}) {
            request.output.clear();
            QVERIFY(requestFromJson(nlohmann::json::parse(toLine(toJson(request)))) == request);
        }
    }

    void theEquivalentCommandMakesTheSameRequest() {
        QProcess shell;
        shell.start("sh", {"-c", "printf '%s\\n' " +
                                     QString::fromStdString(run::commandLine(requestWithEverySetting()))});
        QVERIFY(shell.waitForFinished());
        const QByteArrayList words = shell.readAllStandardOutput().chopped(1).split('\n');
        std::vector<const char*> argv;
        for (const QByteArray& word : words)
            argv.push_back(word.constData());
        const auto line = app::parseCommandLine(static_cast<int>(argv.size()), argv.data());
        QVERIFY(line && line->capture == requestWithEverySetting());
        QCOMPARE(run::commandLine({.settings = {.target = {"dir/m.pt"}}}),
                 "fusescope capture dir/m.pt -o m.fscope");
    }
};

QTEST_GUILESS_MAIN(TestSessions)
#include "test_sessions.moc"
