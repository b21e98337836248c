#include "core/analysis/sums/cache.h"

#include "core/analysis/sums/stored.h"
#include "core/support/text.h"
#include "sums_version.h"

namespace fusescope::analysis {
namespace {

/// Holds a run's cache while it lives.
class HeldCache {
public:
    explicit HeldCache(const run::Run& run)
        : run_(run), contents_(run.trace.sums.contents()), lock_(contents_.mutex) {}

    template <class Value>
    const Value* find(const std::string& part) {
        if (const auto kept = contents_.parts.find(part); kept != contents_.parts.end())
            return static_cast<const Value*>(kept->second.value.get());
        std::optional<Value> stored = contents_.readStored
                                          ? decodeSums<Value>(contents_.readStored(sumsVersion, part), run_)
                                          : std::nullopt;
        return stored ? &keep(part, std::move(*stored)) : nullptr;
    }

    /// A part that is kept already stays, since someone may be reading it.
    template <class Value>
    const Value& keep(const std::string& part, Value value) {
        contents_.version = sumsVersion;
        const run::SumsCache::Part added{
            std::make_shared<const Value>(std::move(value)),
            [](const void* kept) { return encodeSums(*static_cast<const Value*>(kept)); }};
        return *static_cast<const Value*>(contents_.parts.try_emplace(part, added).first->second.value.get());
    }

private:
    const run::Run& run_;
    run::SumsCache::Contents& contents_;
    std::scoped_lock<std::recursive_mutex> lock_;
};

/// "sums 3-900 902-950;;": the calls, the steps, and any range of time.
std::string partOfScope(const Scope& scope) {
    std::string name = "sums";
    for (const std::vector<Id>* ids : {&scope.calls, &scope.steps}) {
        for (std::size_t first = 0, last = 0; first < ids->size(); first = ++last) {
            while (last + 1 < ids->size() && (*ids)[last + 1] == (*ids)[last] + 1)
                ++last;
            name += ' ' + std::to_string((*ids)[first]) + '-' + std::to_string((*ids)[last]);
        }
        name += ';';
    }
    return scope.from == Scope().from && scope.to == Scope().to ? name
                                                                : concat(name, scope.from, ' ', scope.to);
}

template <class Value>
const Value& fromCensus(const run::Run& run, const std::string& part) {
    HeldCache cache(run);
    if (const auto* kept = cache.find<Value>(part))
        return *kept;
    ActivityMeter activity(run.trace);
    cache.keep("census", takeCensus(run, [&](const Seen& seen) { activity.add(seen.event); }));
    cache.keep("activity", activity.finish());
    return *cache.find<Value>(part);
}

/// Every report needs these three, so one walk makes them.
void addUpRun(const run::Run& run, HeldCache& cache) {
    const Scope usual = usualScope(run);
    const std::vector<bool> blocks = Adder::blockingNames(run.trace);
    Divider divider(run);
    Adder whole(run, blocks, {});
    Adder steady(run, blocks, usual);
    walkEvents(run, [&](const Seen& seen) {
        divider.add(seen);
        whole.add(seen);
        if (!usual.isOfWholeTrace())
            steady.add(seen);
    });
    cache.keep("division", divider.finish());
    cache.keep(partOfScope({}), whole.finish());
    cache.keep(partOfScope(usual), steady.finish());
}

} // namespace

const Census& censusOf(const run::Run& run) {
    return fromCensus<Census>(run, "census");
}

const Activity& activityOf(const run::Run& run) {
    return fromCensus<Activity>(run, "activity");
}

const Division& divisionOf(const run::Run& run) {
    HeldCache cache(run);
    if (cache.find<Division>("division") == nullptr)
        addUpRun(run, cache);
    return *cache.find<Division>("division");
}

const UsualStep& usualStepOf(const run::Run& run) {
    if (const auto* kept = HeldCache(run).find<UsualStep>("usual step"))
        return *kept;
    UsualStep usual = measureUsualStep(run);
    return HeldCache(run).keep("usual step", std::move(usual));
}

const Sums& sumsOver(const run::Run& run, const Scope& scope) {
    const std::string part = partOfScope(scope);
    if (const auto* kept = HeldCache(run).find<Sums>(part))
        return *kept;
    if (scope == Scope() || scope == usualScope(run)) {
        HeldCache cache(run);
        if (cache.find<Sums>(part) == nullptr)
            addUpRun(run, cache);
        return *cache.find<Sums>(part);
    }
    // The cache is free meanwhile, so that the window can go on asking for what it has.
    Sums sums = addUp(run, scope);
    return HeldCache(run).keep(part, std::move(sums));
}

} // namespace fusescope::analysis
