// IR text and logs in the window, by clicks and keys.
#include "tests/ui/window/user.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/window/workspace.h"

#include <QClipboard>
#include <QFile>
#include <QGuiApplication>
#include <QTest>

using namespace fusescope;
using testing::User;

namespace {

QString corpus(const QString& name) {
    return qEnvironmentVariable("FUSESCOPE_SOURCE_DIR") + "/tests/fuzz/corpus/" + name;
}

QString textOf(const QString& name) {
    QFile file(corpus(name));
    return file.open(QFile::ReadOnly) ? file.readAll() : QString();
}

void paste(User& user, const QString& text) {
    QGuiApplication::clipboard()->setText(text);
    user.press(Qt::Key_V, Qt::ControlModifier);
    user.settle();
}

bool showsTimeline(User& user) {
    return user.window().workspace().timeline().isVisible();
}

} // namespace

class TestPaste : public QObject {
    Q_OBJECT

private slots:
    void aPastedGraphShowsItsGuardAndGroup() {
        User user;
        QGuiApplication::clipboard()->setText(textOf("ir/nvfuser.txt"));
        user.click("Paste IR");
        user.settle();
        VERIFY_CONTAINS(user.textOf("Findings"), "1 fusion group with 2 ops");
        QVERIFY(!showsTimeline(user));
        user.clickLink("Findings", "1 guard");
        const QString details = user.textOf("Details");
        VERIFY_CONTAINS(details, "prim::CudaFusionGuard");
        QVERIFY2(!details.contains("call") && !details.contains("specializations"), qPrintable(details));
    }

    void aLogCanBeSteppedThrough() {
        User user;
        paste(user, textOf("ir/executor.log"));
        VERIFY_CONTAINS(user.textOf("Kernel source"), "void fused_sin_cos");
        const ir::Program& program = user.document().program();
        QStringList stepped;
        for (int step = 0; step < 4; ++step) {
            user.press(Qt::Key_BracketRight);
            user.settle();
            stepped << QString::fromStdString(program.passes[user.window().passes().after()].name);
        }
        QCOMPARE(stepped.join(' '), "Preoptimize InsertProfiling Profiled Optimized");
    }

    void badTextNamesItsLineAndLosesNothing() {
        User user;
        paste(user, textOf("ir/oddities.txt"));
        const ui::DocumentPtr before = user.selection().document();
        paste(user, textOf("ir/nvfuser.txt").replace("(%2, %3)", "(%2, %33)"));
        VERIFY_CONTAINS(user.window().banner().message(), "line 5: %33 is not defined");
        paste(user, "");
        VERIFY_CONTAINS(user.window().banner().message(), "holds no graph");
        QVERIFY(before && user.selection().document() == before);
    }

    void theTimelineComesBack() {
        User user;
        const QString session =
            qEnvironmentVariable("FUSESCOPE_SOURCE_DIR") + "/tests/sessions/formats/1.fscope";
        for (const QString& timed : {session, corpus("trace/gpu.json"), session}) {
            user.drop(corpus("ir/torch-1.5-bailout.txt"));
            user.settle();
            QVERIFY(!showsTimeline(user));
            user.drop(timed);
            user.settle();
            if (timed == session) // It is a comparison, which opens on its table.
                user.press(Qt::Key_F6);
            QVERIFY(showsTimeline(user));
        }
    }
};

QTEST_MAIN(TestPaste)
#include "test_paste.moc"
