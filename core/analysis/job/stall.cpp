// A rank waits if it has a pending collective that another of the group's ranks has not begun. Most ranks of
// a hung job do, and many are also missing from some other collective only for that reason. The cause is the
// ranks that are missing and wait for no one. The collective to name is one that they are missing from, and
// that is the first that its other ranks wait in, since a host goes on queueing collectives behind one that
// hangs.

#include "core/analysis/job/stall.h"

#include "core/analysis/job/rank_words.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis {
namespace {

struct Waiting {
    const run::Run* run = nullptr;
    const run::Collective* row = nullptr;
    std::vector<int> missing;

    const run::CollectiveKind& kind() const { return run->communication.kinds[row->kind]; }
    const run::ProcessGroup& group() const { return run->communication.groups[kind().group]; }
    std::string inWords() const {
        return concat(collectiveInWords(kind()), atLine(*run, kind().location), ", ",
                      row->sequence != 0 ? concat("number ", row->sequence, ' ') : "", "in ",
                      groupInWords(group()));
    }
};

/// Null if the rank has none.
const run::Collective* firstPending(const run::Run& run) {
    const auto found = std::ranges::find_if(run.communication.collectives, &run::Collective::isPending);
    return found == run.communication.collectives.end() ? nullptr : &*found;
}

class Progress {
public:
    explicit Progress(std::span<const run::Run> runs) {
        for (const run::Run& run : runs) {
            if (run.rank < 0 || (run.communication.groups.empty() && run.communication.lastPlaces.empty()))
                continue;
            ranks[run.rank] = &run;
            for (const run::ProcessGroup& group : run.communication.groups)
                lasts_[group.name][run.rank] = group.lastSequence;
            for (const run::Collective& row : run.communication.collectives)
                if (const run::CollectiveKind& kind = run.communication.kinds[row.kind];
                    row.isPending && kind.peer >= 0 && kind.group != 0)
                    posted_.emplace(run.communication.groups[kind.group].name, run.rank, kind.peer,
                                    kind.op == "send");
        }
    }

    /// Those that are not known to have begun it.
    std::vector<int> missingFrom(const Waiting& pending) {
        const run::CollectiveKind& kind = pending.kind();
        const run::ProcessGroup& group = pending.group();
        if (pending.row->sequence == 0)
            return kind.peer < 0 ||
                           posted_.contains({group.name, kind.peer, pending.run->rank, kind.op != "send"})
                       ? std::vector<int>()
                       : std::vector{kind.peer};
        const auto [known, isNew] = missing_.try_emplace(
            {group.name, group.ranks.empty() ? -1 : group.ranks.front(), pending.row->sequence});
        const std::map<int, std::int64_t>& lasts = lasts_[group.name];
        for (const int rank : !isNew ? std::vector<int>() : membersOf(group))
            if (const auto last = lasts.find(rank);
                last == lasts.end() || last->second < pending.row->sequence)
                known->second.push_back(rank);
        return known->second;
    }

    /// Where a dump does not say, they are the ranks that have used the group.
    std::vector<int> membersOf(const run::ProcessGroup& group) {
        std::vector<int> members = group.ranks;
        for (const auto& [rank, run] : group.ranks.empty() ? ranks : std::map<int, const run::Run*>())
            if (group.description == "default_pg" || lasts_[group.name].contains(rank))
                members.push_back(rank);
        return members;
    }

    std::map<int, const run::Run*> ranks;

private:
    std::map<std::string, std::map<int, std::int64_t>> lasts_;
    std::set<std::tuple<std::string, int, int, bool>> posted_;
    std::map<std::tuple<std::string, int, std::int64_t>, std::vector<int>> missing_;
};

/// "Ranks 9 and 14 were at a.py:3.", with like ranks in one sentence.
std::string placesInWords(const std::vector<int>& ranks, const std::map<int, std::string>& places) {
    constexpr std::size_t mostSentences = 4;
    std::map<std::string, std::vector<int>> alike;
    for (const int rank : ranks)
        alike[places.contains(rank) ? places.at(rank) : "left no record"].push_back(rank);
    std::string text;
    for (std::size_t count = 0; const auto& [place, own] : alike)
        if (count++ < mostSentences)
            text +=
                concat(' ', own.size() > 1 ? "Each of " + ranksInWords(own) : capitalized(ranksInWords(own)),
                       ' ', place, '.');
    return text;
}

/// No rank is missing: all of a group's have begun a collective that none has ended. Gloo's dumps alone
/// cannot show that, since Gloo marks its last one as ended only a moment later. Where the ranks differ in
/// it, that is the finding.
std::optional<Stall> stallOfAll(Progress& progress, std::map<int, std::string> places, bool doRanksDiffer) {
    std::map<std::pair<std::string, std::int64_t>, std::vector<Waiting>> firsts;
    for (const auto& [rank, run] : progress.ranks) {
        const run::Collective* row = firstPending(*run);
        if (row == nullptr || run->communication.kinds[row->kind].group == 0 || row->sequence == 0)
            continue;
        const Waiting first{run, row};
        firsts[{first.group().name, row->sequence}].push_back(first);
        if (const auto& lasts = run->communication.lastPlaces; lasts.empty() || lasts[1].ending == "stalled")
            places[rank] = "waited in " + first.inWords();
    }
    if (doRanksDiffer && !firsts.empty())
        return Stall{.places = std::move(places)};
    for (const auto& [key, all] : firsts)
        if (all.size() > 1 && all.size() == all.front().group().ranks.size())
            return Stall{
                Finding{.code = "collective-stall",
                        .title = concat("All ", all.size(), " ranks are in one ", all.front().kind().op,
                                        ", which does not end"),
                        .message = concat("It is ", all.front().inWords(), ". No rank is missing from it."),
                        .advice = "Suspect the network or a GPU. Run with NCCL_DEBUG=INFO, and look for Xid "
                                  "errors in dmesg.",
                        .isFailure = true},
                {},
                std::move(places)};
    return std::nullopt;
}

/// Each rank's first pending collective that another rank is missing from.
std::map<int, Waiting> firstWaits(Progress& progress) {
    std::map<int, Waiting> waits;
    for (const auto& [rank, run] : progress.ranks)
        for (const run::Collective& row : run->communication.collectives) {
            Waiting pending{run, &row};
            if (row.isPending && pending.kind().group != 0 &&
                !(pending.missing = progress.missingFrom(pending)).empty()) {
                waits.emplace(rank, std::move(pending));
                break;
            }
        }
    return waits;
}

} // namespace

std::string whereItWas(const run::Run& run) {
    const run::Communication& told = run.communication;
    if (!told.lastPlaces.empty()) {
        const auto& [location, ending] = told.lastPlaces[1];
        return concat(ending == "stalled"  ? "was"
                      : ending == "exited" ? "had exited"
                      : ending == "raised" ? "had raised an exception"
                                           : "was " + ending,
                      ending == "stalled" && location == 0 ? " stalled" : atLine(run, location));
    }
    if (firstPending(run) != nullptr)
        return concat("had ",
                      plural(std::ranges::count_if(told.collectives, &run::Collective::isPending),
                             "earlier collective"),
                      " still pending, as after a GPU fault");
    return told.collectives.empty()
               ? "had nothing pending, so the host had stopped launching"
               : concat("had finished ",
                        collectiveInWords(told.kinds[told.collectives[told.collectives.size()].kind]),
                        atLine(run, told.kinds[told.collectives[told.collectives.size()].kind].location),
                        ", and begun no other collective");
}

std::optional<Stall> findStall(std::span<const run::Run> runs, bool doRanksDiffer) {
    Progress progress(runs);
    const std::map<int, Waiting> waits = firstWaits(progress);
    Stall stall;
    std::map<std::tuple<std::string, std::int64_t, std::vector<int>>, std::vector<int>> waiters;
    for (const auto& [rank, run] : progress.ranks) {
        const auto wait = waits.find(rank);
        stall.places[rank] = wait != waits.end() ? "waited in " + wait->second.inWords() : whereItWas(*run);
        if (wait != waits.end())
            waiters[{wait->second.group().name, wait->second.row->sequence, wait->second.missing}].push_back(
                rank);
    }
    if (waits.empty() || progress.ranks.size() < 2)
        return stallOfAll(progress, std::move(stall.places), doRanksDiffer);
    const auto causesAmong = [&](std::vector<int> missing) {
        std::erase_if(missing, [&](int rank) { return waits.contains(rank); });
        // One that left no record may only have been waiting too.
        if (std::ranges::any_of(missing, [&](int rank) { return progress.ranks.contains(rank); }))
            std::erase_if(missing, [&](int rank) { return !progress.ranks.contains(rank); });
        return missing;
    };
    const std::vector<int>& inRoot =
        std::ranges::max_element(waiters, {}, [&](const auto& each) {
            const std::vector<int> causes = causesAmong(std::get<2>(each.first));
            return std::tuple(!causes.empty() && progress.ranks.contains(causes.front()), causes.size(),
                              each.second.size());
        })->second;
    const Waiting& root = waits.at(inRoot.front());
    stall.missing = causesAmong(root.missing);
    const bool isDeadlock = stall.missing.empty();
    stall.missing = isDeadlock ? root.missing : stall.missing;
    std::vector<int> others;
    for (const auto& [rank, run] : progress.ranks) {
        const run::Collective* pending = firstPending(*run);
        if (pending == nullptr || std::ranges::binary_search(inRoot, rank) ||
            std::ranges::count(stall.missing, rank) > 0)
            continue;
        others.push_back(rank);
        // Its partners have queued their side, but behind the collective that they are stuck in.
        if (const Waiting behind{run, pending}; !waits.contains(rank) && behind.kind().group != 0)
            stall.places[rank] = "waited in " + behind.inWords();
    }
    stall.finding = Finding{
        .code = "collective-stall",
        .title = concat(capitalized(ranksInWords(stall.missing)), stall.missing.size() > 1 ? " are" : " is",
                        " missing from ", root.kind().op.starts_with('a') ? "an " : "a ", root.kind().op),
        .message = concat(capitalized(ranksInWords(inRoot)), inRoot.size() > 1 ? " wait in " : " waits in ",
                          root.inWords(), '.', placesInWords(stall.missing, stall.places),
                          isDeadlock ? " So the ranks wait for each other." : "",
                          others.empty() ? ""
                                         : concat(' ', capitalized(ranksInWords(others)),
                                                  others.size() > 1 ? " wait" : " waits",
                                                  " in other collectives, behind this one.")),
        .advice = isDeadlock ? "Issue the collectives of different groups in the same order on every rank."
                             : concat("Look at ", ranksInWords(stall.missing),
                                      " alone: the log, the Python stack (py-spy dump) and the GPU (dmesg). "
                                      "A longer timeout helps only if a rank is merely slow."),
        .source = userLine(*root.run, root.kind().location),
        .isFailure = true};
    return stall;
}

} // namespace fusescope::analysis
