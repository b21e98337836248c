#include "core/analysis/compile/rules.h"
#include "core/analysis/facts/cache_keys.h"
#include "core/analysis/facts/start_up.h"
#include "core/ir/compile/causes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {
namespace {

constexpr std::int64_t leastNsWithoutRemedy = 1'000'000'000;

/// Plans that went past a cache for one reason.
struct Uncached {
    const ir::CacheLookup* first = nullptr;
    std::set<ir::PlanId> plans;
    bool ofInductor = false;

    void add(const ir::CacheLookup& lookup) {
        first = first != nullptr ? first : &lookup;
        plans.insert(lookup.plan);
        ofInductor = ofInductor || lookup.cache == ir::Cache::Inductor;
    }

    /// With the time of the stages that the cache would have spared.
    Finding findingOn(const ir::Program& program, std::string code) const {
        const ir::Plan& plan = program.plans[first->plan];
        Finding finding{.code = std::move(code),
                        .source = ir::locationLabel(program, plan.location),
                        .plan = first->plan,
                        .call = plan.call};
        for (const ir::CompileTime& time : program.compileTimes)
            if (plans.contains(time.plan) && (time.stage == ir::CompileStage::Autograd ||
                                              (ofInductor && time.stage > ir::CompileStage::Autograd &&
                                               time.stage < ir::CompileStage::GraphRecording)))
                finding.stakeNs += time.ns;
        return finding;
    }

    std::string names(const ir::Program& program) const {
        return concat(program.plans[first->plan].name,
                      plans.size() > 1 ? " and " + plural(std::ssize(plans) - 1, "other plan") : "");
    }
};

} // namespace

void cacheBypass(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::map<std::string_view, Uncached> byReason;
    for (const ir::CacheLookup& lookup : program.cacheLookups)
        if (const std::string_view name = ir::causeOfBypass(lookup.reason).name;
            lookup.result == ir::CacheResult::Bypass)
            byReason[name.empty() ? split(lookup.reason, '\n').front() : name].add(lookup);
    for (const auto& [key, uncached] : byReason) {
        const ir::Cause cause = ir::causeOfBypass(uncached.first->reason);
        const std::string_view reason = trim(split(uncached.first->reason, '\n').front());
        const char* cache = nameInWords(uncached.ofInductor ? ir::Cache::Inductor : ir::Cache::Autograd);
        Finding finding = uncached.findingOn(program, "cache-bypass");
        finding.title = concat(cache, "'s cache cannot hold ", uncached.names(program));
        finding.message =
            concat(cause.words, cause.words.empty() ? "The" : " So the",
                   " cache is bypassed, and every start runs ", cache, " again.",
                   reason.empty() || reason == cause.name ? "" : concat(" PyTorch says: ", reason));
        finding.advice = !cause.remedy.empty()
                             ? cause.remedy
                             : "Keep what PyTorch names out of the graph. Or compile a repeated block in "
                               "place of the whole model, so that less is done again.";
        finding.setting = cause.config.empty() ? run::Setting() : run::Setting("--set", cause.config);
        if (!cause.remedy.empty() || finding.stakeNs >= leastNsWithoutRemedy)
            findings.push_back(std::move(finding));
    }
}

/// A first start misses every cache, and that is no finding.
void cacheMiss(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::set<std::string_view> ownKeys;
    bool isWarm = false;
    std::map<std::string, Uncached> byChange;
    for (const ir::CacheLookup& lookup : program.cacheLookups) {
        isWarm = isWarm || (lookup.result == ir::CacheResult::Hit && !ownKeys.contains(lookup.key));
        if (lookup.result == ir::CacheResult::Miss)
            ownKeys.insert(lookup.key);
        if (lookup.result != ir::CacheResult::Miss || lookup.cache != ir::Cache::Inductor)
            continue;
        // A recompilation finds the entry that this very run stored for the same graph.
        const bool isOwn = std::ranges::any_of(program.cacheLookups, [&](const ir::CacheLookup& other) {
            return &other < &lookup && other.result == ir::CacheResult::Miss && other.parts == lookup.nearest;
        });
        const CacheMiss miss{.changes = keyChanges(program, lookup.nearest, program, lookup.parts)};
        byChange[lookup.nearest.empty() || isOwn || miss.changes.empty() ? "" : miss.inWords()].add(lookup);
    }
    for (const auto& [change, uncached] : byChange) {
        Finding finding = uncached.findingOn(program, "cache-miss");
        finding.title = concat(uncached.names(program), " missed the cache");
        finding.message =
            change.empty()
                ? "Other plans were found in PyTorch's cache, so it is warm, but these were compiled."
                : concat("Inductor's cache has the same graph under another key: ", change, '.');
        finding.advice =
            change.empty()
                ? "If this start should be like an earlier one, `fusescope diff` of the two names the part "
                  "of the key that differs."
                : "Keep that the same from start to start. If the change is meant, the next start "
                  "finds this one's entry.";
        if (!change.empty() || (isWarm && finding.stakeNs >= leastNsWithoutRemedy))
            findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
