#include "core/profiler/join.h"
#include "core/profiler/trace_builder.h"
#include "importers/import.h"
#include "ui/timeline/activity_strip.h"
#include "ui/timeline/gpu_time_bar.h"
#include "ui/timeline/statistics_model.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_chrome.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/theme.h"

#include <QAbstractItemModelTester>
#include <QAction>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QTabBar>
#include <QTableView>
#include <QTemporaryDir>
#include <QTest>
#include <QTextBrowser>
#include <QTimer>
#include <QToolTip>

#include <random>

using namespace fusescope;
using namespace fusescope::run;
using namespace fusescope::ui;
using namespace fusescope::ui::tracks;

namespace {

constexpr auto oddName = "=cmd|<b>\"x\",y</b>";

/// A long first call, then steady ones. Each runs two nodes, and each node launches one kernel.
Run sampleRun(int calls) {
    Run run{.device = Device::Cuda, .gpuMeasured = true};
    run.program.nodes.add({});
    run.program.nodes.add({});
    run.trace.gpus.add({0, "Test GPU", 9, 0, 132, 2048, 65536, 233472});
    profiler::TraceBuilder builder(run.trace);
    const TrackId thread = builder.track({TrackKind::Thread, 1, 1, "main"});
    const TrackId stream = builder.track({TrackKind::Stream, 0, 7, "Stream 7"});
    const Id shape = builder.launch({{264, 1, 1}, {128, 1, 1}, 32});
    std::vector<profiler::LooseEvent> events;
    for (std::int64_t call = 0; call < calls; ++call) {
        const std::int64_t start = call == 0 ? 0 : 100'000'000 + call * 1'000'000;
        run.trace.calls.add(
            {.start = start, .end = start + (call == 0 ? 100'000'000 : 100'000), .profiled = call == 0});
        for (const ir::NodeId node : {1, 2}) {
            const std::int64_t at = start + std::int64_t{node - 1} * 40'000;
            const auto add = [&](EventKind kind, const char* name, int from, int to) {
                const bool kernel = kind == EventKind::Kernel;
                events.push_back({{at + from, at + to, 0, kind == EventKind::Node ? node : 0, 0,
                                   builder.name(name), kernel ? stream : thread, kernel ? shape : 0, kind},
                                  static_cast<std::uint64_t>(call * 2 + node)});
            };
            add(EventKind::Node, node == 1 ? "aten::linear" : "aten::sin", 0, 38'000);
            add(EventKind::Op, node == 1 ? "aten::linear" : "aten::sin", 2000, 36'000);
            add(EventKind::Op, node == 1 ? "aten::addmm" : "aten::empty", 4000, 30'000);
            add(EventKind::Api, "cudaLaunchKernel", 10'000, 20'000);
            add(EventKind::Kernel, node == 1 ? "void ns::nvjet_gemm<8>(float*)" : oddName, 25'000,
                45'000 - node * 5000);
        }
    }
    profiler::Joiner(run.trace).add(events);
    return run;
}

} // namespace

class TestTimeline : public QObject {
    Q_OBJECT

    std::unique_ptr<Selection> selection;
    std::unique_ptr<TimelinePane> pane;

    TrackView& tracks() { return *pane->tracks(); }
    const TimeAxis& axis() { return tracks().scene().axis; }
    const Trace& trace() { return selection->document()->trace(); }
    QTableView& table() { return *pane->findChild<QTableView*>(); }
    QString cell(int row, int column) { return table().model()->index(row, column).data().toString(); }

    EventId find(EventKind kind, ir::NodeId node, CallId call, int skip = 0) {
        for (EventId id = 1; id <= trace().events.size(); ++id)
            if (const Event& e = trace().events[id];
                e.kind == kind && e.node == node && e.call == call && skip-- == 0)
                return id;
        return 0;
    }
    void click(QPoint point) { QTest::mouseClick(tracks().viewport(), Qt::LeftButton, {}, point); }
    void clickTab(int tab) {
        auto* tabs = pane->findChild<QTabBar*>();
        QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(tab).center());
    }
    QLineEdit* box(const QString& name) {
        const auto boxes = pane->findChildren<QLineEdit*>();
        return *std::find_if(boxes.begin(), boxes.end(),
                             [&](QLineEdit* each) { return each->accessibleName() == name; });
    }
    bool isLit(EventId event) {
        const QRect rect = tracks().rectOf(event);
        return tracks().viewport()->grab().toImage().pixelColor(rect.right() - 3, rect.top() + 1) ==
               theme().colors().accent;
    }

private slots:
    void init() {
        selection = std::make_unique<Selection>();
        pane = std::make_unique<TimelinePane>(*selection);
        pane->resize(1400, 320);
        pane->show();
        QVERIFY(QTest::qWaitForWindowActive(pane.get()));
        pane->setFocus();
        selection->setDocument(Document::create(sampleRun(4)));
    }
    void cleanup() { pane.reset(); }

    void opensOnASteadyCallAndFollowsTheSelectedOne() {
        QVERIFY(tracks().rectOf(find(EventKind::Node, 1, 3)).width() > 200);
        selection->selectCall(1);
        QVERIFY(axis().from() <= 0 && axis().to() >= 100'000'000 && axis().span() < 110'000'000);
    }

    void clicksSelectAnEventWithItsNode() {
        const EventId kernel = find(EventKind::Kernel, 2, 3);
        const double from = axis().from();
        click(tracks().rectOf(kernel).center());
        QCOMPARE(selection->eventId(), kernel);
        QCOMPARE(selection->node(), 2);
        QCOMPARE(axis().from(), from);
        const Scene& scene = tracks().scene();
        QCOMPARE(scene.arrows.size(), 2U);
        QCOMPARE(scene.index->at(scene.arrows[0].from).id, find(EventKind::Node, 2, 3));
        QCOMPARE(scene.index->at(scene.arrows[1].from).id, find(EventKind::Api, 2, 3));
        QCOMPARE(scene.index->at(scene.arrows[1].to).id, kernel);
        click(tracks().rectOf(kernel).center() + QPoint(120, 0));
        QCOMPARE(selection->node(), 0);
    }

    void aSelectedNodeLightsItsEventsAndComesIntoView() {
        selection->selectNode(1);
        QVERIFY(isLit(find(EventKind::Kernel, 1, 3)) && isLit(find(EventKind::Op, 1, 3)));
        QVERIFY(!isLit(find(EventKind::Kernel, 2, 3)));
        tracks().showTime(102'500'000, 100'000);
        selection->selectNode(2);
        QVERIFY(!tracks().rectOf(find(EventKind::Node, 2, 4)).isNull() ||
                !tracks().rectOf(find(EventKind::Node, 2, 3)).isNull());
    }

    void wheelAndKeysMoveTheView() {
        const QPointF pointer(500, 60);
        const double time = axis().timeAt(pointer.x());
        double span = axis().span();
        QWheelEvent wheel(pointer, pointer, {}, {0, 240}, {}, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(tracks().viewport(), &wheel);
        QVERIFY(axis().span() < span * 0.6 && std::abs(axis().timeAt(pointer.x()) - time) < 1);
        span = axis().span();
        QTest::keyClick(&tracks(), 'w');
        QVERIFY(axis().span() < span);
        const double from = axis().from();
        QTest::keyClick(&tracks(), 'd');
        QVERIFY(axis().from() > from);
        QTest::keyClick(&tracks(), Qt::Key_Home);
        QVERIFY(axis().span() > 103'000'000);
        selection->selectEvent(find(EventKind::Kernel, 1, 2));
        QTest::keyClick(&tracks(), 'f');
        QVERIFY(tracks().rectOf(selection->eventId()).width() > axis().width() * 0.9);
        QTest::mouseClick(pane->findChild<ActivityStrip*>(), Qt::LeftButton);
        QVERIFY(std::abs(axis().from() - 51'500'000) < 1'000'000);
    }

    void arrowKeysWalkTheEvents() {
        click(tracks().rectOf(find(EventKind::Node, 1, 3)).center());
        QTest::keyClick(&tracks(), Qt::Key_Right);
        QCOMPARE(selection->eventId(), find(EventKind::Node, 2, 3));
        QTest::keyClick(&tracks(), Qt::Key_Up);
        QCOMPARE(selection->eventId(), find(EventKind::Kernel, 2, 3));
    }

    void draggingMeasuresAndLimitsTheTable() {
        QCOMPARE(cell(0, StatisticsModel::Count), "3");
        const QRect kernel = tracks().rectOf(find(EventKind::Kernel, 1, 3));
        QTest::mousePress(tracks().viewport(), Qt::LeftButton, {}, kernel.topLeft() - QPoint(20, 0));
        QTest::mouseMove(tracks().viewport(), kernel.topRight() + QPoint(20, 0));
        QTest::mouseRelease(tracks().viewport(), Qt::LeftButton, {}, kernel.topRight() + QPoint(20, 0));
        const TimeRange range = selection->range().value();
        QVERIFY(range.end - range.start > 15'000 && range.end - range.start < 25'000);
        QCOMPARE(table().model()->rowCount(), 1);
        QCOMPARE(cell(0, StatisticsModel::Count), "1");
        QCOMPARE(pane->findChild<GpuTimeBar*>()->summary().busyNs, 15'000);
    }

    void searchStepsThroughMatches() {
        QTest::keyClick(&tracks(), '/');
        QTest::keyClicks(QApplication::focusWidget(), "NVJET");
        QCOMPARE(tracks().scene().matches.count(), 4U);
        for (const CallId call : {3, 4, 1}) {
            QTest::keyClick(box("Search events"), Qt::Key_Return);
            QCOMPARE(selection->eventId(), find(EventKind::Kernel, 1, call));
            QVERIFY(tracks().rectOf(selection->eventId()).width() >= 4);
        }
    }

    void headersCollapseAndPin() {
        const EventId inner = find(EventKind::Op, 1, 3, 1);
        click({40, tracks().rectOf(inner).center().y()});
        QVERIFY(tracks().rectOf(inner).isNull());
        selection->selectEvent(inner);
        QVERIFY(!tracks().rectOf(inner).isNull());
        const EventId kernel = find(EventKind::Kernel, 1, 3);
        click({gutterWidth - 10, tracks().rectOf(kernel).center().y()});
        QVERIFY(tracks().rectOf(kernel).top() < rulerHeight + laneHeight);
    }

    void tablesSortFilterAndShareTheSelection() {
        const QAbstractItemModelTester tester(table().model());
        QCOMPARE(cell(0, StatisticsModel::Name), "nvjet_gemm");
        QTest::mouseClick(table().horizontalHeader()->viewport(), Qt::LeftButton, {}, {20, 8});
        QCOMPARE(cell(0, StatisticsModel::Name), oddName);
        QTest::mouseClick(table().viewport(), Qt::LeftButton, {}, {20, 8});
        QCOMPARE(selection->node(), 2);
        QVERIFY(!tracks().rectOf(selection->eventId()).isNull());
        selection->selectNode(1);
        QCOMPARE(table().selectionModel()->selectedRows().value(0).data(), "nvjet_gemm");
        clickTab(1);
        QTest::keyClicks(box("Filter the table"), "linear");
        QCOMPARE(table().model()->rowCount(), 1);
        QCOMPARE(cell(0, StatisticsModel::Self) + " " + cell(0, StatisticsModel::Gpu), "24.0 µs 45.0 µs");
    }

    void memoryIsInTheUnitsOfTheMemoryTab() {
        QCOMPARE(counterText({.kind = Section::Kind::Memory}, 3 << 20), "3.00 MiB");
    }

    void namesStayText() {
        const QPoint point = tracks().rectOf(find(EventKind::Kernel, 2, 3)).center();
        QHelpEvent hover(QEvent::ToolTip, point, tracks().viewport()->mapToGlobal(point));
        QApplication::sendEvent(tracks().viewport(), &hover);
        QVERIFY(QToolTip::text().contains("&lt;b&gt;"));

        const QTemporaryDir folder;
        QTimer::singleShot(0, [&] {
            auto* dialog = pane->findChild<QFileDialog*>();
            dialog->findChild<QLineEdit*>()->setText(folder.filePath("table.csv"));
            QTest::keyClick(dialog->findChild<QLineEdit*>(), Qt::Key_Return);
        });
        pane->actions().back()->trigger();
        QFile csv(folder.filePath("table.csv"));
        QVERIFY(csv.open(QIODevice::ReadOnly));
        QCOMPARE(
            csv.readAll(),
            "name,count,total_ns,self_ns,gpu_ns,share,mean_ns,median_ns,p95_ns,p99_ns,max_ns,tensor_cores\n"
            "void ns::nvjet_gemm<8>(float*),3,45000,45000,45000,0.6,15000,15000,15000,15000,15000,yes "
            "(name)\n"
            "\"'=cmd|<b>\"\"x\"\",y</b>\",3,30000,30000,30000,0.4,10000,10000,10000,10000,10000,unknown\n");
    }

    void describesAKernel() {
        click(tracks().rectOf(find(EventKind::Kernel, 1, 3)).center());
        QTest::keyClick(&tracks(), 'e');
        const QString text = pane->findChild<QTextBrowser*>()->toPlainText();
        for (const char* part : {"Yes: its name contains “nvjet”", "264 × 1 × 1", "limited by grid size",
                                 "5.00 µs after cudaLaunchKernel", "GPU 0 (Test GPU), stream 7",
                                 "void ns::nvjet_gemm<8>(float*)"})
            QVERIFY2(text.contains(part), qPrintable(text));
    }

    void anOpListsTheKernelsItLaunched() {
        click(tracks().rectOf(find(EventKind::Op, 1, 3)).center());
        QTest::keyClick(&tracks(), 'e');
        auto& page = *pane->findChild<QTextBrowser*>();
        QVERIFY(!page.toPlainText().contains(oddName));
        QTextCursor link = page.document()->find("nvjet_gemm: 15.0 µs");
        QVERIFY2(!link.isNull(), qPrintable(page.toPlainText()));
        link.setPosition(link.selectionStart() + 2);
        QTest::mouseClick(page.viewport(), Qt::LeftButton, {}, page.cursorRect(link).center());
        QTRY_COMPARE(selection->eventId(), find(EventKind::Kernel, 1, 3));
    }

    void namesakesAndDevicesAreToldApart() {
        Run run = sampleRun(1);
        profiler::TraceBuilder builder(run.trace);
        run.trace.events.add({0, 70'000, 0, 0, 1, builder.name("void ns::nvjet_gemm<16>(float*)"),
                              builder.track({TrackKind::Stream, 1, 7, "Stream 7"}), 0, EventKind::Kernel});
        selection->setDocument(Document::create(run));
        QCOMPARE(cell(0, StatisticsModel::Name) + "|" + cell(1, StatisticsModel::Name),
                 "nvjet_gemm · 16|nvjet_gemm · 8");
        const QString words = pane->findChild<GpuTimeBar*>()->accessibleDescription();
        QVERIFY2(words.contains("GPU 0\nBusy for 25.0 µs") && words.contains("GPU 1\nBusy for 70.0 µs"),
                 qPrintable(words));
    }

    void longNamesKeepWhatTellsThemApart() {
        Run run = sampleRun(1);
        for (const char* tile : {"64x256", "128x64"})
            run.trace.events.add(
                {0, 70'000, 0, 0, 1,
                 run.trace.names.add(std::string("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tile") + tile +
                                     "_stage3_warpsize1x4x1_ffma_aligna4_execute_kernel"),
                 2, 0, EventKind::Kernel});
        selection->setDocument(Document::create(run));
        for (const int row : {0, 1}) {
            const QString name = cell(row, StatisticsModel::Name);
            QVERIFY2(name.startsWith("sm80") && name.endsWith(row == 0 ? "tile64x256" : "tile128x64"),
                     qPrintable(name));
            QVERIFY(table().fontMetrics().horizontalAdvance(name) <
                    table().columnWidth(StatisticsModel::Name));
        }
    }

    void previewTimesAreMarked() {
        Run run = sampleRun(1);
        run.device = Device::Preview;
        run.gpuMeasured = false;
        selection->setDocument(Document::create(run));
        const auto labels = pane->findChildren<QLabel*>();
        QVERIFY(std::any_of(labels.begin(), labels.end(),
                            [](QLabel* label) { return label->text().startsWith("CPU times; "); }));
    }

    void showsARealTrace() {
        const QString path =
            qEnvironmentVariable("FUSESCOPE_SOURCE_DIR") + "/../shared/traces/v100_resnet50_2021.json.gz";
        if (!QFile::exists(path))
            QSKIP("v100_resnet50_2021.json.gz is not in ../shared/traces");
        selection->setDocument(Document::create(importers::importTraces({path.toStdString()}).runs));
        QCOMPARE(pane->findChild<GpuTimeBar*>()->summary().idleNs, 392'919'000);
        clickTab(1);
        QTest::keyClicks(box("Filter the table"), "aten::cudnn_convolution");
        QTest::mouseClick(table().horizontalHeader()->viewport(), Qt::LeftButton, {}, {20, 8});
        const analysis::Statistics row = pane->findChild<StatisticsModel*>()->at(0);
        QCOMPARE(row.count, 318);
        QCOMPARE(row.gpuNs, 126'619'000);
        QTest::mouseClick(table().viewport(), Qt::LeftButton, {}, {20, 8});
        QVERIFY(tracks().rectOf(row.longest).width() >= 4);
        QCOMPARE(trace().events[tracks().scene().index->at(tracks().scene().arrows.back().to).id].kind,
                 EventKind::Kernel);
    }

    void anyInputKeepsTheTraceInView() {
        std::mt19937 random(1);
        Run odd = sampleRun(3);
        for (int i = 0; i < 200; ++i) {
            const auto start = static_cast<std::int64_t>(random() % 200'000'000) - 50'000'000;
            odd.trace.events.add(
                {start, start + static_cast<std::int64_t>(random() % 2 * (random() % 30'000'000)),
                 static_cast<EventId>(random() % 30), static_cast<ir::NodeId>(random() % 3),
                 static_cast<CallId>(random() % 4), 1, static_cast<TrackId>(1 + random() % 2), 0,
                 static_cast<EventKind>(1 + random() % 8)});
        }
        selection->setDocument(Document::create(odd));
        constexpr std::array keys{Qt::Key_W,     Qt::Key_W,  Qt::Key_A,    Qt::Key_S,
                                  Qt::Key_D,     Qt::Key_F,  Qt::Key_Home, Qt::Key_Left,
                                  Qt::Key_Right, Qt::Key_Up, Qt::Key_Down, Qt::Key_PageDown};
        for (int step = 0; step < 600; ++step) {
            click({static_cast<int>(random() % 900), static_cast<int>(random() % 280)});
            if (step % 7 == 0)
                selection->selectEvent(static_cast<EventId>(random() % 230));
            if (step % 11 == 0)
                clickTab(static_cast<int>(random() % 5));
            QTest::keyClick(&tracks(), keys.at(random() % keys.size()));
            tracks().viewport()->repaint();
            QVERIFY(axis().span() >= 10 &&
                    axis().shows(tracks().scene().index->start(), tracks().scene().index->end()));
        }
    }

    void aLargeTraceOpensInTheBackground() {
        selection->setDocument(Document::create(sampleRun(11'000)));
        QVERIFY(pane->isBusy());
        selection->setDocument(Document::create(Run{}));
        QTest::keyClicks(&tracks(), "wasdf");
        click({300, 40});
        selection->setDocument(Document::create(sampleRun(12'000)));
        selection->selectEvent(find(EventKind::Kernel, 2, 11'500));
        QTRY_VERIFY_WITH_TIMEOUT(!pane->isBusy(), 60'000);
        QVERIFY(!tracks().rectOf(selection->eventId()).isNull());
        QCOMPARE(cell(0, StatisticsModel::Count), "11,999");
        selection->setDocument(nullptr);
        QVERIFY(tracks().rectOf(1).isNull());
    }
};

QTEST_MAIN(TestTimeline)
#include "test_timeline.moc"
