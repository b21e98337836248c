#include "importers/recorded_job.h"

#include "core/support/installation.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/flight_recorder.h"

#include <nlohmann/json.hpp>

#include <fstream>

namespace fusescope::importers {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// The flight recorder knows what each collective is, and a timeline how long it took. Those of one op run in
/// the order in which they were issued, so where a step has as many of both, they pair off.
void pairWithEvents(run::Run& run) {
    const run::Trace& trace = run.trace;
    run::Communication& rows = run.communication;
    const auto stepAt = [&](std::int64_t time) {
        return std::ranges::upper_bound(trace.steps, time, {}, &run::Step::start) - trace.steps.begin();
    };
    std::map<std::pair<std::ptrdiff_t, std::string_view>,
             std::pair<std::vector<std::int64_t>, std::vector<Id>>>
        byStep;
    for (const run::Event& event : trace.events)
        if (const std::string& name = trace.names[event.name]; run::isCollectiveEvent(name, event.onGpu()))
            byStep[{stepAt(event.onGpu() && event.parent != 0 ? trace.events[event.parent].start
                                                              : event.start),
                    run::collectiveOp(name)}]
                .first.push_back(event.start);
    for (Id id = 1; id <= rows.collectives.size(); ++id) {
        const std::string_view op = rows.kinds[rows.collectives[id].kind].op;
        const bool isEmulated = op == "reduce_scatter" && !run.gpuMeasured;
        byStep[{stepAt(rows.collectives[id].start), isEmulated ? "all_reduce" : op}].second.push_back(id);
    }
    for (auto& [key, both] : byStep) {
        auto& [starts, ids] = both;
        std::ranges::sort(starts);
        for (std::size_t at = 0; at < ids.size() && starts.size() == ids.size(); ++at)
            rows.collectives[ids[at]].start = starts[at];
    }
}

/// Ranks that are interrupted stop wherever each happens to be, so a collective that is under way then says
/// nothing. One counts only if the rank had long waited in it, or was brought down by it.
void settlePending(const Json& state, run::Outcome outcome, run::Communication& rows) {
    const bool isCancelled = outcome == run::Outcome::Cancelled;
    const bool hasFailed =
        !isCancelled && (state.at("failed_in_collective").get<bool>() || state.at("ending") == "aborted");
    const bool isWaiting =
        outcome != run::Outcome::Completed && (state.at("is_stalled").get<bool>() || hasFailed);
    for (Id id = 1; id <= rows.collectives.size(); ++id)
        rows.collectives[id].isPending =
            isWaiting && (rows.collectives[id].isPending ||
                          (id == rows.collectives.size() && state.at("failed_in_collective") && hasFailed));
}

void addRank(const fs::path& file, const Json& state, run::Outcome outcome, run::Run& run) {
    run.rank = state.at("rank");
    run.worldSize = state.at("world_size");
    PythonPlaces places(run.program);
    FlightDumps dumps(run.communication, places);
    for (int number = 0; exists(fs::path(file).replace_extension(concat(".flight", number))); ++number)
        dumps.read(fs::path(file).replace_extension(concat(".flight", number)));
    if (const fs::path last = fs::path(file).replace_extension(".flight"); exists(last))
        dumps.read(last);
    for (const auto& [name, ranks] : state.at("groups").items())
        ranks.get_to(dumps.table().group(name).ranks);
    run.clockStartNs = dumps.finish(run.clockStartNs);
    settlePending(state, outcome, run.communication);
    pairWithEvents(run);
    run::LastPlace place{0, state.at("ending")};
    for (const Json& frame : state.at("stack"))
        place.location = places.frame(place.location, {frame.at(0).get_ref<const std::string&>(), frame.at(1),
                                                       frame.at(2).get_ref<const std::string&>()});
    if (outcome != run::Outcome::Completed && !place.ending.empty())
        run.communication.lastPlaces.add(place);
}

} // namespace

void addRecordedJob(const fs::path& folder, run::Outcome outcome, std::vector<run::Run>& runs) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
        if (entry.path().extension() != ".rank")
            continue;
        const Json state = Json::parse(std::ifstream(entry.path()));
        const std::int64_t process = wholeNumber(entry.path().stem().string()).value_or(0);
        const auto own = std::ranges::max_element(runs, {}, [&](const run::Run& run) {
            return std::pair(run.process == process, !run.trace.steps.empty());
        });
        if (own != runs.end() && own->process == process) {
            addRank(entry.path(), state, outcome, *own);
            continue;
        }
        run::Run run{.name = state.at("name"),
                     .frontend = run::Frontend::Eager,
                     .origin = run::Origin::Record,
                     .device = run::Device::Cpu,
                     .process = process};
        run.environment["fusescope"] = version();
        addRank(entry.path(), state, outcome, runs.emplace_back(std::move(run)));
    }
}

} // namespace fusescope::importers
