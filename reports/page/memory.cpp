#include "core/analysis/memory/memory_chart.h"
#include "core/analysis/memory/plan_memory.h"
#include "core/support/text.h"
#include "reports/page/run_page.h"

namespace fusescope::reports::page {
namespace {

Json chartOf(const run::Run& run, const analysis::MemoryUse& use) {
    constexpr std::size_t mostColumns = 160;
    const std::vector<analysis::MemoryPeriod> periods = analysis::memoryPeriodsOf(run);
    const analysis::MemoryPeriod& period = periods[analysis::periodNear(periods, use.peak.time)];
    const analysis::MemoryChart chart(run, use.peak.device, period, analysis::StackedBy::Kind, mostColumns);
    Json data{{"period", period.label}, {"series", Json::array()}, {"reserved", Json::array()}};
    for (std::size_t at = 0; at < chart.series.size(); ++at) {
        Json bytes = Json::array();
        for (const analysis::MemoryChart::Column& column : chart.columns)
            bytes.push_back(column.parts[at]);
        data["series"].push_back(
            {{"label", chart.series[at].label},
             {"color", cssColor(chart.series[at].color)},
             {"atPeak", use.peak.kinds.at(at) > 0 ? formatMemory(use.peak.kinds.at(at)) : ""},
             {"bytes", bytes}});
    }
    for (const analysis::MemoryChart::Column& column : chart.columns)
        data["reserved"].push_back(column.reservedBytes);
    return data;
}

} // namespace

void addMemory(RunPage& page, Json& data) {
    constexpr std::size_t mostHolders = 30;
    constexpr std::size_t mostPlans = 30;
    const ir::Program& program = page.run.program;
    Json& plans = data["planMemory"] = Json::array();
    for (ir::PlanId id = 1;
         id <= program.plans.size() && plans.size() < mostPlans && !program.tensors.empty(); ++id)
        if (const analysis::PlanMemory own(program, id); !own.empty())
            plans.push_back(Json::array({clip(ir::compiledPlanTitle(program, id)), own.inWords()}));
    const std::optional<analysis::MemoryUse> use = analysis::memoryUseOf(page.run);
    if (!use)
        return;
    const std::vector<analysis::Holder> all = analysis::holdersOf(page.run, use->peak.alive);
    Json holders = Json::array();
    for (const analysis::Holder& holder : std::span(all).first(std::min(all.size(), mostHolders)))
        holders.push_back({{"text", clip(holder.inWords())},
                           {"color", cssColor(analysis::wordsFor(holder.kind).color)},
                           {"keeper", clip(analysis::keeperOf(page.run, *holder.blocks.front()))},
                           {"node", page.mention(holder.blocks.front()->node)}});
    data["memory"] = {{"headline", use->headline(page.run)},
                      {"capacity", use->capacityBytes},
                      {"chart", chartOf(page.run, *use)},
                      {"holders", holders}};
}

} // namespace fusescope::reports::page
