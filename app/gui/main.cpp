#include "app/options/command_line.h"
#include "core/support/error.h"
#include "importers/output.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"
#include "ui/window/preferences.h"

#include <QApplication>
#include <QBuffer>
#include <QLoggingCategory>
#include <QScreen>
#include <QSettings>
#include <QSocketNotifier>
#include <QTemporaryDir>

#include <sys/eventfd.h>

#include <clocale>
#include <csignal>
#include <iostream>

namespace fusescope::app {
namespace {

int interruption = -1;

/// Leaves through the event loop, so that a capture's worker and temporary files are cleaned up.
void quitOnSignals() {
    interruption = eventfd(0, EFD_CLOEXEC);
    auto* notifier = new QSocketNotifier(interruption, QSocketNotifier::Read, qApp);
    QObject::connect(notifier, &QSocketNotifier::activated, qApp, [] { QApplication::exit(ModelFailed); });
    for (const int signal : {SIGINT, SIGTERM, SIGHUP})
        std::signal(signal, [](int) { eventfd_write(interruption, 1); });
}

void openFiles(ui::MainWindow& window, const CommandLine& line) {
    QStringList paths;
    for (const std::filesystem::path& file : line.files)
        paths << QFile::decodeName(file.c_str());
    const bool hasOptions =
        line.capture != run::Request{.settings = {.target = line.capture.settings.target}};
    if (hasOptions)
        window.opener().open(paths, line.capture);
    else
        window.opener().open(paths);
}

/// False if a signal came first.
bool waitUntilSettled(ui::MainWindow& window) {
    // One piece of work starts the next, so a single idle moment proves nothing.
    constexpr int idleChecksNeeded = 4;
    int idleChecks = 0;
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, [&] {
        idleChecks = window.isBusy() ? 0 : idleChecks + 1;
        if (idleChecks == idleChecksNeeded)
            QApplication::exit(Done);
    });
    poll.start(15);
    return QApplication::exec() == Done;
}

int takeScreenshot(ui::MainWindow& window, const importers::Output& target) {
    if (!waitUntilSettled(window))
        return ModelFailed;
    const ui::Opener::Status status = window.opener().status();
    if (status == ui::Opener::Status::BadInput)
        throw UserError(window.banner().message().toStdString());
    QBuffer png;
    window.grab().save(&png, "PNG");
    importers::writeAtomically(target,
                               [&](std::ostream& out) { out.write(png.data().data(), png.data().size()); });
    if (status == ui::Opener::Status::Fine)
        return Done;
    std::cerr << "fusescope: " << window.banner().message().toStdString() << '\n';
    return ModelFailed;
}

/// A long run's events are read as they are needed, so a damaged file can show itself during any event.
class Application : public QApplication {
public:
    using QApplication::QApplication;
    std::function<void(const QString&)> onError;

    bool notify(QObject* receiver, QEvent* event) override {
        try {
            return QApplication::notify(receiver, event);
        } catch (const UserError& error) {
            QMetaObject::invokeMethod(
                this, [this, text = QString(error.what())] { onError(text); }, Qt::QueuedConnection);
            return true;
        }
    }
};

int runWindow(const CommandLine& line, char** argv) {
    const bool screenshot = !line.screenshot.empty();
    const importers::Output picture{line.screenshot, importers::OutputKind::Png, line.files};
    if (screenshot) {
        importers::requireReplaceable(picture); // Before a capture that may be long.
        qputenv("QT_QPA_PLATFORM", "offscreen");
        QLoggingCategory::setFilterRules("default.warning=false"); // It warns of having no desktop.
    }
    int argc = 1; // Qt would take options such as -style for its own.
    Application application(argc, argv);
    std::setlocale(LC_NUMERIC, "C"); // Qt has just set the user's, and Graphviz reads numbers by it.
    QApplication::setOrganizationName("fusescope");
    QApplication::setApplicationName("fusescope");
    // A screenshot neither depends on the user's preferences nor changes them.
    std::optional<QTemporaryDir> blankSettings;
    if (screenshot)
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, blankSettings.emplace().path());
    ui::theme().apply(line.theme.empty() ? ui::preferences::prefersDark() : line.theme == "dark");
    quitOnSignals();
    std::signal(SIGXFSZ, SIG_IGN); // Reaching a file size limit is then an error like a full disk.

    ui::MainWindow window;
    application.onError = [&window](const QString& text) {
        window.banner().tell(ui::Banner::Tone::Error, text);
    };
    const QSize usual(1600, 1000);
    window.resize(screenshot ? usual : usual.boundedTo(window.screen()->availableSize()));
    if (line.width > 0)
        window.resize(line.width, line.height);
    else if (!screenshot)
        window.rememberLayout();
    window.show();
    openFiles(window, line);
    return screenshot ? takeScreenshot(window, picture) : QApplication::exec();
}

} // namespace
} // namespace fusescope::app

int main(int argc, char** argv) {
    using namespace fusescope::app;
    try {
        const std::optional<CommandLine> line = parseCommandLine(argc, argv);
        if (line && line->command != Command::Window)
            throw fusescope::UserError("This program is only the window. Give commands to `fusescope`.");
        return line ? runWindow(*line, argv) : Done;
    } catch (const std::exception& error) {
        std::cerr << "fusescope: " << error.what() << '\n';
        return BadInput;
    }
}
