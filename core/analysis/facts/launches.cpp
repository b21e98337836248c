#include "core/analysis/facts/launches.h"

#include "core/analysis/facts/scope.h"
#include "core/analysis/facts/work_kinds.h"
#include "core/run/library_call.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis {

std::string Launches::inWords() const {
    return concat(isEstimate ? "about " : "", plural(kernels, "launch", "launches"),
                  waits > 0 ? concat(" and ", plural(waits, "wait"), " for the GPU") : "");
}

std::vector<run::EventId> waitsInOps(const run::Run& run) {
    const run::Trace& trace = run.trace;
    const auto isInEnding = [&](const run::Event& event) {
        return run.origin == run::Origin::Record && event.call != 0 && event.call == trace.calls.size() &&
               event.node == 0 && event.start >= trace.calls[event.call].end;
    };
    std::vector<bool> blocks{false};
    std::ranges::transform(trace.names, std::back_inserter(blocks), blocksForGpu);
    std::vector<run::EventId> waits;
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (const run::Event& event = trace.events[id];
            event.kind == run::EventKind::Api && blocks[event.name] && event.parent != 0 &&
            trace.events[event.parent].kind == run::EventKind::Op && !isInEnding(event))
            waits.push_back(id);
    return waits;
}

std::vector<std::optional<Launches>> launchesByCall(const run::Run& run) {
    const run::Trace& trace = run.trace;
    std::vector<std::optional<Launches>> known(trace.calls.size() + 1);
    if (!run.hasLaunches())
        return known;
    std::vector<Launches> counts(known.size());
    for (const run::Event& event : trace.events) {
        if (event.kind != run::EventKind::Kernel)
            continue;
        ++counts[event.call].kernels;
        counts[event.call].isEstimate |= !run.gpuMeasured && run::isLibraryCall(trace.names[event.name]);
    }
    for (const run::EventId wait : waitsInOps(run))
        ++counts[trace.events[wait].call].waits;
    for (run::CallId id = 1; id <= trace.calls.size(); ++id)
        if (!trace.calls[id].timelineLeftOut)
            known[id] = counts[id];
    return known;
}

std::optional<Launches> settledLaunches(const run::Run& run) {
    const Scope steady = steadyCalls(run.trace);
    return steady.calls.empty() ? std::nullopt : launchesByCall(run)[steady.calls.back()];
}

std::vector<std::pair<std::string, Launches>> launchesByFunction(const run::Run& run) {
    const std::vector<std::optional<Launches>> byCall = launchesByCall(run);
    std::map<std::string, std::vector<Launches>> calls;
    for (const run::CallId id : steadyCalls(run.trace).calls)
        if (const std::string& inputs = run.trace.calls[id].inputs; byCall[id])
            calls[inputs.substr(0, inputs.find('('))].push_back(*byCall[id]);
    std::vector<std::pair<std::string, Launches>> functions;
    // The median, since a program's last call also holds whatever the program did before it ended.
    for (auto& [name, launches] : calls) {
        std::ranges::stable_sort(launches, {}, &Launches::kernels);
        std::vector<std::int64_t> waits;
        std::ranges::transform(launches, std::back_inserter(waits), &Launches::waits);
        std::ranges::sort(waits);
        functions.emplace_back(name, launches[(launches.size() - 1) / 2]).second.waits =
            waits[waits.size() / 2];
    }
    std::ranges::stable_sort(functions, std::greater(), [](const auto& each) { return each.second.kernels; });
    return functions;
}

} // namespace fusescope::analysis
