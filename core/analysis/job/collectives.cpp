// A collective ends on all of its ranks together, so the rank on which it is shortest came last, and the
// others' further time is their wait. That needs no common clock, and their ends then give one. A broadcast
// and its kin are the exception: a rank may be done before another has begun, so there the clock decides.
//
// A rank may come last only because it was waiting in another group. So the matches are gone through in order
// of time, each rank remembers its last wait, and blame passes through a rank whose wait explains its
// lateness.

#include "core/analysis/job/collectives.h"

#include "core/analysis/job/collective_matcher.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <utility>

namespace fusescope::analysis {
namespace {

/// Shifts are kept within this, so that adding one to a time cannot overflow.
constexpr std::int64_t farthestNs = std::int64_t{1} << 55;

using Match = Collectives::Match;
using Member = Collectives::Member;

bool isRooted(const Collectives& all, const Match& match) {
    return run::hasRoot(all.rows[match.row].op);
}

std::int64_t startOf(const Collectives& all, const Member& member) {
    return member.event->start + all.ranks[member.rank].shiftNs;
}

/// Ranks that share no group with the first are reached through those that do.
void alignClocks(std::span<const run::Run> runs, Collectives& all) {
    constexpr std::size_t mostEndsForPair = 101;
    std::map<std::size_t, std::map<std::size_t, std::vector<std::int64_t>>> aheadOf;
    std::set<std::pair<std::size_t, std::size_t>> wellTied;
    // Collectives with a root serve only for ranks that share no other.
    for (const bool rooted : {false, true})
        for (const Match& match : all.matches) {
            if (isRooted(all, match) != rooted)
                continue;
            const Member& first = match.members.front();
            for (const Member& member : std::span(match.members).subspan(1)) {
                std::vector<std::int64_t>& ends = aheadOf[first.rank][member.rank];
                if (ends.size() >= mostEndsForPair ||
                    (rooted && wellTied.contains({first.rank, member.rank})))
                    continue;
                if (!rooted && ends.empty())
                    wellTied.emplace(first.rank, member.rank);
                ends.push_back(first.event->end() - member.event->end());
                aheadOf[member.rank][first.rank].push_back(-ends.back());
            }
        }
    std::vector<bool> isSet(all.ranks.size());
    for (std::size_t root = 0; root < all.ranks.size(); ++root) {
        if (isSet[root])
            continue;
        all.ranks[root].shiftNs = shiftByClocks(runs[all.ranks[root].run], runs[all.ranks[0].run]);
        isSet[root] = true;
        for (std::deque<std::size_t> queue{root}; !queue.empty(); queue.pop_front())
            for (const auto& [other, ends] : aheadOf[queue.front()])
                if (!isSet[other]) {
                    all.ranks[other].shiftNs =
                        std::clamp(all.ranks[queue.front()].shiftNs + median(ends), -farthestNs, farthestNs);
                    isSet[other] = true;
                    queue.push_back(other);
                }
    }
}

void findWaits(const Collectives& all, Match& match) {
    const bool rooted = isRooted(all, match);
    const auto lateness = [&](const Member& member) {
        return rooted ? startOf(all, member) : -member.event->durationNs;
    };
    const auto last = std::ranges::max_element(match.members, {}, lateness);
    match.last = last - match.members.begin();
    for (Member& member : match.members) {
        member.waitNs = std::min(lateness(*last) - lateness(member), member.event->durationNs);
        match.waitNs = std::max(match.waitNs, member.waitNs);
    }
}

/// Without a root, no rank can have finished a collective before another began it. Where they seem to, order
/// has paired the wrong ones.
bool isPossible(const Collectives& all, const Match& match, bool onGpu) {
    if (isRooted(all, match))
        return true;
    // A thread of Gloo's may have to wait for a core before it can end.
    const std::int64_t slackNs = onGpu ? 200'000 : 20'000'000;
    std::int64_t latestStart = INT64_MIN;
    std::int64_t earliestEnd = INT64_MAX;
    for (const Member& member : match.members) {
        latestStart = std::max(latestStart, startOf(all, member));
        earliestEnd = std::min(earliestEnd, member.event->end() + all.ranks[member.rank].shiftNs);
    }
    return latestStart <= earliestEnd + slackNs + match.waitNs / 2;
}

/// Each is a start and a length.
using Spans = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// Where they overlap, that counts once.
std::int64_t timeCovered(Spans spans) {
    std::ranges::sort(spans);
    std::int64_t covered = 0;
    for (std::int64_t until = INT64_MIN; const auto& [start, length] : spans) {
        const std::int64_t from = std::max(start, until);
        until = std::max(from, start + length);
        covered += until - from;
    }
    return covered;
}

void layBlame(Collectives& all, bool onGpu) {
    struct Wait {
        std::size_t culprit = 0;
        std::int64_t ns = 0;
        std::size_t at = 0; ///< The match, from 1.
    };
    std::vector<Wait> waits(all.ranks.size());
    std::vector<Spans> waited(all.ranks.size());
    std::vector<Spans> caused(all.ranks.size());
    std::map<std::pair<std::string_view, std::size_t>, std::size_t> lastOfGroup;
    std::int64_t movingNs = 0;
    for (std::size_t at = 1; Match & match : all.matches) {
        const std::size_t late = match.members[match.last].rank;
        // All of a group's ranks left its last collective together, so only a wait since then makes one late.
        std::size_t& together = lastOfGroup[{all.rows[match.row].group, match.members.front().rank}];
        const std::size_t since = std::exchange(together, isRooted(all, match) ? together : at);
        match.culprit =
            waits[late].at > since && 2 * waits[late].ns >= match.waitNs ? waits[late].culprit : late;
        for (const Member& member : match.members) {
            waited[member.rank].emplace_back(member.event->start, member.waitNs);
            if (Wait& wait = waits[member.rank]; wait.at <= since || member.waitNs > wait.ns)
                wait = {match.culprit, member.waitNs, at};
        }
        ++all.ranks[late].cameLast;
        caused[match.culprit].emplace_back(startOf(all, match.members[match.last]) - match.waitNs,
                                           match.waitNs);
        movingNs += match.movingNs();
        ++at;
    }
    std::int64_t waitNs = 0;
    for (std::size_t at = 0; at < all.ranks.size(); ++at) {
        all.ranks[at].waitedNs = timeCovered(std::move(waited[at]));
        all.ranks[at].causedNs = timeCovered(std::move(caused[at]));
        waitNs += all.ranks[at].causedNs;
    }
    const auto worst = std::ranges::max_element(all.ranks, {}, &Collectives::Rank::causedNs);
    // Processes that share a machine's cores are held up by its scheduler, now one and now another.
    const std::int64_t leastNs =
        onGpu ? worst->spanNs / 20 : std::max<std::int64_t>(worst->spanNs / 4, 100'000'000);
    if (3 * worst->causedNs > 2 * waitNs && 10 * worst->causedNs > movingNs + waitNs &&
        worst->causedNs >= leastNs)
        all.straggler = worst - all.ranks.begin();
}

void addUpRows(Collectives& all) {
    for (const Match& match : all.matches) {
        Collectives::Row& row = all.rows[match.row];
        ++row.count;
        row.movingNs += match.movingNs();
        for (const Member& member : match.members) {
            row.waitNs += member.waitNs / std::ssize(match.members);
            row.hiddenNs += member.event->hiddenNs / std::ssize(match.members);
        }
    }
    std::vector<std::size_t> order;
    for (std::size_t at = 0; at < all.rows.size(); ++at)
        if (all.rows[at].count > 0)
            order.push_back(at);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t at) { return all.rows[at].movingNs + all.rows[at].waitNs; });
    std::vector<Collectives::Row> sorted;
    std::vector<std::size_t> places(all.rows.size());
    for (const std::size_t at : order) {
        places[at] = sorted.size();
        sorted.push_back(std::move(all.rows[at]));
    }
    all.rows = std::move(sorted);
    for (Match& match : all.matches)
        match.row = places[match.row];
}

} // namespace

Collectives::Collectives(std::span<const run::Run> runs) {
    const std::vector<std::int64_t> counts = matchCollectives(runs, *this);
    if (ranks.size() < 2) {
        ranks.clear();
        rows.clear();
        return;
    }
    // A rank that recompiles alone does hold the others up.
    std::erase_if(matches,
                  [](const Match& match) { return std::ranges::all_of(match.members, &Member::isWarmUp); });
    const bool onGpu = runs[ranks.front().run].gpuMeasured;
    alignClocks(runs, *this);
    for (Match& match : matches)
        findWaits(*this, match);
    const auto matched =
        std::ranges::count(matches, false, [&](const Match& match) { return isRooted(*this, match); });
    // If many are impossible, the others are right only by chance.
    if (4 * static_cast<std::int64_t>(std::erase_if(
                matches, [&](const Match& match) { return !isPossible(*this, match, onGpu); })) >
        matched)
        matches.clear();
    std::ranges::stable_sort(matches, {}, [&](const Match& match) {
        const Member& last = match.members[match.last];
        return last.event->end() + ranks[last.rank].shiftNs;
    });
    std::vector<std::int64_t> left = counts;
    for (const Match& match : matches)
        for (const Member& member : match.members)
            left[member.rank] -= member.isWarmUp ? 0 : 1;
    unmatched = std::ranges::max(left);
    addUpRows(*this);
    layBlame(*this, onGpu);
}

std::int64_t shiftByClocks(const run::Run& run, const run::Run& reference) {
    return std::clamp(std::max<std::int64_t>(run.clockStartNs, 0) -
                          std::max<std::int64_t>(reference.clockStartNs, 0),
                      -farthestNs, farthestNs);
}

double Collectives::Row::busBytesPerSecond() const {
    const double spread =
        op == "broadcast" || op == "reduce" ? 1 : static_cast<double>(ranks - 1) / static_cast<double>(ranks);
    return movingNs <= 0 ? 0
                         : static_cast<double>(bytes) * static_cast<double>(count) * spread *
                               (op == "all_reduce" ? 2 : 1) * 1e9 / static_cast<double>(movingNs);
}

std::string Collectives::Row::bandwidthInWords() const {
    return bytes > 0 ? formatBandwidth(std::llround(std::min(busBytesPerSecond(), 1e18)), 1e9) : "-";
}

double Collectives::Row::hiddenShare() const {
    return std::min(static_cast<double>(hiddenNs) /
                        static_cast<double>(std::max<std::int64_t>(movingNs + waitNs, 1)),
                    1.0);
}

std::string Collectives::Row::inWords() const {
    return concat(op, source.empty() ? "" : " at ", source, group.empty() ? "" : ", in ", group);
}

std::string Collectives::inWords() const {
    if (ranks.empty())
        return {};
    std::vector<std::string> sentences;
    if (matches.empty() && unmatched > 0)
        sentences.emplace_back(
            lacksGroups
                ? "The ranks' collectives could not be matched, since they do not say "
                  "which of the job's process groups they are in. So their times cannot show a slow rank."
                : "The ranks' collectives could not be matched: they differ in number, or "
                  "are of different steps. So their times cannot show a slow rank.");
    const std::string all = plural(std::ssize(matches), "collective");
    if (straggler)
        sentences.push_back(concat("The others wait for ", ranks[*straggler].name, ", which came last to ",
                                   formatCount(ranks[*straggler].cameLast), " of ", all,
                                   " and held them up for ", formatDuration(ranks[*straggler].causedNs),
                                   '.'));
    else if (!matches.empty())
        sentences.push_back(concat("In the ", all, " that were timed, no rank is consistently late."));
    if (unmatched > 0 && !matches.empty())
        sentences.push_back(concat("Up to ", formatCount(unmatched),
                                   " other collectives could not be matched across the ranks."));
    const auto bubbleOf = [](const Rank& rank) {
        return static_cast<double>(rank.bubbleNs) /
               static_cast<double>(std::max<std::int64_t>(rank.spanNs, 1));
    };
    constexpr double leastBubble = 0.01;
    if (const auto [least, most] = std::ranges::minmax_element(ranks, {}, bubbleOf);
        bubbleOf(*most) >= leastBubble)
        sentences.push_back(concat("Pipeline bubbles, in which a rank only sends or receives, take from ",
                                   formatShare(bubbleOf(*least)), " of the time on ", least->name, " to ",
                                   formatShare(bubbleOf(*most)), " on ", most->name, '.'));
    return join(sentences, " ");
}

} // namespace fusescope::analysis
