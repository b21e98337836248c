#pragma once

#include "core/analysis/estimate/demand.h"
#include "core/analysis/estimate/estimated.h"
#include "core/analysis/names/gpu_peaks.h"
#include "core/run/gpu_models.h"

namespace fusescope::analysis {

/// The constants of one kind of kernel.
struct Rates {
    double floorNs = 0; ///< Of a launch that has next to no work.
    /// The share of the data sheet's FLOPS that it reaches. Unless it multiplies matrices, the elements that
    /// a multiprocessor goes through in a cycle.
    double compute = 1;
    /// The share of the data sheet's bandwidth, or of PCIe's. For a collective, GB/s.
    double memory = 1;
    double tileEdge = 0; ///< The larger this is, the more slowly a small tile of a product is computed.
    double spread = 1;   ///< The range is from the estimate divided by this, to the estimate times this.
};

struct FittedRates {
    std::string_view gpu; ///< Empty for those that were fitted over several.
    KernelKind kind;
    Rates rates;
};

/// A GPU, with the rates that hold for it.
class GpuSpeed {
public:
    /// Without `fitted`, it has the product's own.
    explicit GpuSpeed(const run::GpuModel& gpu, std::span<const FittedRates> fitted = {});

    /// The two limits of a kernel's time, apart from its floor.
    struct Limits {
        double computingNs = 0;
        double movingNs = 0;
        double floorNs = 0;

        double ns() const;
    };
    /// Nothing for a dtype that the data sheet has no figure for.
    std::optional<Limits> limitsOf(const Demand& demand, const Rates& rates) const;
    const Rates& ratesOf(KernelKind kind) const { return rates_.at(static_cast<std::size_t>(kind)); }
    double pcieBytesPerNs() const;

    const run::GpuModel& model;
    const GpuPeaks& peaks;

private:
    double multiplyingNs(const Demand& demand, const Rates& rates, double operationsPerNs) const;

    std::array<Rates, kernelKindCount> rates_;
};

/// Null for a GPU that preview cannot stand for.
const run::GpuModel* modelOf(const run::Gpu& gpu);

} // namespace fusescope::analysis
