#include "core/analysis/facts/steps.h"

#include "core/analysis/facts/step_work.h"
#include "core/run/steps.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <span>

namespace fusescope::analysis {
namespace {

using State = CallStates::State;

Steps::Kind kindNamed(const run::Run& run, const Table<Steps::Step>& all, std::string_view name) {
    constexpr std::size_t enoughUnprofiled = 3;
    const run::Trace& trace = run.trace;
    Steps::Kind kind{name};
    std::vector<std::int64_t> unprofiled;
    for (run::StepId id = 1; id <= all.size(); ++id) {
        const run::Step& step = trace.steps[id];
        kind.count += step.kind == name ? 1 : 0;
        if (step.kind == name && step.timelineLeftOut && !step.warmUp && !step.unfinished)
            unprofiled.push_back(all[id].durationNs);
    }
    const Scope scope = steadySteps(run, name);
    kind.typical = typicalStep(run, scope);
    kind.isProfiled = unprofiled.size() < enoughUnprofiled && !trace.steps[kind.typical].timelineLeftOut;
    std::vector<std::int64_t> profiled;
    for (const run::StepId id : scope.steps)
        profiled.push_back(all[id].durationNs);
    kind.medianNs = median(kind.isProfiled || unprofiled.empty() ? profiled : unprofiled);
    // TorchScript's nodes are all that its run knows of.
    const ModuleWork work =
        run.frontend != run::Frontend::TorchScript ? workByModule(run, scope).front() : ModuleWork();
    if (const double whole = work.all.*measureOf(run); whole > 0)
        kind.compiledShare = work.compiled.*measureOf(run) / whole;
    return kind;
}

std::vector<Steps::Span> spansOf(const run::Run& run, const Table<Steps::Step>& all) {
    const run::Trace& trace = run.trace;
    std::vector<Steps::Span> spans;
    std::vector<std::vector<std::int64_t>> times;
    std::map<std::string_view, std::size_t> latest;
    for (run::StepId id = 1; id <= all.size(); ++id) {
        const run::Step& step = trace.steps[id];
        const auto [known, isNew] = latest.try_emplace(step.kind, spans.size());
        const bool isCutShort =
            step.unfinished && step.kind == "training" && run.outcome != run::Outcome::Completed;
        if (isNew || isCutShort || spans[known->second].state != all[id].state ||
            spans[known->second].isWarmUp != step.warmUp) {
            known->second = spans.size();
            spans.push_back({.first = id,
                             .shown = id,
                             .state = all[id].state,
                             .isWarmUp = step.warmUp && !isCutShort,
                             .isCutShort = isCutShort});
            times.emplace_back();
        }
        Steps::Span& span = spans[known->second];
        span.last = id;
        span.shown = trace.steps[span.shown].timelineLeftOut && !step.timelineLeftOut ? id : span.shown;
        if (const std::optional<Launches>& own = all[id].launches; own && !span.fewestAndMost) {
            span.fewestAndMost.emplace(*own, *own);
        } else if (own && span.fewestAndMost && !step.unfinished) {
            auto& [fewest, most] = *span.fewestAndMost;
            for (std::int64_t Launches::*const count : {&Launches::kernels, &Launches::waits}) {
                fewest.*count = std::min(fewest.*count, (*own).*count);
                most.*count = std::max(most.*count, (*own).*count);
            }
        }
        if (++span.count == 1 || !step.unfinished)
            times[known->second].push_back(all[id].durationNs);
    }
    for (std::size_t at = 0; at < spans.size(); ++at)
        spans[at].medianNs = median(std::move(times[at]));
    return spans;
}

} // namespace

Steps::Steps(const run::Run& run, const CallStates& calls) {
    constexpr std::size_t mostKinds = 16;
    constexpr double mostlyCompiled = 0.5;
    const run::Trace& trace = run.trace;
    if (trace.steps.empty())
        return;
    const std::vector<std::optional<Launches>> launches = launchesByStep(run);
    for (run::StepId id = 1; id <= trace.steps.size(); ++id) {
        const auto [first, last] = run::callsOfStep(trace, id);
        Step step{.durationNs = durationOf(trace, id),
                  .firstCall = first <= last ? first : 0,
                  .calls = std::max(last - first + 1, 0),
                  .launches = launches[id]};
        // What is out of the ordinary in any of its calls stands for the step.
        const auto weight = [](State state) {
            return state == State::Eager ? 0 : state == State::Unfused ? 1 : state == State::Fused ? 2 : 3;
        };
        for (run::CallId call = first; call <= last; ++call)
            step.state = weight(calls.of(call)) > weight(step.state) ? calls.of(call) : step.state;
        all.add(step);
    }
    for (const std::string_view name : kindsOfSteps(trace))
        if (kinds.size() < mostKinds)
            kinds.push_back(kindNamed(run, all, name));
    for (run::StepId id = 1; id <= all.size(); ++id) {
        const auto kind = std::ranges::find(kinds, trace.steps[id].kind, &Kind::name);
        if ((all[id].state == State::Fused || all[id].state == State::Unfused) && kind != kinds.end() &&
            kind->compiledShare.value_or(1) < mostlyCompiled)
            all[id].state = State::MostlyEager;
    }
    spans = spansOf(run, all);
}

std::vector<std::string> Steps::headlines(const run::Run& run) const {
    constexpr std::size_t mostNamed = 3;
    std::vector<std::string> sentences;
    for (const Kind& kind : std::span(kinds).first(std::min(kinds.size(), mostNamed))) {
        const Step& step = all[kind.typical];
        std::vector<std::string> facts;
        if (run.device != run::Device::Preview)
            facts.push_back(concat("takes ", formatDuration(kind.medianNs),
                                   kind.isProfiled ? " under the profiler" : ""));
        if (step.launches)
            facts.push_back(concat(run.gpuMeasured ? "makes " : "would make ", step.launches->inWords()));
        // A step that was cut short looks like a kind of its own, such as a forward pass with no backward.
        if (facts.empty() || (run.trace.steps[kind.typical].unfinished && !sentences.empty()))
            continue;
        const bool isWarmUp = run.trace.steps[kind.typical].warmUp;
        std::string sentence =
            concat(isWarmUp ? "The last " : "A steady ", kind.name == "step" ? "" : concat(kind.name, ' '),
                   "step", isWarmUp ? ", still warm-up, " : " ", join(facts, ", and "), '.');
        if (kind.compiledShare && step.calls > 0)
            sentence += concat(" Compiled graphs have ",
                               *kind.compiledShare > 0 ? formatShare(*kind.compiledShare) : "none",
                               " of its ", measureInWords(run), '.');
        sentences.push_back(std::move(sentence));
    }
    return sentences;
}

std::string Steps::Span::launchesInWords() const {
    if (!fewestAndMost)
        return {};
    const auto& [fewest, most] = *fewestAndMost;
    return concat(most.isEstimate ? "about " : "",
                  fewest.kernels < most.kernels ? formatCount(fewest.kernels) + " to " : "",
                  plural(most.kernels, "launch", "launches"),
                  most.waits == 0 ? ""
                                  : concat(fewest.waits < most.waits ? " and up to " : " and ",
                                           plural(most.waits, "wait"), " for the GPU"));
}

std::string Steps::Span::numbers() const {
    return first == last
               ? concat(first)
               : concat(first, '-', last, count <= last - first ? concat(" (", formatCount(count), ')') : "");
}

std::string stepTitle(const run::Trace& trace, run::StepId step, bool withKind) {
    return concat("Step ", step, withKind ? ", " + trace.steps[step].kind : "");
}

} // namespace fusescope::analysis
