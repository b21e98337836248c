#include "core/analysis/facts/collectives.h"

#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace fusescope::analysis {
namespace {

/// The times of a rank's collectives in order, by their step and their name, since ranks may have profiled
/// different steps.
using CollectivesByStep = std::map<std::pair<std::string, std::string>, std::vector<std::int64_t>>;

std::map<std::int64_t, CollectivesByStep> collectivesByGpu(const run::Run& run) {
    const run::Trace& trace = run.trace;
    std::map<run::NameId, std::string> names;
    std::map<std::int64_t, CollectivesByStep> found;
    for (const Census::Collective& each : censusOf(run).collectives) {
        const std::string step = each.call == 0     ? ""
                                 : run.isImported() ? trace.calls[each.call].inputs
                                                    : concat(each.call);
        const auto [name, isNew] = names.try_emplace(each.name);
        if (isNew)
            name->second = shortKernelName(trace.names[each.name]);
        found[trace.tracks[each.stream].owner][{step, name->second}].push_back(each.durationNs);
    }
    return found;
}

} // namespace

std::string rankName(const run::Run& run) {
    return run.rank < 0 ? run.name : concat("rank ", run.rank);
}

Collectives::Collectives(std::span<const run::Run> runs) {
    std::vector<CollectivesByStep> byRank;
    for (std::size_t at = 0; at < runs.size(); ++at) {
        // The runs of a comparison or of a window are not ranks of one job.
        if (!runs[at].gpuMeasured || (runs[at].origin == run::Origin::Capture && runs.size() > 1))
            continue;
        const auto gpus = collectivesByGpu(runs[at]);
        for (const auto& [gpu, collectives] : gpus) {
            ranks.push_back({gpus.size() > 1 ? concat("GPU ", gpu) : rankName(runs[at]), at});
            byRank.push_back(collectives);
        }
    }
    if (ranks.size() < 2) {
        ranks.clear();
        return;
    }
    std::int64_t longestNs = 0;
    std::int64_t waitNs = 0;
    for (const auto& entry : byRank.front()) {
        if (std::ranges::any_of(byRank, [&](CollectivesByStep& rank) {
                return rank[entry.first].size() != entry.second.size();
            }))
            continue;
        for (std::size_t number = 0; number < entry.second.size(); ++number) {
            Match& match = matches.emplace_back(Match{entry.first.second});
            std::vector<std::int64_t> times;
            for (CollectivesByStep& rank : byRank)
                times.push_back(rank[entry.first][number]);
            match.last = static_cast<std::size_t>(std::ranges::min_element(times) - times.begin());
            match.waitNs = std::ranges::max(times) - times[match.last];
            for (std::size_t rank = 0; rank < ranks.size(); ++rank)
                ranks[rank].waitedNs += times[rank] - times[match.last];
            ++ranks[match.last].cameLast;
            ranks[match.last].causedNs += match.waitNs;
            longestNs += std::ranges::max(times);
            waitNs += match.waitNs;
        }
    }
    for (const CollectivesByStep& rank : byRank) {
        std::int64_t count = 0;
        for (const auto& entry : rank)
            count += std::ssize(entry.second);
        unmatched = std::max(unmatched, count - std::ssize(matches));
    }
    const auto worst = std::ranges::max_element(ranks, {}, &Rank::causedNs);
    if (3 * worst->causedNs > 2 * waitNs && 10 * worst->causedNs > longestNs)
        straggler = worst - ranks.begin();
}

std::string Collectives::inWords() const {
    if (ranks.empty())
        return {};
    if (matches.empty())
        return "The ranks' collectives could not be matched: they differ in number, or are of different "
               "steps.";
    const std::string all = plural(std::ssize(matches), "collective");
    const std::string others = unmatched > 0
                                   ? concat(" Up to ", formatCount(unmatched),
                                            " more are left out, since the ranks' steps differ in them.")
                                   : "";
    if (!straggler)
        return concat("Over ", all, ", no one rank holds the others up.", others);
    const Rank& rank = ranks[*straggler];
    return concat("The others wait for ", rank.name, ", which came last to ", formatCount(rank.cameLast),
                  " of ", all, " and held them up for ", formatDuration(rank.causedNs), '.', others);
}

} // namespace fusescope::analysis
