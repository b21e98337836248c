#include "core/analysis/job/rank_words.h"

#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis {

std::string rankName(const run::Run& run) {
    return run.rank < 0 ? run.name : concat("rank ", run.rank);
}

std::string ranksInWords(std::vector<int> ranks) {
    constexpr std::size_t mostStretches = 8;
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    std::vector<std::string> stretches;
    std::size_t at = 0;
    while (at < ranks.size() && stretches.size() < mostStretches) {
        std::size_t last = at;
        while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last])
            ++last;
        last = last == at + 1 ? at : last;
        stretches.push_back(last == at ? concat(ranks[at]) : concat(ranks[at], '-', ranks[last]));
        at = last + 1;
    }
    if (at < ranks.size())
        stretches.push_back(concat(formatCount(std::ssize(ranks) - static_cast<std::int64_t>(at)), " more"));
    if (stretches.size() < 2)
        return stretches.empty() ? "no rank" : (ranks.size() == 1 ? "rank " : "ranks ") + stretches.front();
    return concat("ranks ", join(std::span(stretches).first(stretches.size() - 1), ", "), " and ",
                  stretches.back());
}

std::string groupInWords(const run::ProcessGroup& group) {
    const bool isDescribed = !group.description.empty() && group.description != "undefined";
    return group.description == "default_pg" || (!isDescribed && group.name == "0") ? "the default group"
           : isDescribed ? concat("the group ", group.description, " (", group.name, ')')
                         : "the group " + group.name;
}

std::string collectiveInWords(const run::CollectiveKind& kind) {
    return concat(kind.op, kind.tensors.empty() ? "" : " of ", kind.tensors,
                  kind.peer < 0 ? "" : concat(kind.op == "recv" ? " from rank " : " to rank ", kind.peer));
}

std::string userLine(const run::Run& run, ir::LocationId innermost) {
    return innermost == 0 ? "" : ir::locationLabel(run.program, ir::userFrameAt(run.program, innermost));
}

std::string atLine(const run::Run& run, ir::LocationId innermost) {
    return innermost == 0 ? "" : " at " + userLine(run, innermost);
}

std::string aboutAbsentRanks(std::span<const run::Run> runs) {
    constexpr int largestJob = 1'000'000;
    std::set<int> present;
    int worldSize = 0;
    // People profile a few ranks on purpose, and preview can stand for one of many.
    for (const run::Run& run : runs) {
        present.insert(run.rank);
        worldSize =
            std::max(worldSize, run.origin == run::Origin::Trace ? 0 : std::min(run.worldSize, largestJob));
    }
    std::vector<int> absent;
    for (int rank = 0; rank < worldSize; ++rank)
        if (!present.contains(rank))
            absent.push_back(rank);
    return absent.empty() ? ""
                          : concat("Of the job's ", formatCount(worldSize),
                                   " ranks, there is nothing here of ", ranksInWords(absent), '.');
}

} // namespace fusescope::analysis
