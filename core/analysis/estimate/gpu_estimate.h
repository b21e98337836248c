#pragma once

#include "core/analysis/estimate/kernel_time.h"
#include "core/analysis/estimate/op_runs.h"

namespace fusescope::analysis {

/// How long one steady step or call would take on a GPU: see docs/estimates.md. The run must outlive it.
struct GpuEstimate {
    enum class Basis {
        Shapes,
        Scaled,  ///< Its work is not known, so the time that it took on another GPU was scaled.
        Unjudged ///< Nothing tells its time, and it counts as a bare launch.
    };
    enum class Bound { Unknown, Launching, Memory, Arithmetic, Link };

    struct Kernel : GpuWork {
        Estimated time;
        Basis basis = Basis::Unjudged;
        Bound bound = Bound::Unknown;
        /// A collective that computing need not wait for.
        bool overlaps = false;
        double startNs = 0; ///< From the start of the step, were the host as fast as its floor.
    };
    /// The kernels of one name, op and set of inputs.
    struct Row {
        std::size_t first = 0; ///< In `kernels`.
        std::int64_t count = 0;
        std::int64_t runs = 0; ///< Of their op, each of which counts under its first kernel.
        Estimated time;
    };

    GpuEstimate(const run::Run& whole, Scope of, const GpuSpeed& speed);

    const OpRun& opOf(const Kernel& kernel) const { return ops[kernel.opRun]; }
    /// "addmm(bf16[64], bf16[8,32], bf16[32,64])", or else the kernel's own short name.
    std::string labelOf(const Kernel& kernel) const;
    /// "Estimated at about 12 µs (10 µs to 15 µs), bound by memory"
    static std::string inWords(const Kernel& kernel);
    std::int64_t count(Basis basis) const { return std::ranges::count(kernels, basis, &Kernel::basis); }
    /// The GPU's time or the host's floor, whichever is longer.
    Estimated step() const;
    /// How much shorter that would be with the kernels that `timeOf` changes, or with nothing takes away.
    Estimated saving(const std::function<std::optional<Estimated>(const Kernel&)>& timeOf) const;
    /// Of an op whose demand is changed.
    Estimated timeOf(const Demand& demand) const;
    std::vector<Row> rows() const; ///< The longest first.
    std::array<Estimated, partCount> parts() const;
    /// A few sentences: the time, what limits it, and what it leaves out.
    std::string headline() const;

    const run::Run& run;
    Scope scope;
    GpuSpeed gpu;
    std::vector<OpRun> ops;
    std::vector<Kernel> kernels;
    Estimated busy;
    std::int64_t hostCalls = 0;
    double hostFloorNs = 0;
};

/// For a preview, on the GPU that it stands for. Null for any other run, and where most kernels cannot be
/// judged.
std::shared_ptr<const GpuEstimate> estimateOfPreview(const run::Run& run, const Scope& scope);
std::shared_ptr<const GpuEstimate> estimateOfPreview(const run::Run& run);
/// For any run that has launches. Throws UserError, which says why there can be none.
std::shared_ptr<const GpuEstimate> estimateOn(const run::Run& run, const run::GpuModel& gpu);

/// "shapes", "scaled" or "unjudged"
std::string_view nameOf(GpuEstimate::Basis basis);
/// "launching", "memory", "arithmetic", "link", or empty.
std::string_view nameOf(GpuEstimate::Bound bound);

} // namespace fusescope::analysis
