// The surest sign is taken: an optimizer's steps, then the tokens that a language model looks up, then the
// calls of the outermost module, and last the rarest op. Layers repeat as steps do, but a model also has ops
// that run once in a step, such as its embedding or its loss. So the rarest op counts the steps.

#include "importers/step_finder.h"

#include "core/ir/kinds.h"
#include "core/run/trace_steps.h"
#include "importers/python_places.h"

#include <algorithm>
#include <utility>

namespace fusescope::importers {
namespace {

constexpr std::int64_t mostTimesKept = 500'000;

/// A program makes its inputs and reads its results with these, outside its steps too.
bool setsUp(std::string_view op) {
    return ir::isView(op) ||
           ir::isAmong(op,
                       "empty empty_like empty_strided to _to_copy copy_ clone fill_ zero_ zeros ones full "
                       "arange rand randn randint random_ normal_ uniform_ detach detach_ lift_fresh item "
                       "_local_scalar_dense as_strided resize_ set_ resolve_conj resolve_neg "
                       "_has_compatible_shallow_copy_type");
}

std::vector<run::Call> stepsBetween(const std::vector<std::int64_t>& cuts) {
    std::vector<run::Call> steps;
    for (std::size_t at = 1; at < cuts.size() && cuts.size() > 2; ++at)
        steps.push_back({std::string(run::foundStep), cuts[at - 1], cuts[at]});
    return steps;
}

} // namespace

void StepFinder::add(const run::Event& event, std::string_view name) {
    byName_.resize(std::max<std::size_t>(byName_.size(), event.name + 1));
    Repeats& own = byName_[event.name];
    if (own.role == Role::Unknown)
        own.role = name.starts_with("Optimizer.step#") ? Role::Optimizer
                   : !moduleNamed(name).empty()        ? Role::Module
                   : ir::isAten(name, "embedding")     ? Role::Embedding
                   : ir::isAten(name) && !setsUp(name) ? Role::Op
                                                       : Role::Ignored;
    if (event.kind == run::EventKind::Op) {
        firstOp_ = std::min(firstOp_, event.start);
        lastOp_ = std::max(lastOp_, event.end);
    }
    if (own.role == Role::Ignored)
        return;
    own.totalNs += std::min(event.durationNs(), INT64_MAX - own.totalNs);
    if (own.role == Role::Embedding && std::ssize(embeddings_) < mostTimesKept)
        embeddings_.emplace_back(event.start, event.launch);
    if (own.count++ != std::ssize(own.times))
        return;
    own.times.push_back(own.role == Role::Optimizer ? event.end : event.start);
    if (++kept_ > mostTimesKept) {
        Repeats& commonest =
            *std::ranges::max_element(byName_, {}, [](const Repeats& each) { return each.times.size(); });
        kept_ -= std::ssize(std::exchange(commonest.times, {}));
    }
}

const StepFinder::Repeats* StepFinder::most(Role role, std::int64_t Repeats::*measure) const {
    const auto found = std::ranges::max_element(
        byName_, {}, [&](const Repeats& each) { return each.role == role ? each.*measure : -1; });
    return found != byName_.end() && found->role == role ? &*found : nullptr;
}

/// Generating looks up a prompt's tokens, and then one token of each request in each step.
std::vector<run::Call> StepFinder::byTokens(const ArgumentTable& arguments) const {
    std::map<Id, std::vector<ir::TensorType>> given;
    std::int64_t largestTable = 0;
    for (const auto& [time, id] : embeddings_)
        if (const auto [known, isNew] = given.try_emplace(id); isNew)
            if (known->second = arguments[id].tensors; known->second.size() == 2)
                largestTable = std::max(largestTable, known->second[0].elements().value_or(0));
    std::vector<run::Call> steps;
    bool decodes = false;
    for (const auto& [time, id] : embeddings_) {
        const std::vector<ir::TensorType>& tensors = given[id];
        if (tensors.size() != 2 || tensors[0].elements() != largestTable)
            continue;
        const ir::TensorType::Sizes sizes = tensors[1].sizes.value_or(ir::TensorType::Sizes());
        if (sizes.size() != 2)
            return {};
        decodes = decodes || sizes[1] == "1";
        if (!steps.empty())
            steps.back().end = time;
        const run::Batch batch{sizes[1] == "1" ? "decode" : "prefill", ir::fixedSize(sizes[0]).value_or(0),
                               tensors[1].elements().value_or(0)};
        steps.push_back({batch.inWords(), time, lastOp_});
    }
    return decodes && steps.size() > 1 ? steps : std::vector<run::Call>();
}

std::vector<std::int64_t> StepFinder::byRarestOp() const {
    const auto isOp = [](const Repeats& each) {
        return each.role == Role::Op || each.role == Role::Embedding;
    };
    constexpr std::int64_t leastOpsInStep = 5;
    std::int64_t steps = INT64_MAX;
    std::int64_t ops = 0;
    for (const Repeats& each : byName_) {
        steps = isOp(each) ? std::min(steps, each.count) : steps;
        ops += isOp(each) ? each.count : 0;
    }
    if (ops / steps < leastOpsInStep)
        return {};
    const Repeats* first = nullptr;
    for (const Repeats& each : byName_) {
        if (isOp(each) && each.count % steps != 0)
            return {};
        if (isOp(each) && !each.times.empty() && (first == nullptr || each.times[0] < first->times[0]))
            first = &each;
    }
    std::vector<std::int64_t> cuts;
    for (std::int64_t at = 0; first != nullptr && at < first->count; at += first->count / steps)
        cuts.push_back(first->times[at]);
    // Each step must have its share of every op.
    for (const Repeats& each : byName_)
        for (std::int64_t step = 1; isOp(each) && !each.times.empty() && step < std::ssize(cuts); ++step)
            if (std::ranges::lower_bound(each.times, cuts[step]) - each.times.begin() !=
                each.count / steps * step)
                return {};
    return cuts;
}

std::vector<run::Call> StepFinder::steps(const ArgumentTable& arguments) {
    for (Repeats& each : byName_)
        std::ranges::sort(each.times);
    std::ranges::sort(embeddings_);
    if (firstOp_ > lastOp_)
        return {};
    if (const Repeats* optimizer = most(Role::Optimizer, &Repeats::count)) {
        std::vector<std::int64_t> cuts = optimizer->times;
        if (!cuts.empty() && firstOp_ < cuts.front())
            cuts.insert(cuts.begin(), firstOp_);
        return stepsBetween(cuts);
    }
    if (std::vector<run::Call> generated = byTokens(arguments); !generated.empty())
        return generated;
    const Repeats* model = most(Role::Module, &Repeats::totalNs);
    std::vector<std::int64_t> cuts = model != nullptr ? model->times : byRarestOp();
    if (!cuts.empty())
        cuts.push_back(std::max(lastOp_, cuts.back()));
    return stepsBetween(cuts);
}

} // namespace fusescope::importers
