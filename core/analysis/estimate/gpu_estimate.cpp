// Estimates a step kernel by kernel. An op with known shapes is timed from its FLOPs and memory traffic, and
// one without has its measured time scaled to the other GPU. The kernels are then laid end to end, no sooner
// than the host could launch them.

#include "core/analysis/estimate/gpu_estimate.h"

#include "core/analysis/estimate/fitted_rates.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/kinds.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <cmath>
#include <set>

namespace fusescope::analysis {
namespace {

using Bound = GpuEstimate::Bound;
using Kernel = GpuEstimate::Kernel;

Estimated within(double ns, double spread) {
    return {ns, ns / spread, ns * spread};
}

Bound boundOf(const Demand& demand, const GpuSpeed::Limits& limits, const GpuPeaks& peaks) {
    // The rates that were fitted to a kind can put the turn beyond that of the GPU's own peaks.
    const bool isDense = demand.operations * peaks.gigabytesPerSecond > demand.bytes * peaks.half * 1000;
    if (limits.floorNs > std::max(limits.computingNs, limits.movingNs))
        return Bound::Launching;
    if (demand.kind >= KernelKind::Collective)
        return Bound::Link;
    return multiplies(demand.kind) && (isDense || limits.computingNs > limits.movingNs) ? Bound::Arithmetic
                                                                                        : Bound::Memory;
}

/// What a kernel took beyond a launch's floor goes with the GPUs' bandwidths. A product's may go with their
/// FLOPS instead, so its range spans both.
std::optional<Estimated> scaledTime(const run::Trace& trace, const GpuWork& work, const GpuSpeed& to) {
    constexpr double spread = 1.2;
    const run::Gpu* source = gpuOf(trace, work.event);
    const GpuPeaks* from = source != nullptr ? peaksOf(*source) : nullptr;
    if (from == nullptr)
        return std::nullopt;
    const auto ns = static_cast<double>(work.event.durationNs());
    // Much of a collective's time is the wait for other ranks, which may be anything on another machine.
    if (work.part == Part::Communication)
        return within(ns, 2);
    const double floorNs = std::min(ns, to.ratesOf(KernelKind::Elementwise).floorNs);
    const double byMemory = from->gigabytesPerSecond / to.peaks.gigabytesPerSecond;
    const double byArithmetic = work.part != Part::Matrix ? byMemory
                                : tensorCoreUse(trace.names[work.event.name]).used == TensorCores::No
                                    ? from->float32 / to.peaks.float32
                                    : from->half / to.peaks.half;
    const auto [least, most] = std::minmax(byMemory, byArithmetic);
    const auto at = [&](double ratio) { return floorNs + (ns - floorNs) * ratio; };
    return Estimated{at(std::sqrt(least * most)), at(least) / spread, at(most) * spread};
}

/// The GPU is busy for at least the longer of computing and the collectives beside it, and at most for both.
template <class TimeOf>
Estimated busyTime(const std::vector<Kernel>& kernels, TimeOf timeOf) {
    Estimated computing;
    Estimated beside;
    for (const Kernel& kernel : kernels)
        (kernel.overlaps ? beside : computing) += timeOf(kernel);
    return {std::max(computing.ns, beside.ns), std::max(computing.lowNs, beside.lowNs),
            computing.highNs + beside.highNs};
}

/// Python and the dispatcher come on top of the host's floor, so the range of a step that is bound by it
/// opens upwards.
Estimated atLeast(const Estimated& time, double floorNs) {
    constexpr double withPython = 3;
    return {std::max(time.ns, floorNs), std::max(time.lowNs, floorNs),
            std::max(time.highNs, withPython * floorNs)};
}

void timeOp(const OpRun& op, GpuEstimate& estimate) {
    const run::Trace& trace = estimate.run.trace;
    const Rates& rates = estimate.gpu.ratesOf(op.demand ? op.demand->kind : KernelKind::Elementwise);
    const auto limits = op.demand ? estimate.gpu.limitsOf(*op.demand, rates) : std::nullopt;
    const auto weightOf = [&](std::size_t at) {
        constexpr double helpersWeight = 0.05;
        return isHelperKernel(trace.names[estimate.kernels[at].event.name]) ? helpersWeight : 1;
    };
    double weights = 0;
    for (const std::size_t at : op.work)
        weights += weightOf(at);
    for (const std::size_t at : op.work) {
        Kernel& kernel = estimate.kernels[at];
        if (limits && op.demand) {
            kernel.time = within(limits->ns() * weightOf(at) / weights, rates.spread);
            kernel.basis = GpuEstimate::Basis::Shapes;
            kernel.bound = boundOf(*op.demand, *limits, estimate.gpu.peaks);
        } else if (const auto scaled =
                       estimate.run.gpuMeasured ? scaledTime(trace, kernel, estimate.gpu) : std::nullopt) {
            kernel.time = *scaled;
            kernel.basis = GpuEstimate::Basis::Scaled;
        } else {
            kernel.time = within(estimate.gpu.ratesOf(KernelKind::Elementwise).floorNs, 1);
        }
    }
}

/// One after another, each no sooner than the host could have launched it.
void layOut(GpuEstimate& estimate) {
    std::map<run::TrackId, int> streams;
    for (const Kernel& kernel : estimate.kernels)
        streams[kernel.event.track] += isComputing(kernel.part) ? 1 : 0;
    std::array<double, 2> freeAt{};
    for (Kernel& kernel : estimate.kernels) {
        kernel.overlaps =
            kernel.part == Part::Communication &&
            (kernel.inBackward || 2 * streams[kernel.event.track] < std::ssize(estimate.kernels));
        kernel.startNs =
            std::max({freeAt[0], freeAt.at(kernel.overlaps ? 1 : 0), (kernel.hostCall - 1) * fittedLaunchNs});
        freeAt.at(kernel.overlaps ? 1 : 0) = kernel.startNs + kernel.time.ns;
    }
}

std::string aboutHost(const GpuEstimate& estimate) {
    const std::string floor = Estimated{estimate.hostFloorNs}.brief().substr(1);
    if (estimate.hostFloorNs < estimate.busy.lowNs / 2)
        return {};
    return concat(" The host needs at least ", floor, " to launch that work",
                  estimate.hostFloorNs > estimate.busy.ns ? ", so launching would be the limit."
                                                          : ", and more for Python, so it may be the limit.");
}

/// An estimate beside a measured time would pass the model's error off as a difference between the GPUs.
std::string aboutOwnGpu(const GpuEstimate& estimate) {
    const run::Run& run = estimate.run;
    if (run.isVirtual())
        return run.setup.virtualGpu == estimate.gpu.model.name
                   ? ""
                   : " These are the kernels that PyTorch chose for another GPU.";
    const run::Gpu* own =
        estimate.kernels.empty() ? nullptr : gpuOf(run.trace, estimate.kernels.front().event);
    const run::GpuModel* model = own != nullptr ? modelOf(*own) : nullptr;
    if (model == nullptr)
        return {};
    const std::string measured =
        formatDuration(sumsOver(run, estimate.scope).gpu.devices.at(own->index).busyNs);
    return model == &estimate.gpu.model
               ? concat(" It was measured at ", measured, '.')
               : concat(" For the ", model->title, " that it ran on, the same estimate is ",
                        GpuEstimate(run, estimate.scope, GpuSpeed(*model)).busy.brief(), ", where ", measured,
                        " was measured.");
}

} // namespace

GpuEstimate::GpuEstimate(const run::Run& whole, Scope of, const GpuSpeed& speed)
    : run(whole), scope(std::move(of)), gpu(speed) {
    OpRuns found(run, scope);
    if (found.isTooLong)
        throw UserError(concat("An estimate is of one step of at most ", formatCount(OpRuns::mostWork),
                               " launches. Mark the steps with the profiler's step()."));
    ops = std::move(found.runs);
    for (const GpuWork& work : found.work)
        kernels.push_back({work});
    for (const OpRun& op : ops)
        timeOp(op, *this);
    layOut(*this);
    busy = busyTime(kernels, [](const Kernel& kernel) { return kernel.time; });
    hostCalls = std::ssize(found.hostCallsNs);
    hostFloorNs = static_cast<double>(hostCalls) * fittedLaunchNs;
}

std::string GpuEstimate::labelOf(const Kernel& kernel) const {
    const OpRun& op = opOf(kernel);
    return op.inputs.empty() ? shortKernelName(run.trace.names[kernel.event.name])
                             : concat(ir::unqualified(op.op), '(', op.inputs, ')');
}

std::string GpuEstimate::inWords(const Kernel& kernel) {
    return kernel.basis == GpuEstimate::Basis::Unjudged
               ? "Its time cannot be estimated"
               : concat("Estimated at ", kernel.time.inWords(),
                        kernel.bound == Bound::Unknown ? "" : ", bound by ", nameOf(kernel.bound));
}

Estimated GpuEstimate::step() const {
    return atLeast(busy, hostFloorNs);
}

Estimated GpuEstimate::timeOf(const Demand& demand) const {
    const Rates& rates = gpu.ratesOf(demand.kind);
    return within(gpu.limitsOf(demand, rates).value_or(GpuSpeed::Limits()).ns(), rates.spread);
}

Estimated GpuEstimate::saving(const std::function<std::optional<Estimated>(const Kernel&)>& timeOf) const {
    std::set<int> callsLeft;
    const Estimated busyAfter = busyTime(kernels, [&](const Kernel& kernel) {
        const std::optional<Estimated> time = timeOf(kernel);
        if (time && kernel.hostCall != 0)
            callsLeft.insert(kernel.hostCall);
        return time.value_or(Estimated());
    });
    const Estimated before = step();
    const Estimated after = atLeast(busyAfter, static_cast<double>(callsLeft.size()) * fittedLaunchNs);
    const auto [least, most] =
        std::minmax({before.ns - after.ns, before.lowNs - after.lowNs, before.highNs - after.highNs});
    return {std::max(before.ns - after.ns, 0.0), std::max(least, 0.0), std::max(most, 0.0)};
}

std::vector<GpuEstimate::Row> GpuEstimate::rows() const {
    std::vector<Row> all;
    std::map<std::tuple<run::NameId, std::string_view, std::string_view, double>, std::size_t> positions;
    for (std::size_t at = 0; at < kernels.size(); ++at) {
        const OpRun& op = opOf(kernels[at]);
        const auto [position, isNew] = positions.try_emplace(
            {kernels[at].event.name, op.op, op.inputs, op.demand ? op.demand->bytes : 0}, all.size());
        Row& row = isNew ? all.emplace_back(Row{at}) : all[position->second];
        ++row.count;
        row.runs += op.work.front() == at ? 1 : 0;
        row.time += kernels[at].time;
    }
    std::ranges::stable_sort(all, std::greater(), [](const Row& row) { return row.time.ns; });
    return all;
}

std::array<Estimated, partCount> GpuEstimate::parts() const {
    std::array<Estimated, partCount> times{};
    for (const Kernel& kernel : kernels)
        times.at(static_cast<std::size_t>(kernel.part)) += kernel.time;
    return times;
}

std::string GpuEstimate::headline() const {
    const char* unit = scope.isOfWholeTrace()                                    ? "the trace"
                       : scope.steps.empty() && run.origin != run::Origin::Trace ? "a call"
                                                                                 : "a step";
    std::string text = concat("Estimate: ", unit, " would keep an ", gpu.model.title, " busy for ",
                              busy.inWords(), '.', aboutHost(*this));
    if (const std::int64_t unjudged = count(GpuEstimate::Basis::Unjudged))
        text +=
            concat(" That leaves out the work of ", plural(unjudged, "kernel"), " that cannot be judged.");
    if (const std::int64_t scaled = count(GpuEstimate::Basis::Scaled))
        text +=
            concat(" For ", plural(scaled, "kernel"), " without known shapes, it scales the measured time.");
    return text + aboutOwnGpu(*this);
}

std::shared_ptr<const GpuEstimate> estimateOfPreview(const run::Run& run, const Scope& scope) {
    const run::GpuModel* gpu = run::findGpuModel(run.setup.virtualGpu);
    if (!run.isVirtual() || gpu == nullptr || scope.isOfWholeTrace())
        return nullptr;
    auto estimate = std::make_shared<const GpuEstimate>(run, scope, GpuSpeed(*gpu));
    return 2 * estimate->count(GpuEstimate::Basis::Unjudged) < std::ssize(estimate->kernels) ? estimate
                                                                                             : nullptr;
}

std::shared_ptr<const GpuEstimate> estimateOfPreview(const run::Run& run) {
    return run.isVirtual() ? estimateOfPreview(run, settledScope(run)) : nullptr;
}

std::shared_ptr<const GpuEstimate> estimateOn(const run::Run& run, const run::GpuModel& gpu) {
    if (!run.hasLaunches())
        throw UserError(concat("--gpu needs a GPU's kernels, and ", run.name,
                               " has none. Record the program with --gpu ", gpu.name,
                               ", or profile it on a GPU."));
    auto estimate = std::make_shared<const GpuEstimate>(run, settledScope(run), GpuSpeed(gpu));
    if (2 * estimate->count(GpuEstimate::Basis::Unjudged) >= std::ssize(estimate->kernels))
        throw UserError(concat("--gpu cannot judge most of the kernels of ", run.name, ". ",
                               run.isVirtual()
                                   ? "Its session does not say what they work on, so record it again."
                                   : "It has neither their shapes nor a GPU whose speed is known. A trace "
                                     "from torch.profiler with record_shapes=True has the shapes."));
    return estimate;
}

std::string_view nameOf(GpuEstimate::Basis basis) {
    return std::array{"shapes", "scaled", "unjudged"}.at(static_cast<std::size_t>(basis));
}

std::string_view nameOf(Bound bound) {
    return std::array{"", "launching", "memory", "arithmetic", "link"}.at(static_cast<std::size_t>(bound));
}

} // namespace fusescope::analysis
