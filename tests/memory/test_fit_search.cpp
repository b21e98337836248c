#include "capture/record/fit_search.h"

#include <QTest>

#include <random>

using fusescope::capture::FitSearch;

class TestFitSearch : public QObject {
    Q_OBJECT

private slots:
    /// Peaks are flat, linear or quadratic in the value, and fragmentation takes up to a fifth.
    void findsTheLimitOfAnyProgramInFewRounds() {
        constexpr std::int64_t room = 80'000'000'000;
        std::mt19937 random(1);
        const auto upTo = [&](double most) { return std::uniform_real_distribution(0.0, most)(random); };
        int allRounds = 0;
        for (int program = 0; program < 2000; ++program) {
            const auto first = static_cast<std::int64_t>(std::exp(upTo(5)));
            const std::int64_t last = first + static_cast<std::int64_t>(std::exp(upTo(12))) - 1;
            const double floor = upTo(1.05 * room);
            const double slope = room / std::exp(upTo(12));
            const double curve = program % 2 == 0 ? 0 : slope / std::exp(upTo(10));
            const double usable = room * (1 - upTo(program % 5 == 0 ? 0.2 : 0.05));
            const auto neededBy = [&](std::int64_t value) {
                const auto size = static_cast<double>(value);
                return std::min(std::max(floor, 0.7 * floor + slope * size + curve * size * size), 1e17);
            };
            const auto peakOf = [&](std::int64_t value) {
                return neededBy(value) <= usable ? std::optional(std::llround(neededBy(value)))
                                                 : std::nullopt;
            };
            FitSearch search(first, last, room);
            const int atOnce = 1 + program % 4;
            int rounds = 0;
            for (std::vector<std::int64_t> values; !(values = search.next(atOnce)).empty(); ++rounds) {
                QVERIFY(rounds < 30 && std::ssize(values) <= atOnce);
                for (const bool isScouting = search.isScouting(); const std::int64_t value : values) {
                    QVERIFY(value >= first && value <= last && !search.tried().contains(value));
                    isScouting ? search.noteScout(value, std::llround(neededBy(value)),
                                                  std::llround(neededBy(value) * room / usable))
                               : search.note(value, peakOf(value));
                }
            }
            allRounds += rounds;
            const std::int64_t largest = search.largestFitting().value_or(0);
            QCOMPARE(largest != 0, peakOf(first).has_value());
            QCOMPARE(largest == last, peakOf(last).has_value());
            const std::int64_t beyond = largest + (largest < FitSearch::largestExact ? 1 : largest / 50);
            QVERIFY(largest == 0 || largest == last || (peakOf(largest) && !peakOf(beyond)));
        }
        QVERIFY2(allRounds < 2000 * 4, qPrintable(QString::number(allRounds)));
    }
};

QTEST_APPLESS_MAIN(TestFitSearch)
#include "test_fit_search.moc"
