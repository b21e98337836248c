#include "core/profiler/trace_builder.h"
#include "core/timeline/marks.h"
#include "core/timeline/time_axis.h"

#include <QTest>

#include <random>

using namespace fusescope::run;
using namespace fusescope::timeline;

namespace {

/// Ops of very different lengths that overlap in any way, some with no length at all.
Trace randomTrace(unsigned seed, int events) {
    std::mt19937 random(seed);
    Trace trace;
    fusescope::profiler::TraceBuilder builder(trace);
    for (int i = 0; i < events; ++i) {
        const auto start = static_cast<std::int64_t>(random() % 100'000) * 100;
        const auto length = static_cast<std::int64_t>(random() % 4) << (random() % 18);
        trace.events.add(
            {.start = start, .end = start + length, .name = builder.name("op"), .track = builder.track({})});
    }
    return trace;
}

} // namespace

class TestTimelineIndex : public QObject {
    Q_OBJECT

private slots:
    void everyEventHasAPlaceOfItsOwn() {
        const Trace trace = randomTrace(1, 3000);
        const TrackIndex index(trace);
        for (EventId id = 1; id <= trace.events.size(); ++id)
            QCOMPARE(index.at(index.find(id).value()).id, id);
        const Section& ops = index.sections().back();
        for (int depth = 0; depth < ops.lanes(); ++depth)
            for (std::size_t i = 1; i < ops.lane(depth).size(); ++i)
                QVERIFY(ops.lane(depth)[i - 1].end <= ops.lane(depth)[i].start);
    }

    void eventsTooDeepAreCounted() {
        Trace trace;
        fusescope::profiler::TraceBuilder builder(trace);
        for (int i = 0; i < 100; ++i)
            trace.events.add(
                {.start = i, .end = 200 - i, .name = builder.name("op"), .track = builder.track({})});
        const TrackIndex index(trace);
        QCOMPARE(index.sections().back().lanes(), 64);
        QCOMPARE(index.sections().back().tooDeep, 36U);
        QVERIFY(!index.find(100));
    }

    void blocksCoverWhatShowsAndFollowThePixels() {
        const Trace trace = randomTrace(2, 20'000);
        const TrackIndex index(trace);
        const Lane lane = index.sections().back().lane(2);
        for (const double span : {1e3, 1e5, 2e6, 2e7}) {
            const double from = 5e6 - span / 2;
            const double grain = span / 50;
            std::vector<const Slice*> expected;
            for (std::size_t i = 0; i < lane.size(); ++i)
                if (lane[i].end >= from && lane[i].start <= from + span)
                    expected.push_back(&lane[i]);
            std::vector<const Slice*> covered;
            int blocks = 0;
            lane.forEachBlock(from, from + span, grain, [&](const Slice& first, const Slice& last) {
                ++blocks;
                for (const Slice* slice = &first; slice <= &last; ++slice) {
                    QVERIFY(&first == &last || slice->end - slice->start < grain);
                    if (slice->start <= from + span)
                        covered.push_back(slice);
                }
            });
            QVERIFY(covered == expected);
            QVERIFY(blocks <= 2 * 52);
        }
    }

    void summariesHideNothing() {
        std::mt19937 random(5);
        Section longest;
        for (std::int64_t time = 0; time < 1'000'000'000;
             time += static_cast<std::int64_t>(random() % 5000)) {
            const std::int64_t length =
                random() % 5000 == 0 ? 5'000'000 : static_cast<std::int64_t>(random() % 5000);
            longest.slices.push_back({time, time + length});
            time += length;
        }
        longest.arrange();
        const double grain = 300'000;
        const Lane summary = longest.laneAt(0, grain);
        QVERIFY(summary.size() * 16 <= longest.lane(0).size());
        for (const Slice& slice : longest.slices) {
            const Slice& block = summary[summary.firstReaching(static_cast<double>(slice.end))];
            const bool itself = block.start == slice.start && block.end == slice.end;
            QVERIFY(itself || (block.start <= slice.end &&
                               (block.end - block.start < 2 * grain || block.end == slice.end)));
        }
    }

    void counterKeepsEveryPeak() {
        std::mt19937 random(3);
        Counter counter;
        std::vector<float> values(5000);
        for (std::size_t time = 0; time < values.size(); ++time) {
            values[time] = static_cast<float>(random() % 100'000);
            counter.append(static_cast<std::int64_t>(time), values[time]);
        }
        counter.summarize();
        QCOMPARE(counter.peak(), *std::max_element(values.begin(), values.end()));
        QCOMPARE(counter.valueAt(-1), 0);
        QCOMPARE(counter.valueAt(17.5), values[17]);
        for (const int step : {1, 7, 64, 700}) {
            const std::vector<float> maxima = counter.maxima(3, step, 7);
            for (int column = 0; column < 7; ++column)
                QCOMPARE(maxima[column],
                         *std::max_element(&values[3 + column * step], &values[4 + (column + 1) * step]));
        }
    }

    void matchesAreVisitedInOrderBothWays() {
        const Trace trace = randomTrace(4, 600);
        const TrackIndex index(trace);
        const Marks marks(index, [](EventId id) { return id % 3 == 0; });
        std::vector<std::pair<std::int64_t, EventId>> order;
        for (EventId id = 3; id <= 600; id += 3)
            order.emplace_back(trace.events[id].start, id);
        std::sort(order.begin(), order.end());
        QCOMPARE(marks.count(), order.size());
        for (std::size_t i = 0; i < order.size(); ++i) {
            const auto& after = order[(i + 1) % order.size()];
            QCOMPARE(marks.next(order[i].first, order[i].second, true), after.second);
            QCOMPARE(marks.next(after.first, after.second, false), order[i].second);
        }
    }

    void rulerStaysExactAfterAnHour() {
        constexpr std::int64_t hour = 3'600'000'000'000;
        TimeAxis axis;
        axis.setPixels(100, 1000);
        axis.setBounds(0, 2 * hour);
        axis.fit(hour + 12'345, hour + 12'346);
        const Ticks ticks = axis.ticks(90);
        QCOMPARE(exactDuration(ticks.origin), "3600.00001234 s");
        QCOMPARE(ticks.times.at(1) - ticks.times.at(0), 1);
        QCOMPARE(qRound(axis.xOf(hour + 12'345)), 550);
        QCOMPARE(exactDuration(1'204'518), "1.204518 ms");
        QCOMPARE(exactDuration(20'000), "20 µs");
        QCOMPARE(exactDuration(-500), "-500 ns");
    }
};

QTEST_APPLESS_MAIN(TestTimelineIndex)
#include "test_index.moc"
