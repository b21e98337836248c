// Sessions of every format version open, and saving one never harms another.
#include "core/analysis/comparison.h"
#include "core/analysis/findings.h"
#include "core/support/error.h"
#include "core/support/file_hash.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/output.h"
#include "sessions/database.h"
#include "sessions/session.h"
#include "tests/sessions/sample_run.h"

#include <QTemporaryDir>
#include <QTest>
#include <SQLiteCpp/Statement.h>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

using namespace fusescope;
using namespace fusescope::sessions;
namespace fs = std::filesystem;

namespace {

fs::path fixtureOf(int version) {
    return concat(qgetenv("FUSESCOPE_SOURCE_DIR").toStdString(), "/tests/sessions/formats/", version,
                  ".fscope");
}

/// Saves in a process whose files cannot grow beyond `room`. Returns its wait status: 2 is a UserError.
int saveWithin(rlim_t room, bool isKilled, const Session& session, const fs::path& path) {
    const pid_t child = ::fork();
    if (child == 0) {
        std::signal(SIGXFSZ, isKilled ? +[](int) { std::raise(SIGKILL); } : SIG_IGN);
        const rlimit limit{room, room};
        ::setrlimit(RLIMIT_FSIZE, &limit);
        try {
            importers::saveSession(session, path);
        } catch (const UserError&) {
            ::_exit(2);
        }
        ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    return status;
}

} // namespace

class TestLasting : public QObject {
    Q_OBJECT

    QTemporaryDir folder_;
    const fs::path path_ = fs::path(folder_.path().toStdString()) / "a.fscope";
    const Session old_{{testing::sampleRun()}};

    QString errorOfReading() const {
        try {
            importers::openSession(path_);
        } catch (const UserError& error) {
            return error.what();
        }
        return "no error";
    }

private slots:
    void init() { fs::remove(path_); }

    void everyVersionHasAFixture() {
        for (int version = 1; version <= formatVersion; ++version) {
            QVERIFY2(fs::exists(fixtureOf(version)), fixtureOf(version).c_str());
            QCOMPARE(format::openUntrusted(fixtureOf(version)).execAndGet("PRAGMA user_version").getInt(),
                     version);
            QVERIFY(!importers::openSession(fixtureOf(version)).runs.empty());
        }
    }

    void version1OpensWhole() {
        const Session session = importers::openSession(fixtureOf(1));
        // Written again, it has every cell that it had. A later format must say here where each went.
        importers::saveSession(session, path_);
        SQLite::Database before = format::openUntrusted(fixtureOf(1));
        SQLite::Database after = format::openUntrusted(path_);
        QStringList empty;
        for (SQLite::Statement tables(before,
                                      "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name");
             tables.executeStep();) {
            const std::string table = tables.getColumn(0);
            const std::string cells =
                concat("SELECT group_concat(quote(", join(format::columnsOf(before, table), ") || quote("),
                       ")) FROM (SELECT * FROM ", table, " ORDER BY 1, 2)");
            QVERIFY2(before.execAndGet(cells).getString() == after.execAndGet(cells).getString(),
                     table.c_str());
            if (before.execAndGet(cells).isNull())
                empty << table.c_str();
        }
        QCOMPARE(empty.join(' '), "gpus launches warnings");

        const run::Run& run = session.runs.back();
        QVERIFY(run.device == run::Device::Preview);
        QCOMPARE(join(run.program.groups[1].ops, " "), "aten::mul aten::frac");
        QVERIFY(run.program.groups[1].source.find("__global__") != std::string::npos);
        QCOMPARE(analysis::findingsOf(run).front().code, "output-mismatch");
    }

    void version1IsMigratedAndLeftAsItWas() {
        const auto open = [](const char* name) {
            const fs::path file = fixtureOf(1).replace_filename(name);
            const std::string hash = hashOfFile(file);
            const Session session = importers::openSession(file);
            return hashOfFile(file) == hash ? session : Session();
        };
        const auto describe = [](const Session& session) {
            std::vector<std::string> runs;
            for (const run::Run& each : session.runs)
                runs.push_back(concat(nameOf(each.frontend), ' ', nameOf(each.origin), ' ',
                                      each.setup.variant, each.redacted ? " redacted " : " ",
                                      each.notes.size(), '/', each.selections.size()));
            return QString::fromStdString(join(runs, ", "));
        };
        QCOMPARE(
            describe(open("1.fscope")),
            "torchscript capture unoptimized 0/0, torchscript capture default 0/0, torchscript capture  2/1");
        QCOMPARE(describe(open("1-redacted.zip")),
                 "torchscript capture unoptimized redacted 0/0, torchscript capture default redacted 0/0, "
                 "torchscript capture  redacted 2/1");
        QCOMPARE(describe(open("1-imported.zip")),
                 " trace  0/0, torchscript text  0/0, torchscript log  0/0");
        for (const char* name : {"1.fscope", "1-redacted.zip", "1-imported.zip"}) {
            sessions::writeSession(open(name), path_);
            QVERIFY2(importers::openSession(path_) == open(name), name);
        }
        const Session compared = open("1.fscope");
        QVERIFY(analysis::isComparison(compared.runs));
    }

    void settingsThatOnlyTheEnvironmentHadAreTyped() {
        int verified = 0;
        for (int version = 1; version <= 2; ++version)
            for (const run::Run& run : importers::openSession(fixtureOf(version)).runs) {
                QVERIFY(run.rank == -1 && !run.setup.torch.empty() &&
                        run.setup.modelHash.empty() == (version == 2));
                verified += run.isVerified() ? 1 : 0;
                // Shown again, they give the entries that they came from.
                run::Run again = run;
                again.environment.clear();
                showInEnvironment(again);
                for (const char* key :
                     {"model_path", "method", "seed", "strategy", "mode", "variant", "expected"})
                    QCOMPARE(fact(again, key), fact(run, key));
                QCOMPARE(fact(again, "verified"), run.isCompiled()
                                                      ? "Outputs of 6 calls (as far as Dynamo's graphs: "
                                                        "preview runs no kernel) against eager PyTorch"
                                                      : fact(run, "verified"));
            }
        QVERIFY(verified > 0);
    }

    void version2OpensWhole() {
        const Session compared = importers::openSession(fixtureOf(2));
        QVERIFY(analysis::isComparison(compared.runs));
        const run::Run& compiled = compared.runs.at(2);
        QVERIFY(compiled.isCompiled() && !compiled.program.breaks.empty());
        QCOMPARE(compiled.program.groups[2].kernel, "triton_poi_fused_div_relu_0");

        const fs::path packed = fixtureOf(2).replace_filename("2-packed.fscope");
        const run::Trace trace = importers::openSession(packed).runs.at(0).trace;
        std::int64_t totalNs = 0;
        for (const run::Event& event : trace.events)
            totalNs += event.durationNs();
        QCOMPARE(trace.events.size(), 22'545);
        QCOMPARE(totalNs, SQLite::Database(packed.string())
                              .execAndGet("SELECT sum(duration_ns) FROM named_events")
                              .getInt64());
    }

    void aWordOfALaterFusescopeIsNotDamage() {
        importers::saveSession(old_, path_);
        SQLite::Database(path_.string(), SQLite::OPEN_READWRITE).exec("UPDATE plans SET kind = 'region'");
        QVERIFY2(errorOfReading().endsWith(
                     "has a kind called 'region', which this Fusescope does not know. If a later "
                     "one wrote it, update Fusescope."),
                 qPrintable(errorOfReading()));
    }

    void aNewerFormatIsRefusedByItsVersion() {
        importers::saveSession(old_, path_);
        SQLite::Database(path_.string(), SQLite::OPEN_READWRITE)
            .exec(concat("DROP TABLE runs; PRAGMA user_version = ", formatVersion + 1));
        QCOMPARE(errorOfReading().toStdString(),
                 concat(path_.string(), " is a session of format ", formatVersion + 1,
                        ", and this Fusescope reads up to format ", formatVersion, ". Update Fusescope."));
    }

    void aKillOrAFullDiskHarmsNothing() {
        Session larger{{testing::sampleRun(), testing::sampleRun()}};
        larger.runs[1].warnings.add(std::string(100'000, 'x'));
        importers::saveSession(larger, path_);
        const auto needed = static_cast<rlim_t>(fs::file_size(path_));
        for (const rlim_t room : {rlim_t{0}, rlim_t{5000}, needed / 2, needed * 3 / 4, needed - 1}) {
            for (const bool isKilled : {true, false}) {
                importers::saveSession(old_, path_); // Over whatever the last kill left.
                const int status = saveWithin(room, isKilled, larger, path_);
                QVERIFY(isKilled ? WIFSIGNALED(status) : WIFEXITED(status) && WEXITSTATUS(status) == 2);
                QVERIFY(importers::openSession(path_) == old_);
                if (!isKilled)
                    QCOMPARE(QDir(folder_.path()).entryList(QDir::Files), QStringList{"a.fscope"});
            }
        }
        QCOMPARE(saveWithin(needed, true, larger, path_), 0);
        QVERIFY(importers::openSession(path_) == larger);
    }

    void aSmallFileCannotAskForMuch() {
        const std::string count = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ";
        const auto runs = [&](int last) {
            return concat(count, last,
                          ") INSERT INTO runs (id, device, outcome) SELECT i, 'cpu', 'completed' FROM n;");
        };
        const std::pair<std::string, const char*> cases[] = {
            {runs(10'001), "limit of 10,000 runs"},
            {concat("ALTER TABLE warnings DROP COLUMN text; ", count,
                    "5000) INSERT INTO warnings SELECT 1, i FROM n; ",
                    "ALTER TABLE warnings ADD COLUMN text DEFAULT '", std::string(100'000, 'x'), '\''),
             "more text than its file can hold"},
            {concat(runs(2000), "DROP TABLE warnings; CREATE TABLE warnings (run, id, text); ", count,
                    "50000) INSERT INTO warnings SELECT 0, 0, '' FROM n"),
             "far more work"},
            {"DROP TABLE warnings; CREATE TABLE warnings (run, text, id AS (length(printf('%.*c', 200000000, "
             "'x'))))",
             "has no column id"}};
        for (const auto& [change, reason] : cases) {
            importers::saveSession(old_, path_);
            SQLite::Database(path_.string(), SQLite::OPEN_READWRITE).exec(change);
            const QString error = errorOfReading();
            QVERIFY2(error.contains(reason), qPrintable(error));
        }
        fs::resize_file(path_, 17'000'000'000);
        QVERIFY(errorOfReading().contains("the limit for a session is 16.0 GB"));
    }
};

QTEST_GUILESS_MAIN(TestLasting)
#include "test_lasting.moc"
