#include "core/analysis/job.h"

#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/roofline.h"
#include "core/analysis/findings.h"
#include "core/analysis/job/straggler.h"
#include "core/analysis/overview.h"
#include "core/analysis/sums/cache.h"
#include "core/run/spellings.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <future>
#include <set>

namespace fusescope::analysis {
namespace {

/// Like ranks differ by less than this share of their time.
constexpr double leastRankDifference = 0.1;

/// Tries come after the runs that they are tries of.
std::span<const run::Run> withoutTries(std::span<const run::Run> runs) {
    return {runs.begin(), std::ranges::find_if(runs, [](const run::Run& run) { return run.setup.isTry; })};
}

bool areRanksOfOneJob(std::span<const run::Run> runs, const Collectives& collectives) {
    std::set<int> numbers;
    std::set<std::size_t> communicating;
    for (const run::Run& run : runs)
        numbers.insert(run.rank);
    for (const Collectives::Rank& rank : collectives.ranks)
        communicating.insert(rank.run);
    return runs.size() > 1 &&
           ((numbers.size() == runs.size() && !numbers.contains(-1)) || communicating.size() == runs.size());
}

/// A host runs ahead of its GPU by more in one step and less in the next, so a step lasts from the end of the
/// last one's work to the end of its own. The first has nothing to start from, and counts only if it is
/// alone.
std::vector<std::int64_t> steadyStepTimes(const run::Run& run, const Breakdown& breakdown) {
    const Census& census = censusOf(run);
    std::vector<std::int64_t> times;
    const Breakdown::Step* before = nullptr;
    for (const Breakdown::Step& step : breakdown.steps) {
        const auto finishOf = [&](const Breakdown::Step& each) {
            return std::max(each.end, census.calls[each.call].gpuEnd);
        };
        if (!step.isWarmUp && (!run.isImported() || breakdown.steps.size() == 1))
            times.push_back(step.end - step.start - step.recordingNs);
        else if (!step.isWarmUp && before != nullptr)
            times.push_back(finishOf(step) - std::max(finishOf(*before), step.start));
        before = &step;
    }
    return times;
}

/// What two ranks must share to count as alike, beside their times.
struct RankTraits {
    run::Outcome outcome = run::Outcome::Completed;
    std::set<std::string> findings;
    std::vector<std::string> warnings;
    Id plans = 0;
    auto operator<=>(const RankTraits&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

std::array<std::pair<const char*, double>, 3> sharesOfRank(const Job::Rank& rank) {
    Shares all;
    for (const Job::Rank::Device& device : rank.devices)
        all += device.shares;
    return {{{"computes", all.shareOf(all.computingNs())},
             {"is blocked in collectives", all.shareOf(all[Part::Communication])},
             {"is blocked in copies", all.shareOf(all[Part::Copies])}}};
}

void compareRankTimes(const Job::Rank& rank, const Job::Rank& usual, std::vector<std::string>& reasons) {
    // Ranks wait for each other, so their steps differ one by one and are alike in all.
    const std::int64_t steps = std::min(std::ssize(rank.stepsNs), std::ssize(usual.stepsNs));
    const auto meanOf = [&](const Job::Rank& each) {
        return std::accumulate(each.stepsNs.begin(), each.stepsNs.begin() + steps, std::int64_t{0}) / steps;
    };
    if (steps > 0 && static_cast<double>(std::abs(meanOf(rank) - meanOf(usual))) >
                         leastRankDifference * static_cast<double>(meanOf(usual)))
        reasons.push_back(
            concat("takes ", formatDuration(meanOf(rank)), " a step, not ", formatDuration(meanOf(usual))));
    if (rank.devices.empty() || usual.devices.empty()) // A rank that was killed has no timeline.
        return;
    const auto others = sharesOfRank(usual);
    for (std::size_t at = 0; const auto& [verb, share] : sharesOfRank(rank))
        if (const double other = others.at(at++).second; std::abs(share - other) > leastRankDifference)
            reasons.push_back(
                concat(verb, " for ", formatShare(share), " of the time, not ", formatShare(other)));
}

void compareRankTraits(const run::Run& run, const Findings& findings, const RankTraits& own,
                       const RankTraits& usual, std::vector<std::string>& reasons) {
    if (own.outcome != usual.outcome)
        reasons.push_back(concat(nameOf(run.outcome), run.error.empty() ? "" : ": ",
                                 run.error.empty() ? "" : split(trim(run.error), '\n').back()));
    if (own.plans != usual.plans)
        reasons.push_back(concat("has ", plural(own.plans, "plan"), ", not ", usual.plans));
    for (const Finding& finding : findings)
        if (!usual.findings.contains(finding.code))
            reasons.push_back(concat(finding.title, " [", finding.code, ']'));
    for (const std::string& code : usual.findings)
        if (!own.findings.contains(code))
            reasons.push_back(concat("has no ", code, " finding"));
    for (const std::string& warning : own.warnings)
        if (std::ranges::count(usual.warnings, warning) == 0)
            reasons.push_back("warning: " + warning);
}

} // namespace

Job::Job(std::span<const run::Run> all) : runs(all), collectives(withoutTries(all)) {
    const std::span<const run::Run> first = withoutTries(all);
    for (const run::Run& run : areRanksOfOneJob(first, collectives) ? first : first.first(0)) {
        const Breakdown breakdown(run);
        Rank& rank = ranks.emplace_back(Rank{&run});
        for (const Breakdown::Device& device : breakdown.devices)
            rank.devices.push_back({device.name(), device.index, device.judged});
        rank.stepsNs = steadyStepTimes(run, breakdown);
    }
    if (first.size() > 1 && first.front().origin != run::Origin::Capture) {
        divergences = findDivergences(first);
        stall = findStall(first, std::ranges::count(divergences, "collective", &Divergence::kind) > 0);
    }
    if (!divergences.empty())
        findings.push_back(findingOf(divergences));
    // Ranks that differ in a collective are why it stalls.
    if (stall && stall->finding)
        findings.insert(!findings.empty() && findings.front().isFailure ? findings.end() : findings.begin(),
                        *stall->finding);

    if (std::optional<Finding> slow = findStraggler(all, collectives))
        findings.push_back(std::move(*slow));
}

std::vector<std::pair<std::vector<int>, std::string>> Job::places() const {
    std::map<std::string, std::vector<int>> alike;
    for (const Rank& rank : ranks)
        if (const std::string place = placeOf(*rank.run); !place.empty())
            alike[place].push_back(rank.run->rank);
    std::vector<std::pair<std::vector<int>, std::string>> all;
    for (const auto& [place, own] : alike)
        all.emplace_back(own, place);
    std::ranges::sort(all, {}, [&](const auto& each) {
        return std::pair(!stall || std::ranges::count(stall->missing, each.first.front()) == 0,
                         each.first.front());
    });
    return all;
}

std::string Job::placeOf(const run::Run& run) const {
    return stall && stall->places.contains(run.rank) ? stall->places.at(run.rank)
           : run.communication.lastPlaces.empty()    ? ""
                                                     : whereItWas(run);
}

bool Job::isMissing(const run::Run& run) const {
    return stall && std::ranges::count(stall->missing, run.rank) > 0;
}

RankDifferences::RankDifferences(const Job& job) {
    const Collectives& collectives = job.collectives;
    const run::Run* straggler =
        collectives.straggler ? &job.runs[collectives.ranks[*collectives.straggler].run] : nullptr;
    const bool areAllMissing =
        std::ranges::all_of(job.ranks, [&](const Job::Rank& rank) { return job.isMissing(*rank.run); });
    std::vector<Findings> findings;
    std::vector<RankTraits> traits;
    const auto addFindings = [&](std::size_t at) {
        findings[at] = findingsOf(*job.ranks[at].run);
        for (const Finding& finding : findings[at])
            traits[at].findings.insert(finding.code);
    };
    // A rank's findings take a replay of its step, so a large job has them only for the ranks that stand out
    // otherwise.
    constexpr std::size_t mostRanksJudged = 8;
    const bool isLarge = job.ranks.size() > mostRanksJudged && run::areLong(job.runs);
    std::map<RankTraits, std::vector<std::size_t>> alike;
    for (const Job::Rank& rank : job.ranks) {
        const run::Run& run = *rank.run;
        const RankTraits& own = traits.emplace_back(RankTraits{
            run.outcome, {}, {run.warnings.begin(), run.warnings.end()}, run.program.plans.size()});
        findings.emplace_back();
        if (!isLarge)
            addFindings(traits.size() - 1);
        if (&run != straggler && (!job.isMissing(run) || straggler != nullptr || areAllMissing))
            alike[own].push_back(traits.size() - 1);
    }
    // The usual rank is of the commonest kind, and in the middle of those by how much it computes.
    std::vector<std::size_t>& most = std::ranges::max_element(alike, {}, [](const auto& each) {
                                         return std::pair(each.second.size(), ~each.second.front());
                                     })->second;
    const auto computing = [&](std::size_t at) { return sharesOfRank(job.ranks[at]).front().second; };
    std::vector<double> shares;
    std::ranges::transform(most, std::back_inserter(shares), computing);
    const double middle = median(std::move(shares));
    const std::size_t chosen = std::ranges::min(
        most, {}, [&](std::size_t at) { return std::round(std::abs(computing(at) - middle) * 50); });
    usual = job.ranks[chosen].run;
    if (isLarge)
        addFindings(chosen);

    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        Odd rank{job.ranks[at].run};
        if (rank.run == straggler || job.isMissing(*rank.run))
            rank.reasons.emplace_back("the others wait for it");
        compareRankTimes(job.ranks[at], job.ranks[chosen], rank.reasons);
        if (isLarge && !rank.reasons.empty() && odd.size() < mostRanksJudged)
            addFindings(at);
        else if (isLarge)
            traits[at].findings = traits[chosen].findings;
        compareRankTraits(*rank.run, findings[at], traits[at], traits[chosen], rank.reasons);
        if (!rank.reasons.empty())
            odd.push_back(std::move(rank));
    }
    std::ranges::stable_sort(odd, std::greater(), [&](const Odd& rank) {
        return std::tuple(rank.run->outcome != usual->outcome, rank.run == straggler, rank.reasons.size());
    });
}

void prepareSums(std::span<const run::Run> runs) {
    for (const run::Run& run : run::areLong(runs) ? runs : runs.first(0)) {
        activityOf(run);
        // This walk and the next are the long ones, and need nothing of each other.
        std::future<void> usual = std::async(std::launch::async, [&] { usualStepOf(run); });
        const Overview overview(run);
        const Roofline roofline(run);
        launchPlaces(run);
        usual.get();
    }
}

} // namespace fusescope::analysis
