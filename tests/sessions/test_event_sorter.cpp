#include "importers/event_sorter.h"

#include <QTest>

#include <algorithm>
#include <random>

using namespace fusescope;
using importers::EventSorter;

class TestEventSorter : public QObject {
    Q_OBJECT

private slots:
    void agreesWithAStableSortWhateverItsBatches() {
        std::mt19937 random(1);
        for (const std::size_t batch : {1, 7, 2048, 2049, 5000, 5001}) {
            EventSorter sorter(EventSorter::Order::Nesting, batch);
            std::vector<run::Event> expected;
            for (Id name = 1; name <= 5000; ++name) {
                const auto start = static_cast<std::int64_t>(random() % 50);
                expected.push_back(
                    {.start = start, .end = start + name % 3, .name = name, .track = name % 2});
                sorter.add({expected.back()});
            }
            std::stable_sort(expected.begin(), expected.end(), profiler::nestsBefore);
            std::vector<run::Event> sorted;
            sorter.drain([&](const profiler::LooseEvent& loose) { sorted.push_back(loose.event); });
            QVERIFY(sorted == expected);
        }
    }
};

QTEST_GUILESS_MAIN(TestEventSorter)
#include "test_event_sorter.moc"
