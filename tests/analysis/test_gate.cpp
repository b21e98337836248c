#include "core/analysis/gate.h"

#include <QTest>

#include <random>

using namespace fusescope;
using namespace fusescope::analysis;

namespace {

struct Noise {
    int calls = 0;
    double spread = 0;     ///< Of a call's logarithm.
    double stallShare = 0; ///< So many calls take five times as long.
    int functions = 1;
};

/// The last function is slower by the factor. Like processes differ by 2% for as long as they live.
run::Run recording(const Noise& noise, double factor, std::mt19937& random) {
    run::Run run{
        .origin = run::Origin::Record, .device = run::Device::Cpu, .outcome = run::Outcome::Completed};
    std::normal_distribution<double> normal;
    const double process = std::exp(0.02 * normal(random) / std::sqrt(2.0));
    for (int call = 0; call < noise.calls * noise.functions; ++call) {
        const int function = call % noise.functions;
        const double time = 1e6 * process * std::exp(noise.spread * normal(random)) *
                            (std::bernoulli_distribution(noise.stallShare)(random) ? 5 : 1) *
                            (function == noise.functions - 1 ? factor : 1);
        run.trace.calls.add({.inputs = "f" + std::to_string(function) + "()", .end = std::llround(time)});
    }
    return run;
}

struct Tally {
    int failed = 0;
    int doubted = 0;
};

constexpr int trials = 1000;

Tally tally(const Noise& noise, double factor) {
    std::mt19937 random(1); // NOLINT(cert-msc51-cpp,cert-msc32-c)
    Tally counts;
    for (int trial = 0; trial < trials; ++trial) {
        const run::Run a = recording(noise, 1, random);
        const run::Run b = recording(noise, factor, random);
        const Ruling ruling = judge(a, b, diffRuns(a, b), {10});
        counts.failed += ruling.regressions.empty() ? 0 : 1;
        counts.doubted += ruling.regressions.empty() && !ruling.doubts.empty() ? 1 : 0;
    }
    return counts;
}

} // namespace

class TestGate : public QObject {
    Q_OBJECT

private slots:
    void catchesRegressionsAndPassesNoise_data() {
        QTest::addColumn<int>("calls");
        QTest::addColumn<double>("spread");
        QTest::addColumn<double>("stallShare");
        QTest::addColumn<int>("functions");
        QTest::newRow("a default capture") << 6 << 0.04 << 0.0 << 1;
        QTest::newRow("20 noisy steps") << 20 << 0.08 << 0.0 << 1;
        QTest::newRow("30 steps with stalls") << 30 << 0.05 << 0.05 << 1;
        QTest::newRow("100 very noisy steps with stalls") << 100 << 0.2 << 0.03 << 1;
        QTest::newRow("one of eight functions") << 30 << 0.08 << 0.02 << 8;
    }
    void catchesRegressionsAndPassesNoise() {
        QFETCH(int, calls);
        QFETCH(double, spread);
        QFETCH(double, stallShare);
        QFETCH(int, functions);
        const Noise noise{calls, spread, stallShare, functions};
        const Tally slower = tally(noise, 1.3);
        const Tally same = tally(noise, 1);
        qInfo("caught %d and doubted %d; false alarms %d and doubts %d", slower.failed, slower.doubted,
              same.failed, same.doubted);
        QVERIFY(slower.failed >= trials * 95 / 100);
        QVERIFY(same.failed + same.doubted < trials / 100);
    }

    void tooFewCallsForTheNoiseDoNotPass() {
        const Noise noise{5, 0.2, 0.1};
        const Tally slower = tally(noise, 1.3);
        QVERIFY(slower.failed + slower.doubted >= trials * 95 / 100);
        const Tally same = tally(noise, 1);
        qInfo("false alarms %d and doubts %d", same.failed, same.doubted);
        QVERIFY(same.failed < trials / 100);
    }
};

QTEST_APPLESS_MAIN(TestGate)
#include "test_gate.moc"
