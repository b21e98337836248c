#include "core/optimizer/machine/peaks.h"

#include "core/optimizer/machine/gpu.h"
#include "core/profiler/clock.h"
#include "core/support/text.h"

#include <ATen/Context.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <algorithm>
#include <functional>
#include <string>

namespace fusescope::optimizer {
namespace {

constexpr double longEnoughSeconds = 0.003;

double bestSeconds(const Machine& machine, const std::function<void()>& work) {
    std::int64_t best = INT64_MAX;
    for (int tries = 0; tries < 4; ++tries) {
        synchronize(machine);
        const std::int64_t start = profiler::nowNs();
        work();
        synchronize(machine);
        best = std::min(best, profiler::nowNs() - start);
    }
    return static_cast<double>(best) * 1e-9;
}

/// Doubles the size until the work takes long enough, or the memory runs out. `attempt` gives an amount and
/// its seconds.
double rateAtLargest(std::int64_t size, std::int64_t largest,
                     const std::function<std::pair<double, double>(std::int64_t)>& attempt) {
    double rate = 0;
    for (double seconds = 0; seconds < longEnoughSeconds && size <= largest; size *= 2) {
        try {
            std::tie(rate, seconds) = attempt(size);
            rate /= seconds;
        } catch (const std::exception&) {
            break;
        }
    }
    return rate;
}

} // namespace

void measurePeaks(const Machine& machine, run::Run& run) {
    const bool isGpu = machine.device == run::Device::Cuda;
    const at::TensorOptions place(isGpu ? c10::Device(c10::kCUDA, machine.index) : c10::Device(c10::kCPU));
    run.trace.peaks.add({"memory", rateAtLargest(1 << 23, 1 << 28, [&](std::int64_t size) {
                             const at::Tensor from = at::ones({size}, place);
                             const at::Tensor to = at::empty_like(from);
                             return std::pair(2.0 * static_cast<double>(from.nbytes()),
                                              bestSeconds(machine, [&] { to.copy_(from); }));
                         })});
    for (const auto& [name, type] : {std::pair("f32", at::kFloat),
                                     {"tf32", at::kFloat},
                                     {"f16", at::kHalf},
                                     {"bf16", at::kBFloat16},
                                     {"f64", at::kDouble}}) {
        const std::string printed = concat(c10::toString(type), '(');
        const bool isTf32 = name[0] == 't';
        if (isTf32
                ? !isGpu
                : type != at::kFloat && std::ranges::none_of(run.program.types, [&](const std::string& each) {
                      return each.starts_with(printed);
                  }))
            continue;
        at::globalContext().setFloat32MatmulPrecision(isTf32 ? "high" : "highest");
        run.trace.peaks.add({name, rateAtLargest(128, 8192, [&, dtype = type](std::int64_t size) {
                                 const at::Tensor square = at::ones({size, size}, place.dtype(dtype));
                                 return std::pair(2.0 * static_cast<double>(size * size * size),
                                                  bestSeconds(machine, [&] { at::mm(square, square); }));
                             })});
    }
}

} // namespace fusescope::optimizer
