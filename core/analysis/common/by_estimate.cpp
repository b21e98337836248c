// What a preview finds from its estimate. Each needs the whole range to agree.

#include "core/analysis/common/rules.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {

void launchBoundByEstimate(const Evidence& evidence, Findings& findings) {
    constexpr std::int64_t leastLaunches = 100;
    const GpuEstimate* estimate = evidence.estimate;
    if (estimate == nullptr || estimate->hostCalls < leastLaunches ||
        estimate->hostFloorNs <= estimate->busy.highNs || estimate->count(GpuEstimate::Basis::Unjudged) > 0 ||
        std::ranges::count(findings, "dispatch-bound", &Finding::code) > 0)
        return;
    const double floorNs = estimate->hostFloorNs;
    const bool isCompiled = evidence.run.isCompiled() && evidence.run.setup.mode != "reduce-overhead";
    findings.push_back(
        {.code = "launch-bound",
         .title = "The GPU would wait for the host to launch its kernels",
         .message = concat(
             "The ", plural(estimate->hostCalls, "launch", "launches"), " of a ", evidence.steady.unit(),
             " take the host at least ", Estimated{floorNs}.brief().substr(1), ", and more with Python. An ",
             estimate->gpu.model.title, " would do their work in ", estimate->busy.inWords(), '.'),
         .advice =
             isCompiled
                 ? "Use larger batches, or replay the kernels as CUDA graphs with mode=\"reduce-overhead\"."
                 : "Make fewer launches for the same work: use larger batches, fuse with torch.compile, or "
                   "replay the kernels as a CUDA graph.",
         .saving = {floorNs - estimate->busy.ns, floorNs - estimate->busy.highNs,
                    floorNs - estimate->busy.lowNs}});
}

void float32ByEstimate(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.1;
    constexpr int firstWithTf32 = 80;
    const GpuEstimate* estimate = evidence.estimate;
    if (estimate == nullptr || estimate->gpu.model.capability < firstWithTf32)
        return;
    std::int64_t count = 0;
    Estimated spent;
    const GpuEstimate::Kernel* longest = nullptr;
    const Estimated saving = estimate->saving([&](const GpuEstimate::Kernel& kernel) {
        std::optional<Demand> demand = estimate->opOf(kernel).demand;
        if (!demand || demand->kind != KernelKind::FloatMatmul || demand->dtype != "f32")
            return kernel.time;
        ++count;
        spent += kernel.time;
        longest = longest == nullptr || kernel.time.ns > longest->time.ns ? &kernel : longest;
        demand->kind = KernelKind::Tf32Matmul;
        demand->dtype = "tf32";
        return estimate->timeOf(*demand);
    });
    if (longest == nullptr || saving.lowNs < leastShare * estimate->step().ns ||
        longest->bound != GpuEstimate::Bound::Arithmetic)
        return;
    const ir::NodeId node = longest->event.node;
    findings.push_back(
        {.code = "tensor-cores-unused",
         .title = concat(plural(count, "matmul"), " would run without tensor cores"),
         .message = concat("They are in float32, and TF32 is off. On an ", estimate->gpu.model.title,
                           " they would take ", spent.inWords(), " of each ", evidence.steady.unit(),
                           ". The longest is ", estimate->opOf(*longest).op, " of ",
                           estimate->opOf(*longest).inputs, node != 0 ? evidence.at(node) : "", '.'),
         .advice = "Call torch.set_float32_matmul_precision(\"high\"), which rounds their factors to 10 "
                   "bits, or use autocast.",
         .nodes = node != 0 ? std::vector{node} : std::vector<ir::NodeId>(),
         .event = longest->id,
         .setting = evidence.run.isCompiled() || evidence.run.origin == run::Origin::Record
                        ? run::Setting("--apply", "tf32")
                        : run::Setting(),
         .saving = saving});
}

} // namespace fusescope::analysis::rules
