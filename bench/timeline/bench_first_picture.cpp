// The time from opening a model in the window, with any of `capture`'s options, to each picture of its graph.

#include "app/options/command_line.h"
#include "core/profiler/clock.h"
#include "core/support/text.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"

#include <QApplication>
#include <QSettings>
#include <QTemporaryDir>
#include <QTest>

#include <iostream>

using namespace fusescope;

int main(int argc, char** argv) try {
    const std::int64_t start = profiler::nowNs();
    const app::CommandLine line = app::parseCommandLine(argc, argv).value_or(app::CommandLine());
    const QApplication application(argc, argv);
    const QTemporaryDir preferences;
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, preferences.path());
    ui::theme().apply(false);
    ui::MainWindow window;
    window.resize(1366, 768);
    window.show();
    window.opener().open({QString::fromStdString(line.files.at(0))}, line.capture);
    ui::DocumentPtr shown;
    while (window.isBusy()) {
        QTest::qWait(10);
        if (const ui::DocumentPtr now = window.selection().document(); now != shown) {
            // The graph is laid out on another thread. This wait is part of the time, and far longer than
            // that takes.
            QTest::qWait(100);
            window.repaint();
            shown = now;
            std::cout << formatDuration(profiler::nowNs() - start) << ": "
                      << plural(now->program().nodes.size(), "node") << ", "
                      << plural(now->program().groups.size(), "group") << ", "
                      << plural(now->trace().calls.size(), "call") << '\n';
        }
    }
    return window.opener().status() == ui::Opener::Status::Fine ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
