#include "reports/data/estimate_json.h"

#include "core/ir/source.h"

#include <cmath>

namespace fusescope::reports {

using analysis::GpuEstimate;

Json figuresOf(const analysis::Estimated& time) {
    return {{"gpu_ns", std::llround(time.ns)},
            {"low_ns", std::llround(time.lowNs)},
            {"high_ns", std::llround(time.highNs)}};
}

Json figuresOf(const GpuEstimate* estimate) {
    if (estimate == nullptr)
        return nullptr;
    const run::Run& run = estimate->run;
    Json all{{"gpu", estimate->gpu.model.name}};
    all.update(figuresOf(estimate->busy));
    all.update({{"host_floor_ns", std::llround(estimate->hostFloorNs)},
                {"unjudged", estimate->count(GpuEstimate::Basis::Unjudged)},
                {"scaled", estimate->count(GpuEstimate::Basis::Scaled)},
                {"summary", estimate->headline()},
                {"parts", Json::object()},
                {"kernels", Json::array()}});
    for (int part = 0; const analysis::Estimated& time : estimate->parts())
        if (const char* key = wordsFor(static_cast<analysis::Part>(part++)).key; time.ns > 0)
            all["parts"][key] = figuresOf(time);
    for (const GpuEstimate::Row& row : estimate->rows()) {
        const GpuEstimate::Kernel& kernel = estimate->kernels[row.first];
        const analysis::OpRun& op = estimate->opOf(kernel);
        Json entry{
            {"name", run.trace.names[kernel.event.name]},
            {"op", textOrNull(std::string(op.op))},
            {"inputs", textOrNull(op.inputs)},
            {"source",
             textOrNull(kernel.event.node != 0 ? ir::sourceLabel(run.program, kernel.event.node) : "")},
            {"count", row.count},
            {"runs", row.runs},
            {"basis", nameOf(kernel.basis)},
            {"kind", op.demand ? Json(nameOf(op.demand->kind)) : Json()},
            {"bound", textOrNull(std::string(nameOf(kernel.bound)))},
            {"flops", op.demand && multiplies(op.demand->kind) ? Json(op.demand->operations) : Json()},
            {"bytes", op.demand ? Json(op.demand->bytes) : Json()}};
        if (kernel.basis != GpuEstimate::Basis::Unjudged)
            entry.update(figuresOf(row.time));
        else
            entry.update({{"gpu_ns", nullptr}, {"low_ns", nullptr}, {"high_ns", nullptr}});
        all["kernels"].push_back(std::move(entry));
    }
    return all;
}

} // namespace fusescope::reports
