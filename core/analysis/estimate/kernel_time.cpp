// A kernel takes a floor, and then as long as the slower of its arithmetic and its memory traffic. Each of
// those is the data sheet's rate times a fitted share. A product is cut into tiles, which the multiprocessors
// compute in waves, so a last wave that is half empty costs a whole one. Any other kernel slows down once its
// grid has too few blocks to go round. bench/estimates/ fits the constants, and docs/estimates.md has the
// errors.

#include "core/analysis/estimate/kernel_time.h"

#include "core/analysis/estimate/fitted_rates.h"

#include <cmath>

namespace fusescope::analysis {
namespace {

/// How much wider a range gets for the rates of another GPU, and for those of another kind of kernel.
constexpr double otherGpuSpread = 1.15;
constexpr double otherKindSpread = 1.35;

/// What a kind falls back on where nothing was measured for it.
KernelKind nearestKind(KernelKind kind) {
    using enum KernelKind;
    switch (kind) {
    case DepthwiseConvolution:
        return FloatConvolution;
    case FloatConvolution:
        return FloatMatmul;
    case OtherAttention:
        return FlashAttention;
    case FlashAttention:
        return Attention;
    case Softmax:
    case BatchNorm:
    case Scan:
        return Norm;
    case Norm:
    case TritonReduction:
        return Reduction;
    case Pooling:
    case Reduction:
        return StridedElementwise;
    case PageableCopy:
        return PinnedCopy;
    default:
        return multiplies(kind) ? Matmul : Elementwise;
    }
}

/// The measured GPU that is most like it. Those without NVLink go by the L40S.
std::string_view nearestGpu(const run::GpuModel& gpu) {
    return gpu.name.starts_with("a100") || gpu.name == "v100" ? "a100-80gb"
           : gpu.capability < 90 || gpu.capability == 120     ? "l40s"
                                                              : gpu.name;
}

Rates ratesFor(const run::GpuModel& gpu, KernelKind kind, std::span<const FittedRates> fitted) {
    double spread = 1;
    for (std::size_t turn = 0; turn < kernelKindCount; ++turn) {
        for (const std::string_view name : {gpu.name, nearestGpu(gpu), std::string_view()}) {
            const auto found = std::ranges::find_if(
                fitted, [&](const FittedRates& row) { return row.gpu == name && row.kind == kind; });
            if (found == fitted.end())
                continue;
            const bool isOwn = gpu.name.starts_with("a100") || nearestGpu(gpu) == gpu.name;
            Rates rates = found->rates;
            rates.spread *= spread * (isOwn ? 1 : otherGpuSpread);
            return rates;
        }
        kind = nearestKind(kind);
        spread = otherKindSpread;
    }
    return {};
}

const GpuPeaks& peaksOfModel(const run::GpuModel& gpu) {
    return *peaksOf({.name = std::string(gpu.title), .memoryBytes = std::int64_t{gpu.memoryMebibytes} << 20});
}

} // namespace

GpuSpeed::GpuSpeed(const run::GpuModel& gpu, std::span<const FittedRates> fitted)
    : model(gpu), peaks(peaksOfModel(gpu)) {
    for (std::size_t kind = 0; kind < kernelKindCount; ++kind)
        rates_.at(kind) = ratesFor(gpu, static_cast<KernelKind>(kind), fitted.empty() ? fittedRates : fitted);
}

double GpuSpeed::Limits::ns() const {
    // The two overlap well, but not wholly: where they are equal, this is a fifth more than either.
    return floorNs + std::sqrt(std::hypot(computingNs * computingNs, movingNs * movingNs));
}

double GpuSpeed::pcieBytesPerNs() const {
    return model.capability < 80 ? 16 : model.capability < 90 ? 32 : 64;
}

double GpuSpeed::multiplyingNs(const Demand& demand, const Rates& rates, double operationsPerNs) const {
    const double cores = model.multiprocessors;
    const double atPeakNs = demand.operations * demand.padding / (operationsPerNs * rates.compute);
    if (demand.rows * demand.columns <= 0)
        return atPeakNs;
    const auto slowness = [&](double height, double width) {
        return 1 + rates.tileEdge * (1 / height + 1 / width);
    };
    const double elementNs = atPeakNs * cores / (demand.rows * demand.columns * demand.matrices);
    const auto [narrow, wide] = std::minmax(demand.rows, demand.columns);
    double bestNs = INFINITY;
    // The library picks its best tile, and may split the sum over several blocks to have enough of them.
    for (const auto& [height, width] :
         {std::pair(256.0, 128.0), {128, 128}, {128, 64}, {64, 64}, {64, 32}, {64, 16}})
        for (const double splits : {1, 4, 16}) {
            const double tiles = demand.matrices * std::ceil(wide / height) * std::ceil(narrow / width);
            const double tileNs =
                elementNs * height * width / splits * slowness(height, width) / slowness(256, 128);
            bestNs = std::min(bestNs,
                              std::ceil(tiles * splits / cores) * tileNs + (splits > 1 ? rates.floorNs : 0));
        }
    return bestNs;
}

std::optional<GpuSpeed::Limits> GpuSpeed::limitsOf(const Demand& demand, const Rates& rates) const {
    using enum KernelKind;
    if (demand.kind == Collective)
        return Limits{0, demand.bytes / rates.memory, rates.floorNs * std::sqrt(demand.hops)};
    if (demand.kind == PinnedCopy || demand.kind == PageableCopy)
        return Limits{0, demand.bytes / (pcieBytesPerNs() * rates.memory), rates.floorNs};
    if (multiplies(demand.kind)) {
        // FlashAttention 2 has none of the instructions that make later tensor cores faster than an H100's.
        constexpr double mostForFlash = 1e6;
        const double peak = peaks.operationsPerSecond(demand.dtype) / 1e9;
        const bool isCapped = demand.kind == FlashAttention || demand.kind == OtherAttention;
        if (peak == 0)
            return std::nullopt;
        return Limits{multiplyingNs(demand, rates, isCapped ? std::min(peak, mostForFlash) : peak),
                      demand.bytes / (peaks.gigabytesPerSecond * rates.memory), rates.floorNs};
    }
    constexpr double cachedBytesInCycle = 16;
    const double cyclesPerNs = model.multiprocessors * model.clockMegahertz / 1e3;
    const double fill = demand.blocks > 0 ? std::min(demand.blocks / model.multiprocessors, 1.0) : 1;
    // An op's input was most often made just before, and is still in the L2 cache if it fits.
    const bool isCached = demand.bytes < (std::int64_t{model.l2Mebibytes} << 20) / 2.0;
    const double bytesPerNs =
        std::max(peaks.gigabytesPerSecond, isCached ? cyclesPerNs * cachedBytesInCycle : 0);
    return Limits{demand.operations / (cyclesPerNs * rates.compute * fill),
                  demand.bytes / (bytesPerNs * rates.memory * std::min(2 * fill, 1.0)),
                  rates.floorNs * demand.launches};
}

const run::GpuModel* modelOf(const run::Gpu& gpu) {
    const GpuPeaks* peaks = peaksOf(gpu);
    const auto* found = std::ranges::find(run::gpuModels, peaks,
                                          [](const run::GpuModel& each) { return &peaksOfModel(each); });
    return found != run::gpuModels.end() ? found : nullptr;
}

} // namespace fusescope::analysis
