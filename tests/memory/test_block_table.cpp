#include "core/profiler/block_table.h"

#include <QTest>

#include <numeric>
#include <random>
#include <set>

using namespace fusescope;
using profiler::BlockTable;

namespace {

using Sizes = std::multiset<std::int64_t>;

constexpr std::int64_t unixNs = 1'800'000'000'000'000'000;

Sizes aliveAt(const profiler::MemoryLog& log, std::int64_t time) {
    Sizes sizes;
    for (const profiler::Block& block : log.blocks)
        if (block.start <= unixNs + time && unixNs + time < block.end)
            sizes.insert(block.bytes);
    return sizes;
}

std::int64_t sumOf(const Sizes& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
}

/// A program that allocates at random. The first few blocks are older than the table.
struct RandomRun {
    RandomRun(unsigned seed, int earlierBlocks) {
        std::mt19937 random(seed);
        std::map<std::uint64_t, std::int64_t> held;
        for (int address = 1; address <= earlierBlocks; ++address)
            held[address] = 1000;
        for (std::int64_t time = 10; time < 30'000; time += 10) {
            if (time % 5000 == 1000)
                table.openSpan(unixNs + time - 5);
            if (time % 5000 == 1500)
                table.closeSpan(unixNs + time - 5);
            const std::uint64_t address = 1 + random() % 60;
            const auto freed = held.extract(address);
            const std::int64_t change = freed ? -freed.mapped() : held[address] = 1 + random() % 5000;
            Sizes& sizes = truth[time];
            for (const auto& block : held)
                sizes.insert(block.second);
            table.add({unixNs + time, address, change, sumOf(sizes), BlockTable::untold, 0});
        }
    }

    std::int64_t timeOfPeak() const {
        return std::ranges::max_element(truth, {}, [](const auto& each) { return sumOf(each.second); })
            ->first;
    }

    BlockTable table;
    std::map<std::int64_t, Sizes> truth;
};

} // namespace

class TestBlockTable : public QObject {
    Q_OBJECT

private slots:
    void keepsEveryBlockOfThePeakAndOfSpansAndFewOthers() {
        for (unsigned seed = 0; seed < 8; ++seed) {
            const RandomRun run(seed, 0);
            const profiler::MemoryLog log = run.table.log();
            for (const auto& [time, sizes] : run.truth)
                if (time % 5000 >= 1000 && time % 5000 < 1500)
                    QCOMPARE(aliveAt(log, time), sizes);
            QCOMPARE(aliveAt(log, run.timeOfPeak()), run.truth.at(run.timeOfPeak()));
            QVERIFY(log.blocks.size() < run.truth.size() / 6);
        }
    }

    void addsUpToTheAllocatorsTotalThoughItMissedTheStart() {
        for (unsigned seed = 0; seed < 8; ++seed) {
            const RandomRun run(seed, 50);
            const profiler::MemoryLog log = run.table.log();
            for (const std::int64_t time : {run.timeOfPeak(), std::int64_t{1200}, run.truth.rbegin()->first})
                QCOMPARE(sumOf(aliveAt(log, time)), sumOf(run.truth.at(time)));
        }
    }
};

QTEST_APPLESS_MAIN(TestBlockTable)
#include "test_block_table.moc"
