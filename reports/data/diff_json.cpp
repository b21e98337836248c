#include "reports/data/estimate_json.h"
#include "reports/data/export.h"
#include "reports/data/memory_json.h"

#include <cmath>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace fusescope::reports {
namespace {

using analysis::SessionDiff;

template <class Row, class Describe>
Json jsonOf(const std::vector<Row>& rows, Describe describe) {
    Json list = Json::array();
    for (const Row& row : rows)
        list.push_back(describe(row));
    return list;
}

} // namespace

void printJsonDiff(const SessionDiff& diff, const std::vector<std::string>& regressions, std::ostream& out) {
    const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
    const auto whole = [](double time) { return Json(std::llround(time)); };
    const auto fact = [&](const analysis::FactChange& row) {
        return Json{{"key", row.key}, {"a", text(row.a)}, {"b", text(row.b)}};
    };
    const auto group = [&](const analysis::LoneGroup& row) {
        return Json{{"id", row.id}, {"ops", row.ops}, {"place", text(row.place)}};
    };
    const auto broken = [&](const analysis::LoneBreak& row) {
        return Json{{"place", text(row.place)}, {"cause", row.cause}};
    };
    const auto guard = [&](const analysis::GuardChange& row) {
        return Json{{"place", text(row.place)}, {"reason", row.reason}, {"a", row.a}, {"b", row.b}};
    };
    const auto time = [&](const analysis::TimeChange& row) {
        return Json{{"name", row.name},
                    {"place", text(row.place)},
                    {"a_ns", row.a.event ? whole(row.a.ns) : Json()},
                    {"b_ns", row.b.event ? whole(row.b.ns) : Json()},
                    {"change_ns", whole(row.changeNs())}};
    };
    const auto ifGraphs = [&](const Json& list) { return diff.graphs ? list : Json(); };
    const std::optional<double> percent = diff.changePercent();
    const auto perCall = [&](const analysis::PerCall& times) {
        return Json{{"a_ns", whole(times.aNs)}, {"b_ns", whole(times.bNs)}};
    };
    const auto percents = [](const analysis::Slowdown& slowdown) {
        return Json{{"percent", (slowdown.factor - 1) * 100},
                    {"low", (slowdown.low - 1) * 100},
                    {"high", (slowdown.high - 1) * 100}};
    };
    const auto function = [&](const analysis::FunctionChange& row) {
        return Json{{"name", text(row.name)},        {"calls", {{"a", row.callsA}, {"b", row.callsB}}},
                    {"median", perCall(row.median)}, {"total", perCall(row.total)},
                    {"change", percents(row.usual)}, {"total_change", percents(row.inAll)}};
    };
    const auto pair = [&](const analysis::RunChange& row) {
        return Json{{"name", row.name},
                    {"call", perCall(row.times)},
                    {"change_percent", row.percent ? Json(*row.percent) : Json()},
                    {"verdict", text(row.verdict)},
                    {"regressed", row.regressed}};
    };
    const auto missed = [](const analysis::CacheMiss& miss) {
        Json parts = Json::array();
        for (const analysis::KeyChange& change : miss.changes)
            parts.push_back(
                {{"part", change.part}, {"label", change.label}, {"a", change.a}, {"b", change.b}});
        return Json{{"plan", miss.plan}, {"name", miss.name}, {"parts", parts}};
    };
    const Json all{
        {"call", perCall(diff.call)},
        {"gpu_busy", diff.gpuBusy ? perCall(*diff.gpuBusy) : Json()},
        {"judged_by", diff.judgedByGpu ? "gpu_busy" : "call"},
        {"change_percent", percent ? Json(*percent) : Json()},
        {"verdict", text(diff.verdict())},
        {"incomparable", text(diff.incomparable)},
        {"caveats", diff.caveats},
        {"regressed", !regressions.empty()},
        {"regressions", regressions},
        {"functions", jsonOf(diff.functions, function)},
        {"run", text(diff.run)},
        {"runs", jsonOf(diff.runs, pair)},
        {"environment", jsonOf(diff.environment, fact)},
        {"warm_up", diff.warmUps
                        ? Json{{"a", figuresOf(diff.warmUps->first)}, {"b", figuresOf(diff.warmUps->second)}}
                        : Json()},
        {"launches", diff.launches
                         ? Json{{"a", diff.launches->first.kernels}, {"b", diff.launches->second.kernels}}
                         : Json()},
        {"waits", diff.launches ? Json{{"a", diff.launches->first.waits}, {"b", diff.launches->second.waits}}
                                : Json()},
        {"estimate", diff.estimates ? Json{{"a", figuresOf(diff.estimates->first)},
                                           {"b", figuresOf(diff.estimates->second)}}
                                    : Json()},
        {"memory", diff.memory ? figuresOf(*diff.memory) : Json()},
        {"groups_gained", ifGraphs(jsonOf(diff.groupsGained, group))},
        {"groups_lost", ifGraphs(jsonOf(diff.groupsLost, group))},
        {"breaks_gained", jsonOf(diff.breaksGained, broken)},
        {"breaks_lost", jsonOf(diff.breaksLost, broken)},
        {"recompilations", diff.recompilations
                               ? Json{{"a", diff.recompilations->first}, {"b", diff.recompilations->second}}
                               : Json()},
        {"cache_misses", jsonOf(diff.cacheMisses, missed)},
        {"guard_failures", ifGraphs(jsonOf(diff.guardFailures, guard))},
        {"nodes", ifGraphs(jsonOf(diff.nodes, time))},
        {"ops", jsonOf(diff.ops, time)},
        {"kernels", jsonOf(diff.kernels, time)}};
    out << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace fusescope::reports
