#include "core/analysis/estimate/estimated_roofline.h"

#include "core/ir/source.h"
#include "core/support/text.h"

namespace fusescope::analysis {

Roofline estimatedRoofline(const GpuEstimate& estimate) {
    const GpuPeaks& peaks = estimate.gpu.peaks;
    Roofline roofline;
    roofline.isOfOps = roofline.isEstimated = true;
    roofline.bytesPerSecond = peaks.bytesPerSecond();
    std::map<std::pair<std::string, double>, Roofline::Point> points;
    for (const OpRun& op : estimate.ops) {
        const GpuEstimate::Kernel& first = estimate.kernels[op.work.front()];
        if (!op.demand || first.basis != GpuEstimate::Basis::Shapes || !isComputing(first.part))
            continue;
        const std::string label = estimate.labelOf(first);
        const auto [entry, isNew] = points.try_emplace(
            {label, op.demand->bytes}, Roofline::Point{*op.demand, first.event.node, 0, label});
        Roofline::Point& point = entry->second;
        ++point.runsPerCall;
        point.alike.push_back(first.event.node);
        if (!isNew)
            continue;
        for (const std::size_t at : op.work)
            point.ns += estimate.kernels[at].time.ns;
        const double peak = roofline.operationsPerSecond[point.dtype] =
            peaks.operationsPerSecond(point.dtype);
        point.shareOfRoof =
            std::max(point.bytes / peaks.bytesPerSecond(), point.operations / peak) * 1e9 / point.ns;
        point.source = point.node != 0 ? ir::sourceLabel(estimate.run.program, point.node) : "";
        point.bound = first.bound == GpuEstimate::Bound::Launching ? Roofline::Bound::Launching
                      : first.bound == GpuEstimate::Bound::Memory  ? Roofline::Bound::Memory
                                                                   : Roofline::Bound::Arithmetic;
    }
    for (auto& entry : points)
        roofline.points.push_back(std::move(entry.second));
    std::ranges::stable_sort(roofline.points, std::greater(),
                             [](const Roofline::Point& point) { return point.ns * point.runsPerCall; });
    roofline.summary = concat("Times are estimates for an ", estimate.gpu.model.title,
                              ", under the roofs of its data sheet.");
    return roofline;
}

} // namespace fusescope::analysis
