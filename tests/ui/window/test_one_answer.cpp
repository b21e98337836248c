// The window, the text report, JSON, Markdown and the web page give the same figures for a run.

#include "core/support/text.h"
#include "importers/bundle.h"
#include "reports/data/export.h"
#include "reports/formats.h"
#include "reports/text/report.h"
#include "tests/ui/window/user.h"
#include "ui/model/plain_text.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QListWidget>
#include <QProcess>
#include <QTest>

using namespace fusescope;

namespace {

/// The first group of each match.
QStringList allOf(const QString& text, const QString& pattern) {
    QStringList found;
    for (const auto& match :
         QRegularExpression(pattern, QRegularExpression::MultilineOption).globalMatch(text))
        found << match.captured(1).simplified();
    return found;
}

QString partOf(const QString& text, const QString& heading, const QString& end = "\n\n") {
    return text.section(heading, 1).trimmed().section(end, 0, 0);
}

QStringList column(const QJsonValue& rows, const std::function<QString(const QJsonValue&)>& cell) {
    QStringList cells;
    for (const auto& row : rows.toArray())
        cells << cell(row);
    return cells;
}

} // namespace

class TestOneAnswer : public QObject {
    Q_OBJECT

private slots:
    void everyFormAgrees() {
        // It has a guard that fails, fallbacks with groups, and unfused ops both on and off the path taken.
        testing::User user;
        const QString file = user.path("run.fscope");
        const QString build = qEnvironmentVariable("FUSESCOPE_BUILD_DIR");
        QCOMPARE(QProcess::execute(build + "/bin/fusescope",
                                   {"capture", build + "/share/fusescope/examples/residual.pt", "-o", file,
                                    "--no-verify", "--device", "preview", "--inputs", "f32[2,32,8,8]",
                                    "--inputs", "f32[3,32,8,8]", "--runs", "5"}),
                 0);
        const sessions::Session session = importers::openSession(file.toStdString());
        const auto written = [](const std::function<void(std::ostream&)>& write) {
            std::ostringstream out;
            write(out);
            return ui::qs(out.view());
        };
        const auto exported = [&](const char* name) {
            return written([&](std::ostream& out) { reports::exportFormat(name).write(session, {}, out); });
        };
        const QString text = written(
            [&](std::ostream& out) { reports::printReport(analysis::Overview(session.runs[0]), out); });
        const QString markdown = exported("markdown");
        const QJsonDocument json =
            QJsonDocument::fromJson(written([&](std::ostream& out) {
                                        reports::printJsonReport(session, session.runs[0], out);
                                    }).toUtf8());
        const QJsonValue page = QJsonDocument::fromJson(
            allOf(exported("html"), R"(>(\{"conclusion".*\})</script>)").value(0).toUtf8())["runs"][0];
        user.drop(file);
        user.settle();
        const QString window = user.textOf("Findings");

        const auto title = [](const QJsonValue& row) { return row["title"].toString(); };
        const QStringList findings = column(json["findings"], title);
        QVERIFY(!findings.isEmpty());
        QCOMPARE(allOf(text, R"(^  \d+\. (.*) \[)"), findings);
        QCOMPARE(allOf(QString(markdown).remove('`'), R"(^\d+\. \*\*(.*?)\*\*)"), findings);
        QCOMPARE(column(page["findings"], title), findings);
        QStringList inWindow = window.split('\n');
        inWindow.removeIf([&](const QString& line) { return !findings.contains(line); });
        QCOMPARE(inWindow, findings);

        const QStringList calls = column(page["calls"], [](const QJsonValue& row) {
            const QString last = row["first"] == row["last"] ? "" : QString("-%1").arg(row["last"].toInt());
            return QString("%1%2 %3").arg(row["first"].toInt()).arg(last, row["median"].toString());
        });
        QVERIFY(calls.size() > 3 && calls.size() < json["calls"].toArray().size());
        QCOMPARE(allOf(partOf(text, "\nCalls\n"), R"(^ +([\d-]+ +[\d.]+ \S+))"), calls);
        QCOMPARE(allOf(partOf(markdown, "### Calls").remove('|'), R"(^ +([\d-]+ +[\d.]+ \S+))"), calls);
        QStringList chips;
        const auto& strip = user.see<QListWidget>("Calls strip");
        for (int row = 0; row < strip.count(); ++row)
            chips << strip.item(row)->text().section(' ', 0, 0).replace("–", "-") + ' ' +
                         allOf(strip.item(row)->toolTip(), R"(([\d.]+ \S*s), CPU)").value(0);
        QCOMPARE(chips, calls);

        const QStringList groups = column(json["groups"], [](const QJsonValue& row) {
            return column(row["ops"], [](const QJsonValue& op) { return op.toString().mid(6); }).join(' ');
        });
        QVERIFY(groups.size() > 1);
        QCOMPARE(allOf(partOf(text, "\nFusion groups\n"), R"(prim::\w+ +(.*)$)"), groups);
        QCOMPARE(allOf(partOf(markdown, "### Fusion groups"), R"(^\| \d+ \| `(.*?)`)"), groups);
        QCOMPARE(column(page["groups"], [](const QJsonValue& row) { return row["ops"].toString(); }), groups);
        QCOMPARE(allOf(window, R"((\d+) fusion groups)").value(0).toInt(), groups.size());

        const QStringList unfused = column(
            page["refusals"], [](const QJsonValue& row) { return QString::number(row["count"].toInt()); });
        QCOMPARE(allOf(window.section("Not fused", -1, -1, QString::SectionCaseInsensitiveSeps),
                       R"( \((\d+)\): )"),
                 unfused);
        int total = 0;
        for (const QString& count : unfused)
            total += count.toInt();
        QVERIFY(total > 0);
        QCOMPARE(allOf(text, R"(^Not fused: (\d+) op)").value(0).toInt(), total);

        const QStringList launches =
            column(page["tables"][0]["rows"], [](const QJsonValue& row) { return row[1].toString(); });
        QVERIFY(launches.size() > 3);
        QCOMPARE(allOf(partOf(text, "\nKernels by launches"), R"(^ +(\d+)  )"), launches);
        QCOMPARE(allOf(markdown, R"(^\| `[^|]*` \| (\d+) \|$)"), launches);
    }
};

QTEST_MAIN(TestOneAnswer)
#include "test_one_answer.moc"
