// Finds where a job's ranks stop being alike. For each compilation, graph and collective, every rank gives
// an Account with a key. Ranks are grouped by that key, and the first place that has two groups is reported.

#include "core/analysis/job/divergence.h"

#include "core/analysis/facts/recompilations.h"
#include "core/analysis/facts/start_up.h"
#include "core/analysis/job/rank_words.h"
#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/ir/tensor_type.h"
#include "core/run/spellings.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::analysis {
namespace {

using Ranks = std::vector<const run::Run*>;

/// What one rank has in some place.
struct Account {
    std::string key; ///< Equal for ranks that agree.
    std::string what;
    ir::LocationId location = 0;
};

/// Nothing if they all agree. The source is that of the smallest side which has one.
template <class AccountOf>
std::optional<Divergence> compareRanks(const Ranks& ranks, AccountOf accountOf) {
    std::map<std::string, std::pair<Divergence::Side, std::string>> sides;
    for (std::size_t at = 0; at < ranks.size(); ++at) {
        const Account account = accountOf(at);
        const auto [side, isNew] = sides.try_emplace(account.key);
        if (isNew)
            side->second = {{{}, account.what + atLine(*ranks[at], account.location)},
                            userLine(*ranks[at], account.location)};
        side->second.first.ranks.push_back(ranks[at]->rank);
    }
    if (sides.size() < 2)
        return std::nullopt;
    std::vector<std::pair<Divergence::Side, std::string>> sorted;
    for (auto& entry : sides)
        sorted.push_back(std::move(entry.second));
    std::ranges::sort(sorted, {}, [](const auto& each) {
        return std::pair(-std::ssize(each.first.ranks), each.first.ranks.front());
    });
    Divergence found;
    for (auto& [side, source] : sorted) {
        found.source = source.empty() ? found.source : source;
        found.sides.push_back(std::move(side));
    }
    return found;
}

/// The first place in which the ranks' lists differ.
std::optional<Divergence> compareLists(const Ranks& ranks, const std::vector<std::vector<Account>>& lists,
                                       const char* pastEnd) {
    const std::size_t longest = std::ranges::max_element(lists, {}, &std::vector<Account>::size)->size();
    for (std::size_t at = 0; at < longest; ++at) {
        const auto accountOf = [&](std::size_t rank) {
            return at < lists[rank].size() ? lists[rank][at] : Account{"", pastEnd};
        };
        if (std::ranges::any_of(lists, [&](const auto& list) {
                return at >= list.size() || at >= lists[0].size() || list[at].key != lists[0][at].key;
            }))
            return compareRanks(ranks, accountOf);
    }
    return std::nullopt;
}

enum class Aspect { Ops, Shapes, Collectives };

/// A graph also holds the rank's own number and device, so only its ops and their tensors' sizes are
/// compared.
std::vector<Account> accountsOfGraph(const ir::Program& program, ir::PlanId plan, Aspect aspect) {
    std::vector<Account> accounts;
    const ir::PassId pass =
        ir::passAt(program, plan, aspect == Aspect::Collectives ? ir::Stage::Optimized : ir::Stage::Dynamo);
    for (const ir::VersionId id : pass != 0 ? program.graphs[program.passes[pass].graph] : ir::Snapshot()) {
        const ir::Node& node = program.versions[id];
        const ir::LocationId location = ir::userFrame(program, node.id);
        const std::string op(ir::unqualified(node.kind));
        if (aspect == Aspect::Ops ? ir::computes(node.kind)
                                  : aspect == Aspect::Collectives && contains(node.kind, "c10d"))
            accounts.push_back({node.kind, "had " + op, location});
        for (const ir::Output& output : aspect == Aspect::Shapes ? node.outputs : std::vector<ir::Output>())
            if (const auto tensor =
                    ir::parseTensorType(program.types.has(output.type) ? program.types[output.type] : "")) {
                const std::string type = ir::shortType(ir::printTensorType({tensor->dtype, tensor->sizes}));
                accounts.push_back({type,
                                    concat("had ", type,
                                           ir::isBoundary(node.kind) ? " as " + program.values[output.value]
                                                                     : " from " + op),
                                    location != 0 ? location : program.plans[plan].location});
            }
    }
    return accounts;
}

/// One rank's compilations, in order.
struct Compilations {
    explicit Compilations(const run::Run& run) {
        const ir::Program& program = run.program;
        std::map<ir::PlanId, std::string> reasons;
        for (const Recompilation& each : recompilationsOf(run))
            reasons[each.plan] = each.inWords();
        for (ir::PlanId id = 1; id <= program.plans.size(); ++id) {
            const ir::Plan& plan = program.plans[id];
            if (plan.kind != ir::PlanKind::Frame ||
                (plan.parent != 0 && plan.recompilation == 0 && plan.name.empty()))
                continue;
            plans.push_back(id);
            accounts.push_back({concat(plan.name, '\n', plan.recompilation),
                                reasons.contains(id)
                                    ? concat("recompiled ", plan.name, ", since ", reasons[id], ',')
                                    : "compiled " + plan.name,
                                plan.location});
        }
    }

    std::vector<ir::PlanId> plans;
    std::vector<Account> accounts;
};

std::string titleOf(const ir::Plan& plan) {
    return concat(plan.name, " (", plan.frame, '/', plan.recompilation, ')');
}

/// Only a log has these, and only of the graphs that missed the cache.
void compareLogs(const Ranks& ranks, std::vector<Divergence>& found) {
    std::vector<std::vector<Account>> estimates;
    std::vector<std::vector<Account>> orders;
    for (const run::Run* run : ranks) {
        const Table<ir::Plan>& plans = run->program.plans;
        estimates.emplace_back();
        for (const auto& [plan, ns] : run->communication.graphEstimates)
            estimates.back().push_back(
                {formatDuration(ns),
                 concat("had an estimate of ", formatDuration(ns), " for ", titleOf(plans[plan])),
                 plans[plan].location});
        orders.emplace_back();
        for (const ir::PlanId plan : run->communication.graphRuns)
            orders.back().push_back(
                {titleOf(plans[plan]),
                 concat("ran ", titleOf(plans[plan]), " as graph number ", orders.back().size() + 1),
                 plans[plan].location});
    }
    const bool missedAlike = std::ranges::all_of(
        estimates, [&](const auto& own) { return own.size() == estimates.front().size(); });
    if (const auto first = missedAlike ? compareLists(ranks, estimates, "") : std::nullopt)
        found.push_back(
            {"estimate", "the time that Inductor expects of a graph", first->source, first->sides});
    if (const auto first = missedAlike && std::ranges::none_of(orders, &std::vector<Account>::empty)
                               ? compareLists(ranks, orders, "ran no more graphs")
                               : std::nullopt)
        found.push_back({"order", "the order in which they run their graphs", first->source, first->sides});
}

void compareCompilers(const Ranks& ranks, std::vector<Divergence>& found) {
    std::vector<Compilations> all;
    for (const run::Run* run : ranks)
        all.emplace_back(*run);
    const auto isNew = [&](const char* kind) {
        return std::ranges::count(found, kind, &Divergence::kind) == 0;
    };
    const auto add = [&](const std::optional<Divergence>& divergence, const char* kind,
                         const std::string& subject) {
        if (divergence && isNew(kind))
            found.push_back({kind, subject, divergence->source, divergence->sides});
        return divergence.has_value();
    };
    const std::size_t most = std::ranges::max_element(all, {}, [](const Compilations& each) {
                                 return each.plans.size();
                             })->plans.size();
    for (std::size_t at = 0; at < most; ++at) {
        const auto compiled = [&](std::size_t rank) {
            return at < all[rank].plans.size() ? all[rank].accounts[at]
                                               : Account{"", "compiled nothing more"};
        };
        // From here on their compilations are out of step.
        if (add(compareRanks(ranks, compiled), "compilation", "what they compile"))
            return;
        const ir::Plan& plan = ranks[0]->program.plans[all[0].plans[at]];
        const std::string graph = titleOf(plan);
        const auto differIn = [&](Aspect aspect) {
            std::vector<std::vector<Account>> lists;
            for (std::size_t rank = 0; rank < ranks.size(); ++rank)
                lists.push_back(accountsOfGraph(ranks[rank]->program, all[rank].plans[at], aspect));
            return compareLists(ranks, lists, "had nothing more");
        };
        const auto cached = [&](std::size_t rank) {
            // Fusescope has a graph compiled although the cache has it, and ranks race to fill that.
            const ir::CacheResult result =
                cacheResultOf(ranks[rank]->program, all[rank].plans[at]).value_or(ir::CacheResult::Miss);
            const std::string what = result == ir::CacheResult::Hit      ? "found it in the cache"
                                     : result == ir::CacheResult::Bypass ? "bypassed the cache"
                                                                         : "missed the cache";
            return Account{what, what, ranks[rank]->program.plans[all[rank].plans[at]].location};
        };
        const bool areAlike = !add(differIn(Aspect::Ops), "graph", "the graph of " + graph) &&
                              !add(differIn(Aspect::Shapes), "shapes", "the tensors of " + graph);
        if (!add(compareRanks(ranks, cached), "cache", "the cache of " + graph) && areAlike)
            add(differIn(Aspect::Collectives), "schedule", "the order of the collectives in " + graph);
    }
}

/// A group's collectives by their numbers, for each of its ranks.
struct GroupHistory {
    const run::ProcessGroup* group = nullptr;
    Ranks ranks;
    std::vector<std::map<std::int64_t, const run::CollectiveKind*>> kinds;

    const run::CollectiveKind* at(std::size_t rank, std::int64_t sequence) const {
        const auto found = kinds[rank].find(sequence);
        return found != kinds[rank].end() ? found->second : nullptr;
    }
    std::string lineAt(std::size_t rank, std::int64_t sequence) const {
        return at(rank, sequence) != nullptr ? atLine(*ranks[rank], at(rank, sequence)->location) : "";
    }
    /// Ranks may call one collective from different lines. But one that is a line ahead of another has
    /// skipped one.
    bool isAhead(std::size_t rank, std::size_t other, std::int64_t sequence) const {
        return !lineAt(rank, sequence).empty() && lineAt(rank, sequence) != lineAt(other, sequence) &&
               lineAt(rank, sequence) == lineAt(other, sequence + 1);
    }
    std::optional<Divergence> about(std::int64_t sequence, std::optional<Divergence> found) const {
        if (found) {
            found->kind = "collective";
            found->subject = concat("collective ", sequence, " of ", groupInWords(*group));
        }
        return found;
    }
};

/// Far quicker than to put both into words.
bool isSameLine(const run::Run& a, ir::LocationId inA, const run::Run& b, ir::LocationId inB) {
    for (; inA != 0 && inB != 0; inA = a.program.locations[inA].caller, inB = b.program.locations[inB].caller)
        if (a.program.locations[inA].line != b.program.locations[inB].line)
            return false;
    return true;
}

std::optional<Divergence> compareGroup(const GroupHistory& history) {
    for (const auto& entry : history.kinds.front()) {
        const std::int64_t sequence = entry.first;
        const auto keyOf = [](const run::CollectiveKind& kind) {
            return kind.op + (run::needsEqualSizes(kind.op) ? concat(' ', kind.bytes) : "");
        };
        bool areAlike = true;
        bool hasSkipped = false;
        std::vector<std::size_t> having;
        for (std::size_t rank = 0; rank < history.ranks.size(); ++rank)
            if (const run::CollectiveKind* kind = history.at(rank, sequence)) {
                having.push_back(rank);
                areAlike = areAlike && kind->op == entry.second->op &&
                           (kind->bytes == entry.second->bytes || !run::needsEqualSizes(kind->op));
                hasSkipped = hasSkipped ||
                             (!isSameLine(*history.ranks[rank], kind->location, *history.ranks[0],
                                          entry.second->location) &&
                              (history.isAhead(rank, 0, sequence) || history.isAhead(0, rank, sequence)));
            }
        if (areAlike && !hasSkipped)
            continue;
        Ranks ranks;
        std::ranges::transform(having, std::back_inserter(ranks),
                               [&](std::size_t rank) { return history.ranks[rank]; });
        std::optional<Divergence> found = compareRanks(ranks, [&](std::size_t at) {
            const run::CollectiveKind& kind = *history.at(having[at], sequence);
            return Account{keyOf(kind) + (hasSkipped ? history.lineAt(having[at], sequence) : ""),
                           "called " + collectiveInWords(kind), kind.location};
        });
        return history.about(sequence, std::move(found));
    }
    return std::nullopt;
}

/// Gloo marks a collective that timed out as finished, so the dumps then differ only in their last one.
std::optional<Divergence> compareEnds(const GroupHistory& history) {
    const auto lastOf = [](const auto& kinds) { return kinds.rbegin()->first; };
    const auto [least, most] = std::ranges::minmax_element(history.kinds, {}, lastOf);
    const std::int64_t sequence = lastOf(*most);
    if (sequence != lastOf(*least) + 1)
        return std::nullopt;
    const auto accountOf = [&](std::size_t rank) {
        const run::CollectiveKind* kind = history.at(rank, sequence);
        return kind != nullptr ? Account{"called", "called " + collectiveInWords(*kind), kind->location}
                               : Account{"", "never called it"};
    };
    return history.about(sequence, compareRanks(history.ranks, accountOf));
}

std::optional<Divergence> compareCollectives(std::span<const run::Run> runs) {
    std::map<std::pair<std::string, int>, GroupHistory> groups;
    for (const run::Run& run : runs) {
        const run::Communication& told = run.communication;
        std::map<Id, GroupHistory*> own;
        for (const run::Collective& row : told.collectives) {
            const run::CollectiveKind& kind = told.kinds[row.kind];
            if (row.sequence == 0 || kind.group == 0 || run.rank < 0)
                continue;
            GroupHistory*& history = own[kind.group];
            if (history == nullptr) {
                const run::ProcessGroup& group = told.groups[kind.group];
                history = &groups[{group.name, group.ranks.empty() ? -1 : group.ranks.front()}];
                history->group = &group;
                history->ranks.push_back(&run);
                history->kinds.emplace_back();
            }
            history->kinds.back().emplace(row.sequence, &kind);
        }
    }
    for (const auto& entry : groups)
        if (std::optional<Divergence> found = compareGroup(entry.second))
            return found;
    // While any rank still waits, the stall's finding says more.
    const auto isSettledDump = [](const run::Run& run) {
        return run.origin == run::Origin::FlightRecorder &&
               std::ranges::none_of(run.communication.collectives, &run::Collective::isPending);
    };
    if (std::ranges::all_of(runs, isSettledDump))
        for (const auto& entry : groups)
            if (std::optional<Divergence> found = compareEnds(entry.second))
                return found;
    return std::nullopt;
}

} // namespace

std::vector<Divergence> findDivergences(std::span<const run::Run> runs) {
    // A pipeline's stages hold different modules, and rightly compile different graphs.
    std::map<std::string, Ranks> stages;
    for (const run::Run& run : runs) {
        std::string modules;
        for (const ir::Module& module :
             run.origin == run::Origin::Record ? run.program.modules : Table<ir::Module>())
            modules += module.name + ' ';
        if (run.rank >= 0 && (run.isCompiled() || run.frontend == run::Frontend::Eager))
            stages[modules].push_back(&run);
    }
    std::vector<Divergence> found;
    for (const auto& [modules, ranks] : stages)
        if (std::ranges::any_of(
                ranks, [first = ranks.front()->rank](const run::Run* run) { return run->rank != first; })) {
            compareCompilers(ranks, found);
            compareLogs(ranks, found);
        }
    if (std::optional<Divergence> collective = compareCollectives(runs))
        found.push_back(std::move(*collective));
    return found;
}

Finding findingOf(const std::vector<Divergence>& divergences) {
    constexpr std::size_t mostSides = 4;
    const auto sidesOf = [&](const Divergence& each) {
        std::vector<std::string> clauses;
        for (const Divergence::Side& side :
             std::span(each.sides).first(std::min(each.sides.size(), mostSides)))
            clauses.push_back(concat(ranksInWords(side.ranks), ' ', side.what));
        return concat(join(clauses, "; "),
                      each.sides.size() > mostSides ? "; and the others differ again." : ".");
    };
    const Divergence& first = divergences.front();
    Finding finding{
        .code = "ranks-diverge",
        .title = "The ranks differ in " + first.subject,
        .message = capitalized(sidesOf(first)),
        .advice =
            first.kind == "collective"
                ? "Every rank of a group must call the same collectives in the same order, with the same "
                  "sizes. Look for a branch on the rank or on the data, and for a loader with uneven batches."
            : first.kind == "cache"
                ? "The ranks that miss compile while the others wait, which can outlast the timeout. Give "
                  "all ranks the same warm cache, or none."
                : "A rank that compiles alone holds the others up, and can put its collectives in another "
                  "order, which hangs the job. Pad inputs to the same sizes, use dynamic shapes, and keep "
                  "branches on the rank out of compiled code.",
        .source = first.source,
        .isFailure = std::ranges::count(divergences, "collective", &Divergence::kind) > 0};
    for (const Divergence& later : std::span(divergences).subspan(1))
        finding.message += concat(" They also differ in ", later.subject, ": ", sidesOf(later));
    return finding;
}

} // namespace fusescope::analysis
