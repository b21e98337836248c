// Frame times of the timeline at 10 and 100 million events beside 10,000, and the cost of opening such a
// session. The events are made up, in the shape of a GPU capture.

#include "core/profiler/clock.h"
#include "core/support/text.h"
#include "importers/output.h"
#include "sessions/session.h"
#include "tests/sessions/long_run.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"

#include <QApplication>
#include <QProcess>
#include <QTemporaryDir>
#include <QThread>

#include <QFileInfo>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <iostream>

using namespace fusescope;
using namespace fusescope::run;

namespace {

struct Window {
    explicit Window(ui::DocumentPtr document) {
        pane.resize(1920, 400);
        pane.show();
        selection.setDocument(std::move(document));
        do
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        while (pane.isBusy());
        pane.repaint();
    }

    /// The median of the UI thread's CPU time over frames of a pan, each to a place not painted before.
    double frameMs(double span) {
        ui::tracks::TrackView& tracks = *pane.tracks();
        const auto start = static_cast<double>(tracks.scene().index->start());
        const auto end = static_cast<double>(tracks.scene().index->end()) - start;
        span = std::min(span, end);
        std::vector<double> times;
        for (int frame = -20; frame <= 20; ++frame) {
            tracks.showTime(start + (end - span) / 2 + frame * span / 1000 * (span * 2 < end ? 20 : 1), span);
            while (pane.isBusy())
                QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
            const std::clock_t before = std::clock();
            tracks.viewport()->repaint();
            times.push_back(1000.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
        }
        std::sort(times.begin(), times.end());
        return times[times.size() / 2];
    }

    ui::Selection selection;
    ui::TimelinePane pane{selection};
};

std::string peakMemory() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    std::int64_t kibibytes = 0;
    status >> kibibytes;
    return formatBytes(kibibytes * 1024);
}

/// In the whole window, with its findings and tables.
ui::DocumentPtr open(const QString& path) {
    ui::MainWindow window;
    window.resize(1920, 1080);
    window.show();
    window.opener().open({path});
    for (int idleChecks = 0; idleChecks < 4; idleChecks = window.isBusy() ? 0 : idleChecks + 1) {
        QThread::msleep(5);
        QCoreApplication::processEvents();
    }
    window.repaint();
    return window.selection().document();
}

/// The quickest of five, each in a process of its own, so that its peak memory is that of opening.
std::int64_t timeOpening(const QString& path) {
    std::pair<std::int64_t, QString> best(INT64_MAX, "");
    for (int attempt = 0; attempt < 5; ++attempt) {
        const std::int64_t start = profiler::nowNs();
        QProcess process;
        process.start(QApplication::applicationFilePath(), {path, "--open"});
        if (!process.waitForReadyRead(-1))
            throw std::runtime_error("The window did not open.");
        best = std::min(best, {profiler::nowNs() - start, process.readAll()});
        process.waitForFinished();
    }
    std::cout << "Opening takes " << formatDuration(best.first) << ", and " << best.second.toStdString();
    return best.first;
}

void measure(const QString& path) {
    Window large(open(path));
    std::cout << "Time in view   10,000 events   this session   ratio\n";
    Window small(ui::Document::create(testing::longRun(10'000)));
    const timeline::TrackIndex& index = *large.pane.tracks()->scene().index;
    const auto whole = static_cast<double>(index.end() - index.start());
    for (int zoom = 0; whole / std::pow(10, zoom) > 1000; ++zoom) {
        const double span = whole / std::pow(10, zoom);
        const double baseline = small.frameMs(span);
        const double frame = large.frameMs(span);
        std::cout << std::fixed << std::setprecision(2) << std::setw(9) << span / 1e6 << " ms"
                  << std::setw(13) << baseline << " ms" << std::setw(12) << frame << " ms" << std::setw(8)
                  << frame / baseline << '\n';
    }
}

} // namespace

int main(int argc, char** argv) {
    if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM"))
        qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("QT_LOGGING_RULES", "default.warning=false"); // The offscreen platform's chatter.
    const QApplication application(argc, argv);
    ui::theme().apply(false);
    if (argc == 4 && argv[1] == std::string_view("--write")) { // For traces/answers.py.
        sessions::Session session;
        session.runs.push_back(testing::longRun(std::stoi(argv[2])));
        importers::writeWithSums(session, argv[3]);
        return 0;
    }
    if (argc > 2) {
        const ui::DocumentPtr document = open(argv[1]);
        std::cout << peakMemory() << std::flush;
        return document ? 0 : 1;
    }
    if (argc > 1) {
        measure(argv[1]);
        return 0;
    }
    std::int64_t baseline = 0;
    const QTemporaryDir folder;
    const QString path = folder.filePath("made-up.fscope");
    for (const int events : {10'000, 10'000'000, 100'000'000}) {
        {
            sessions::Session session;
            session.runs.push_back(testing::longRun(events));
            importers::writeWithSums(session, path.toStdString());
        }
        std::cout << '\n'
                  << plural(events, "event") << " take " << formatBytes(QFileInfo(path).size()) << '\n'
                  << std::flush;
        const std::int64_t openNs = timeOpening(path);
        baseline = baseline == 0 ? openNs : baseline;
        std::cout << ": " << static_cast<double>(openNs) / static_cast<double>(baseline)
                  << " times the first's time\n"
                  << std::flush;
        if (const int status = QProcess::execute(QApplication::applicationFilePath(), {path}))
            return status;
    }
    return 0;
}
