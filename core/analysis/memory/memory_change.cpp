#include "core/analysis/memory/memory_change.h"

#include "core/analysis/memory/memory_use.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis {

bool MemoryChange::isMarked() const {
    return peakA != peakB && std::abs(peakB - peakA) >= peakA / 20;
}

std::string MemoryChange::inWords(std::string_view subject) const {
    constexpr std::size_t mostNamed = 3;
    const bool rises = peakB > peakA;
    std::vector<std::string> named;
    std::int64_t rest = std::abs(peakB - peakA);
    for (const Row& row : rows) {
        const std::int64_t change = rises ? row.b - row.a : row.a - row.b;
        if (named.size() == mostNamed || change < std::abs(peakB - peakA) / 10 || change <= 0)
            break;
        named.push_back(
            concat(formatMemory(change), " of ",
                   row.kind == run::MemoryKind::Other ? "other tensors" : lowerCase(wordsFor(row.kind).label),
                   row.source.empty() ? "" : " from " + row.source,
                   row.tensorsA == row.tensorsB ? ""
                                                : concat(" (", "from ", formatCount(row.tensorsA), " to ",
                                                         plural(row.tensorsB, "tensor"), ')')));
        rest -= change;
    }
    return concat(subject, rises ? " raises" : " lowers", " peak memory from ", formatMemory(peakA), " to ",
                  formatMemory(peakB),
                  named.empty() ? "." : concat(rises ? ". It adds " : ". It saves ", join(named, "; "), '.'),
                  -rest > std::abs(peakB - peakA) / 10
                      ? concat(" Other tensors take ", formatMemory(-rest), rises ? " less." : " more.")
                      : "");
}

std::optional<MemoryChange> memoryChangeBetween(const run::Run& a, const run::Run& b) {
    using Row = MemoryChange::Row;
    const std::optional<MemoryUse> before = memoryUseOf(a);
    const std::optional<MemoryUse> after = before ? memoryUseOf(b) : std::nullopt;
    if (!before || !after ||
        (before->peak.device == run::hostDevice) != (after->peak.device == run::hostDevice))
        return std::nullopt;
    // An edit moves lines, so one is known by its text where both sessions have that.
    const auto hasText = [](const run::Run& run) {
        return std::ranges::any_of(run.program.sources,
                                   [](const ir::Source& each) { return !each.text.empty(); });
    };
    const bool byText = hasText(a) && hasText(b);
    std::map<std::pair<run::MemoryKind, std::string>, Row> rows;
    const auto count = [&](const run::Run& run, const MemoryUse& use, std::int64_t Row::*bytes,
                           std::int64_t Row::*tensors) {
        for (const Holder& holder : holdersOf(run, use.peak.alive)) {
            const std::string source = holder.source.empty() ? holder.op : holder.source;
            const std::string text(
                byText ? ir::sourceLine(run.program,
                                        ir::userFrameAt(run.program, holder.blocks.front()->location))
                       : "");
            Row& row = rows[{holder.kind, text.empty() ? source : text}];
            row.module = row.a + row.b == 0 || row.module == holder.module ? holder.module : "";
            row.kind = holder.kind;
            row.source = source;
            row.*bytes += holder.bytes;
            row.*tensors += std::ssize(holder.blocks);
        }
    };
    count(a, *before, &Row::a, &Row::tensorsA);
    count(b, *after, &Row::b, &Row::tensorsB);
    MemoryChange change{before->peak.bytes, after->peak.bytes};
    for (auto& entry : rows)
        if (entry.second.a != entry.second.b)
            change.rows.push_back(std::move(entry.second));
    std::ranges::stable_sort(change.rows, std::greater(), [&](const Row& row) {
        return change.peakB >= change.peakA ? row.b - row.a : row.a - row.b;
    });
    return change;
}

} // namespace fusescope::analysis
