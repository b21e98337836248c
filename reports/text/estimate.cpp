#include "reports/text/estimate.h"

#include "core/ir/source.h"
#include "core/support/text.h"
#include "reports/text/text_table.h"

namespace fusescope::reports {

void printEstimate(const analysis::GpuEstimate& estimate, std::ostream& out) {
    using analysis::GpuEstimate;
    constexpr std::size_t mostRows = 10;
    const auto parts = estimate.parts();
    double wholeNs = 0;
    for (const analysis::Estimated& time : parts)
        wholeNs += time.ns;
    out << "\nEstimated time on an " << estimate.gpu.model.title << ", not measured\n";
    TextTable byPart({"Estimate>", "Range", "Share>", "Work"});
    for (int part = 0; const analysis::Estimated& time : parts)
        if (const char* label = wordsFor(static_cast<analysis::Part>(part++)).label; time.ns > 0)
            byPart.add({time.brief(), time.range(), formatShare(time.ns / wholeNs), label});
    byPart.print(out);
    std::vector<GpuEstimate::Row> rows = estimate.rows();
    const auto isJudged = [&](const GpuEstimate::Row& row) {
        return estimate.kernels[row.first].basis != GpuEstimate::Basis::Unjudged;
    };
    // Those that cannot be judged may be the longest of all, so a few of them are named after the others.
    const auto judged = std::stable_partition(rows.begin(), rows.end(), isJudged) - rows.begin();
    rows.erase(rows.begin() + std::min<std::ptrdiff_t>(judged, mostRows), rows.begin() + judged);
    rows.resize(std::min(rows.size(), mostRows + 3));
    TextTable byKernel({"Estimate>", "Share>", "Kernels>", "Bound by", "Line", "Op or kernel"});
    for (const GpuEstimate::Row& row : rows) {
        const GpuEstimate::Kernel& kernel = estimate.kernels[row.first];
        byKernel.add(
            {isJudged(row) ? row.time.brief() : "unknown",
             isJudged(row) ? formatShare(row.time.ns / wholeNs) : "", formatCount(row.count),
             std::string(kernel.basis == GpuEstimate::Basis::Scaled ? "(scaled)" : nameOf(kernel.bound)),
             kernel.event.node != 0 ? ir::sourceLabel(estimate.run.program, kernel.event.node) : "",
             estimate.labelOf(kernel)});
    }
    byKernel.print(out << '\n');
}

} // namespace fusescope::reports
