#include "core/analysis/findings.h"

#include <QTest>

using namespace fusescope;

namespace {

/// Four steps of 1 ms with a timeline, in which the GPU idles for 40% of the time, and four without one.
run::Run recording(std::int64_t unprofiledNs) {
    using run::EventKind;
    run::Run run{.frontend = run::Frontend::Eager,
                 .origin = run::Origin::Record,
                 .device = run::Device::Cuda,
                 .gpuMeasured = true,
                 .outcome = run::Outcome::Completed};
    run::Trace& trace = run.trace;
    const run::TrackId thread = trace.tracks.add({run::TrackKind::Thread, 1, 1});
    const run::TrackId stream = trace.tracks.add({run::TrackKind::Stream, 0, 7});
    const run::NameId op = trace.names.add("aten::mm");
    const run::NameId launch = trace.names.add("cudaLaunchKernel");
    const run::NameId kernel = trace.names.add("gemm");
    constexpr std::int64_t stepNs = 1'000'000;
    for (std::int64_t at = 0; at < 4 * stepNs; at += stepNs / 20) {
        run::EventId id = trace.events.add({at, at + 8000, 0, 0, 0, op, thread, 0, EventKind::Op});
        id = trace.events.add({at + 1000, at + 5000, id, 0, 0, launch, thread, 0, EventKind::Api});
        trace.events.add({at + 5000, at + 35'000, id, 0, 0, kernel, stream, 0, EventKind::Kernel});
    }
    for (std::int64_t step = 0, start = 0; step < 8; ++step) {
        const std::int64_t end = start + (step < 4 ? stepNs : unprofiledNs);
        trace.steps.add({.kind = "training", .start = start, .end = end, .timelineLeftOut = step >= 4});
        start = end;
    }
    return run;
}

std::int64_t stakeOfLaunching(std::int64_t unprofiledNs) {
    const analysis::Findings findings = analysis::findingsOf(recording(unprofiledNs));
    const auto found = std::ranges::find(findings, "launch-bound", &analysis::Finding::code);
    return found != findings.end() ? found->stakeNs : -1;
}

} // namespace

class TestOwnOverhead : public QObject {
    Q_OBJECT

private slots:
    void blamesTheHostWhereStepsWithoutATimelineAreAsSlow() {
        // Each of a step's 20 kernels takes 30 µs, and would follow the last after 1.5 µs.
        QVERIFY(std::abs(stakeOfLaunching(1'000'000) - std::int64_t{4} * 370'000) < 40'000);
    }

    void doesNotWhereOnlyTheTimelineMakesItSlow() { QCOMPARE(stakeOfLaunching(700'000), -1); }
};

QTEST_APPLESS_MAIN(TestOwnOverhead)
#include "test_own_overhead.moc"
