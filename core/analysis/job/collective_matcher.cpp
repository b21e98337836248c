// Two ranks' collectives are the same one if they have the same process group and sequence number. Most
// traces have no such numbers. There it is the group, the step that launched them, the op and their order,
// and only in a step in which all of the group's ranks have equally many.

#include "core/analysis/job/collective_matcher.h"

#include "core/analysis/sums/cache.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace fusescope::analysis {
namespace {

/// Its ranks all have the same ranks in each group, so order alone is enough.
bool hasOneSetOfRanks(const run::Run& run) {
    std::set<std::vector<int>> sets;
    for (const run::ProcessGroup& group : run.communication.groups)
        if (group.ranks.size() > 1)
            sets.insert(group.ranks);
    return sets.size() <= 1;
}

class Matcher {
public:
    Matcher(std::span<const run::Run> runs, Collectives& found) : runs_(runs), found_(found) {
        for (const run::Run& run : runs)
            present_.insert(run.rank);
    }

    void add(std::size_t position) {
        const run::Run& run = runs_[position];
        const Census& census = censusOf(run);
        const run::Communication& told = run.communication;
        std::unordered_map<std::int64_t, const run::Collective*> byStart;
        for (const run::Collective& row : told.collectives)
            byStart.emplace(row.start, &row);
        const bool namesGroups = std::ranges::any_of(told.kinds, &run::CollectiveKind::group);
        const bool isOfOneGroup = hasOneSetOfRanks(run);
        std::map<std::int64_t, std::size_t> ranks;
        ofKinds_.clear();
        for (const Census::Collective& event : census.collectives) {
            const std::size_t rank =
                rankOf(position, run.gpuMeasured ? run::ownerOf(run.trace, event.track) : 0, ranks);
            const bool isWarmUp = event.step != 0 ? run.trace.steps[event.step].warmUp
                                                  : event.call != 0 && run.trace.calls[event.call].isWarmUp();
            const auto known = byStart.find(event.start);
            const run::Collective row = known != byStart.end() ? *known->second : run::Collective();
            const OfKind& kind = ofKind(run, row.kind, event.name);
            if (kind.isPair) {
                found_.ranks[rank].bubbleNs += isWarmUp ? 0 : event.durationNs - event.hiddenNs;
                continue;
            }
            // Where others name their group, one that does not was launched before the profiler started.
            if (!kind.hasGroup && namesGroups)
                continue;
            counts_[rank] += isWarmUp ? 0 : 1;
            found_.lacksGroups = found_.lacksGroups || (!kind.hasGroup && !isOfOneGroup);
            if (kind.hasGroup || isOfOneGroup)
                places_[{kind.row, row.sequence != 0 ? row.sequence : -stepOf(run, event)}].push_back(
                    {rank, &event, isWarmUp});
        }
        for (const auto& [device, rank] : ranks)
            found_.ranks[rank].name =
                ranks.size() > 1 ? concat(runs_.size() > 1 ? rankName(run) + ", " : "", "GPU ", device)
                                 : rankName(run);
    }

    std::vector<std::int64_t> finish() && {
        for (std::size_t row = 0; row < found_.rows.size(); ++row)
            if (expected_[row] == 0)
                expected_[row] = found_.rows[row].ranks = std::ssize(found_.ranks);
        for (const auto& [place, members] : places_)
            pairOff(place.first, members);
        return std::move(counts_);
    }

private:
    struct OfKind {
        std::size_t row = 0;
        bool hasGroup = false;
        bool isPair = false;
    };

    std::size_t rankOf(std::size_t position, std::int64_t device,
                       std::map<std::int64_t, std::size_t>& ranks) {
        const auto [known, isNew] = ranks.try_emplace(device, found_.ranks.size());
        if (isNew) {
            const run::Run& run = runs_[position];
            const Census& census = censusOf(run);
            std::int64_t spanNs = run.trace.steps.empty() ? census.whole.end - census.whole.start : 0;
            for (run::StepId id = 1; id <= run.trace.steps.size(); ++id)
                spanNs += run.trace.steps[id].warmUp || census.steps[id].events == 0
                              ? 0
                              : durationOf(run.trace, id);
            found_.ranks.push_back({.run = position, .device = device, .spanNs = spanNs});
            counts_.push_back(0);
        }
        return known->second;
    }

    const OfKind& ofKind(const run::Run& run, Id id, run::NameId name) {
        const auto [known, isNew] = ofKinds_.try_emplace({id, name});
        if (!isNew)
            return known->second;
        const run::CollectiveKind kind =
            id != 0 ? run.communication.kinds[id]
                    : run::CollectiveKind{0, std::string(run::collectiveOp(run.trace.names[name]))};
        const run::ProcessGroup none;
        const run::ProcessGroup& group = kind.group != 0 ? run.communication.groups[kind.group] : none;
        const bool hasOwnSizes =
            kind.op == "all_to_all" || kind.op == "gather" || kind.op == "scatter" || kind.op == "coalesced";
        const auto [row, isNewRow] =
            rows_.try_emplace({group.name, group.ranks.empty() ? -1 : group.ranks.front(), kind.op,
                               hasOwnSizes ? 0 : kind.bytes},
                              found_.rows.size());
        if (isNewRow) {
            found_.rows.push_back({kind.group != 0 ? groupInWords(group) : "", kind.op,
                                   userLine(run, kind.location), std::ssize(group.ranks), kind.bytes});
            expected_.push_back(
                std::ranges::count_if(group.ranks, [&](int rank) { return present_.contains(rank); }));
        }
        return known->second = {row->second, kind.group != 0, run::isPointToPoint(kind.op)};
    }

    /// Ranks may have profiled different steps, so a trace's go by their names.
    std::int64_t stepOf(const run::Run& run, const Census::Collective& event) {
        const std::string name = event.step != 0    ? concat(event.step)
                                 : event.call == 0  ? ""
                                 : run.isImported() ? run.trace.calls[event.call].inputs
                                                    : concat(event.call);
        return steps_.try_emplace(name, std::ssize(steps_) + 1).first->second;
    }

    /// The members are in order of rank, and each rank's in order of time.
    void pairOff(std::size_t row, std::vector<Collectives::Member> members) {
        std::ranges::stable_sort(members, {}, &Collectives::Member::rank);
        const auto ranks = static_cast<std::size_t>(expected_[row]);
        const std::size_t each = members.size() / std::max<std::size_t>(ranks, 1);
        bool areEven = ranks > 1 && each * ranks == members.size();
        for (std::size_t first = 0; areEven && first < members.size(); first += each)
            areEven = members[first].rank == members[first + each - 1].rank &&
                      (first == 0 || members[first - 1].rank != members[first].rank);
        for (std::size_t number = 0; areEven && number < each; ++number) {
            Collectives::Match& match = found_.matches.emplace_back(Collectives::Match{row});
            match.members.reserve(ranks);
            for (std::size_t at = number; at < members.size(); at += each)
                match.members.push_back(members[at]);
        }
    }

    std::span<const run::Run> runs_;
    Collectives& found_;
    std::set<int> present_;
    std::vector<std::int64_t> counts_;
    std::vector<std::int64_t> expected_; ///< For each row, the ranks of its group that are here.
    std::map<std::pair<Id, run::NameId>, OfKind> ofKinds_; ///< Of the run that is being added.
    std::map<std::tuple<std::string, int, std::string, std::int64_t>, std::size_t> rows_;
    std::map<std::string, std::int64_t> steps_;
    /// By row, and by sequence number or else by step, negated.
    std::map<std::pair<std::size_t, std::int64_t>, std::vector<Collectives::Member>> places_;
};

} // namespace

std::vector<std::int64_t> matchCollectives(std::span<const run::Run> runs, Collectives& found) {
    Matcher matcher(runs, found);
    // The runs of a comparison or of a window are not ranks of one job.
    for (std::size_t at = 0; at < runs.size(); ++at)
        if (runs[at].gpuMeasured ? runs[at].origin != run::Origin::Capture || runs.size() == 1
                                 : runs[at].rank >= 0 && runs.size() > 1)
            matcher.add(at);
    return std::move(matcher).finish();
}

} // namespace fusescope::analysis
