#include "reports/data/memory_json.h"

#include "core/analysis/memory/memory_use.h"
#include "core/analysis/memory/plan_memory.h"
#include "core/ir/source.h"
#include "core/run/spellings.h"

namespace fusescope::reports {
namespace {

Json bytesOrNull(std::int64_t bytes) {
    return bytes > 0 ? Json(bytes) : Json();
}

Json holdersAt(const run::Run& run, const analysis::MemoryMoment& moment) {
    Json holders = Json::array();
    for (const analysis::Holder& holder : analysis::holdersOf(run, moment.alive))
        holders.push_back({{"bytes", holder.bytes},
                           {"tensors", holder.blocks.size()},
                           {"kind", run::nameOf(holder.kind)},
                           {"module", textOrNull(holder.module)},
                           {"source", textOrNull(holder.source)},
                           {"op", textOrNull(holder.op)},
                           {"kept_by", analysis::keeperOf(run, *holder.blocks.front())},
                           {"node", idOrNull(holder.blocks.front()->node)}});
    return holders;
}

} // namespace

Json memoryOf(const run::Run& run) {
    const std::optional<analysis::MemoryUse> use = analysis::memoryUseOf(run);
    if (!use)
        return nullptr;
    Json kinds = Json::object();
    for (std::size_t kind = 0; kind < run::memoryKindCount; ++kind)
        kinds[run::nameOf(static_cast<run::MemoryKind>(kind))] = use->peak.kinds.at(kind);
    return {{"gpu", use->peak.device == run::hostDevice ? Json() : Json(use->peak.device)},
            {"peak_allocated_bytes", use->peak.bytes},
            {"peak_reserved_bytes", bytesOrNull(use->peakReservedBytes)},
            {"capacity_bytes", bytesOrNull(use->capacityBytes)},
            {"step", idOrNull(analysis::stepAtOrBefore(run.trace, use->peak.time))},
            {"kinds", kinds},
            {"holders", holdersAt(run, use->peak)}};
}

Json memoryHoldersOf(const run::Run& run) {
    const std::optional<analysis::MemoryUse> use = analysis::memoryUseOf(run);
    return use ? holdersAt(run, use->peak) : Json::array();
}

Json figuresOf(const analysis::MemoryChange& change) {
    Json holders = Json::array();
    for (const analysis::MemoryChange::Row& row : change.rows)
        holders.push_back({{"kind", run::nameOf(row.kind)},
                           {"source", textOrNull(row.source)},
                           {"module", textOrNull(row.module)},
                           {"a_bytes", row.a},
                           {"b_bytes", row.b}});
    return {{"a_bytes", change.peakA}, {"b_bytes", change.peakB}, {"holders", holders}};
}

Json planMemoryOf(const ir::Program& program, ir::PlanId plan) {
    const analysis::PlanMemory memory(program, plan);
    if (memory.empty())
        return nullptr;
    const auto listed = [&](const analysis::PlanMemory::Tensors& tensors) {
        Json rows = Json::array();
        for (const ir::PlanTensor* tensor : tensors.rows)
            rows.push_back({{"name", tensor->name},
                            {"bytes", tensor->bytes},
                            {"source", textOrNull(ir::sourceLabel(program, tensor->node))}});
        return rows;
    };
    return {{"saved", listed(memory.saved)},
            {"recomputed", listed(memory.recomputed)},
            {"allocated_bytes", memory.allocated.bytes},
            {"reused_bytes", memory.reused.bytes}};
}

} // namespace fusescope::reports
