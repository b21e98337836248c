#include "core/analysis/sums/cache.h"
#include "core/profiler/clock.h"
#include "core/profiler/cupti/collector.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/thread_id.h"
#include "tests/cupti/fake_cupti.h"

#include <QTest>

#include <algorithm>
#include <dlfcn.h>
#include <thread>
#include <unistd.h>

using namespace fusescope;
using namespace fusescope::profiler;
using namespace fusescope::run;
using testing::FakeCupti;
using Route = FakeCupti::Route;

namespace {

/// Plays the host recorder: an op's event joins the trace when the op ends.
struct Capture {
    explicit Capture(unsigned seed = 1, bool pushing = true) : fake(seed), pushes(pushing) {}

    void op(const char* name, ir::NodeId node, const std::function<void()>& body) {
        const std::uint64_t token = ++tokens;
        const std::int64_t start = nowNs() - origin;
        if (pushes)
            collector->enterOp(token);
        body();
        if (pushes)
            collector->leaveOp();
        ops[token] = run.trace.events.add({start, nowNs() - origin, 0, node, run.trace.calls.size() + 1,
                                           builder.name(name),
                                           builder.track({TrackKind::Thread, getpid(), systemThreadId()})});
    }

    void call(const std::function<void()>& body) {
        const std::int64_t start = nowNs() - origin;
        body();
        run.trace.calls.add({"", start, nowNs() - origin + 1'000'000});
        collector->drain(destination);
        // Stands for the wait for the GPU, so that its work ends within the call.
        while (nowNs() - origin <= run.trace.calls[run.trace.calls.size()].end)
            std::this_thread::yield();
    }

    /// Each kernel, copy and memset as "name < API call < op @node", in order of text.
    QStringList finish() {
        collector->finish(destination);
        QStringList lines;
        for (const Event& work : run.trace.events) {
            if (!work.onGpu())
                continue;
            std::string line = run.trace.names[work.name];
            for (EventId id = work.parent; id != 0; id = run.trace.events[id].parent)
                line += " < " + run.trace.names[run.trace.events[id].name];
            lines << QString::fromStdString(concat(line, " @", work.node, " call ", work.call));
        }
        for (const std::string& violation : fake.violations())
            lines << QString::fromStdString("violation: " + violation);
        lines.sort();
        return lines;
    }

    const Event& event(std::string_view name) const {
        return *std::find_if(run.trace.events.begin(), run.trace.events.end(),
                             [&](const Event& each) { return run.trace.names[each.name] == name; });
    }
    QString warnings() const { return QString::fromStdString(join(run.warnings, "\n")); }

    FakeCupti fake;
    bool pushes;
    Run run;
    TraceBuilder builder{run.trace};
    std::int64_t origin = nowNs();
    std::uint64_t tokens = 0;
    std::map<std::uint64_t, EventId> ops;
    GpuCollector::Destination destination{run, builder, origin,
                                          [this](std::uint64_t token) { return ops[token]; }};
    std::unique_ptr<GpuCollector> collector = makeCuptiCollector(fake.api());
};

QString refusal(const CuptiApi& api) {
    try {
        makeCuptiCollector(api);
    } catch (const UserError& error) {
        return error.what();
    }
    return {};
}

} // namespace

class TestCollector : public QObject {
    Q_OBJECT

private slots:
    void tiesWorkToOps_data() {
        QTest::addColumn<unsigned>("seed");
        QTest::addColumn<bool>("pushes");
        for (unsigned seed = 1; seed <= 10; ++seed) {
            QTest::addRow("by token, seed %u", seed) << seed << true;
            QTest::addRow("by enclosing event, seed %u", seed) << seed << false;
        }
    }

    void tiesWorkToOps() {
        QFETCH(unsigned, seed);
        QFETCH(bool, pushes);
        Capture capture(seed, pushes);
        FakeCupti& fake = capture.fake;
        QStringList expected;
        for (int call = 1; call <= 4; ++call) {
            capture.call([&] {
                capture.op("aten::linear", 1, [&] {
                    fake.launch(Route::Bookkeeping, {});
                    capture.op("aten::mm", 1,
                               [&] { fake.launch(Route::RuntimeAroundDriver, {{"_Z4gemmPf"}}); });
                    std::thread([&] {
                        capture.op("aten::sin", 2, [&] { fake.launch(Route::Runtime, {{"f"}}); });
                    }).join();
                    fake.launch(Route::Driver, {{"fused_add"}});
                });
            });
            for (const char* line :
                 {"gemm(float*) < cudaLaunchKernel < aten::mm @1", "f < cudaLaunchKernel < aten::sin @2",
                  "fused_add < cuLaunchKernel < aten::linear @1"})
                expected << QString("%1 call %2").arg(line).arg(call);
        }
        expected.sort();
        QCOMPARE(capture.finish(), expected);
        QCOMPARE(capture.warnings(), "");
        const Trace& trace = capture.run.trace;
        QCOMPARE(std::count_if(trace.events.begin(), trace.events.end(),
                               [](const Event& event) { return event.kind == EventKind::Api; }),
                 12);
        QVERIFY(!fake.subscribed());
    }

    void readsEveryKindOfWork() {
        Capture capture;
        capture.call([&] {
            capture.op("aten::to", 1, [&] {
                capture.fake.launch(Route::Copy, {{nullptr, CUPTI_ACTIVITY_KIND_MEMCPY, 0, 9}});
                capture.fake.launch(Route::Copy, {{nullptr, CUPTI_ACTIVITY_KIND_MEMCPY2, 1, 7}});
                capture.fake.launch(Route::Graph,
                                    {{"_Znot mangled"}, {nullptr}, {nullptr, CUPTI_ACTIVITY_KIND_MEMSET}});
            });
        });
        QCOMPARE(capture.finish(),
                 QStringList({"(unnamed kernel) < cudaGraphLaunch < aten::to @1 call 1",
                              "Memcpy HtoD (Pageable -> Device) < cudaMemcpyAsync < aten::to @1 call 1",
                              "Memcpy PtoP (Device -> Device) < cudaMemcpyAsync < aten::to @1 call 1",
                              "Memset (Device) < cudaGraphLaunch < aten::to @1 call 1",
                              "_Znot mangled < cudaGraphLaunch < aten::to @1 call 1"}));
        const Trace& trace = capture.run.trace;
        const Event& kernel = capture.event("_Znot mangled");
        QCOMPARE(kernel.durationNs(), FakeCupti::workNs);
        QCOMPARE(trace.launches[kernel.launch], (Launch{{264, 1, 1}, {128, 1, 1}, 32, 1536, 0, true}));
        const Event& peer = capture.event("Memcpy PtoP (Device -> Device)");
        QCOMPARE(trace.launches[peer.launch], (Launch{.bytes = FakeCupti::copyBytes}));
        QCOMPARE(trace.tracks[peer.track], (Track{TrackKind::Stream, 1, 7, "Stream 7"}));
        QCOMPARE(trace.tracks[capture.event("Memcpy HtoD (Pageable -> Device)").track].number, 9);
    }

    void sharesTheHostsClockAndThreads() {
        Capture capture;
        capture.call(
            [&] { capture.op("aten::sin", 1, [&] { capture.fake.launch(Route::Runtime, {{"sin"}}); }); });
        capture.finish();
        const Event& op = capture.event("aten::sin");
        const Event& launch = capture.event("cudaLaunchKernel");
        QVERIFY(op.start <= launch.start && launch.end <= op.end);
        QCOMPARE(launch.track, op.track);
    }

    void waitsForAnOpThatOutlivesItsCall() {
        Capture capture;
        capture.op("aten::forked", 5, [&] {
            capture.call([&] { capture.fake.launch(Route::Runtime, {{"late"}}); });
            capture.call([] {});
        });
        capture.call([] {});
        QCOMPARE(capture.finish(), QStringList{"late < cudaLaunchKernel < aten::forked @5 call 3"});
    }

    void leavesOutWorkBetweenCalls() {
        Capture capture;
        capture.fake.launch(Route::Runtime, {{"make_inputs"}});
        capture.call([&] { capture.fake.launch(Route::Runtime, {{"outside_any_op"}}); });
        QCOMPARE(capture.finish(), QStringList{"outside_any_op < cudaLaunchKernel @0 call 1"});
        QCOMPARE(analysis::addUp(capture.run, {}).gpu.attributed, 0);
    }

    void reportsWhatWasLost() {
        Capture capture;
        capture.call([&] {
            capture.op("aten::sin", 1, [&] {
                capture.fake.launch(Route::Lost, {{"orphan"}});
                capture.fake.launch(Route::Lost, {});
                capture.fake.launch(Route::Runtime, {{.name = "untimed", .timed = false}});
                capture.fake.leaveRecordUnfinished();
            });
        });
        QCOMPARE(capture.finish(), QStringList{"orphan @0 call 1"});
        QVERIFY(capture.warnings().contains("2 GPU records had been dropped by CUPTI"));
        QVERIFY(capture.warnings().contains("1 GPU record had come without times"));
        QVERIFY(capture.warnings().contains("1 CUPTI buffer had ended in an unfinished record"));
    }

    void staysBalancedWhenAPushFails() {
        Capture capture;
        capture.call([&] {
            capture.op("aten::outer", 1, [&] {
                capture.fake.fail("push", CUPTI_ERROR_UNKNOWN);
                capture.op("aten::inner", 1, [] {});
                capture.fake.launch(Route::Runtime, {{"kernel"}});
            });
        });
        QCOMPARE(capture.finish(), QStringList{"kernel < cudaLaunchKernel < aten::outer @1 call 1"});
        QVERIFY(capture.warnings().contains("1 op could not be named"));
    }

    void namesAnotherProfiler() {
        Capture first;
        QVERIFY(refusal(first.fake.api()).startsWith("Another profiler or debugger holds CUPTI"));
        first.call([&] { first.op("aten::sin", 1, [&] { first.fake.launch(Route::Runtime, {{"sin"}}); }); });
        QCOMPARE(first.finish(), QStringList{"sin < cudaLaunchKernel < aten::sin @1 call 1"});
    }

    void letsGoWhenItCannotStart() {
        FakeCupti fake;
        fake.fail("enable", CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
        const QString message = refusal(fake.api());
        QVERIFY2(message.contains("may not profile") && message.contains("--device preview") &&
                     message.contains("error 35, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"),
                 qPrintable(message));
        QVERIFY(!fake.subscribed());
        QVERIFY(fake.violations().empty());
    }

    void theRealLibraryNamesAMissingDriver() {
        const CuptiApi api = loadCupti();
        if (dlopen("libcuda.so.1", RTLD_LAZY))
            QSKIP("This machine has an NVIDIA driver.");
        QVERIFY(refusal(api).startsWith("CUPTI cannot reach an NVIDIA driver"));
    }

    void theFakeNoticesMisuse() {
        Capture capture;
        capture.collector->enterOp(1);
        std::thread([&] { capture.collector->leaveOp(); }).join();
        capture.fake.api().registerClock(nullptr);
        QCOMPARE(capture.finish(), QStringList({"violation: a thread pushed more than it popped",
                                                "violation: pop without a push",
                                                "violation: registerClock after a kind was enabled"}));
    }
};

QTEST_APPLESS_MAIN(TestCollector)
#include "test_collector.moc"
