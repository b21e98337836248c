// The least that recording ops can cost: what LibTorch adds to a call for callbacks that only read the clock.
//
//     empty_callbacks MODEL SIZE...      prints microseconds: without them, then with them

#include "core/profiler/host/ticks.h"

#include <ATen/ops/randn.h>
#include <ATen/record_function.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

namespace {

using fusescope::profiler::nowNs;
using fusescope::profiler::nowTicks;

volatile std::int64_t lastReading = 0;

std::unique_ptr<at::ObserverContext> onStart(const at::RecordFunction& /*function*/) {
    lastReading = nowTicks();
    return nullptr;
}

void onEnd(const at::RecordFunction& /*function*/, at::ObserverContext* /*context*/) {
    lastReading = nowTicks();
}

double medianCall(torch::jit::Module& model, const at::Tensor& input) {
    std::vector<std::int64_t> times(20);
    for (std::int64_t& time : times) {
        const std::int64_t start = nowNs();
        model.forward({input});
        time = nowNs() - start;
    }
    std::sort(times.begin(), times.end());
    return static_cast<double>(times[times.size() / 2]) / 1e3;
}

} // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    std::vector<std::int64_t> shape;
    for (std::size_t index = 1; index < words.size(); ++index)
        shape.push_back(std::stoll(words[index]));
    const c10::NoGradGuard noGrad;
    torch::jit::Module model = torch::jit::load(words.at(0));
    const at::Tensor input = at::randn(shape);
    double without = std::numeric_limits<double>::infinity();
    double with = without;
    for (int round = 0; round < 100; ++round) {
        without = std::min(without, medianCall(model, input));
        const auto handle = at::addGlobalCallback(at::RecordFunctionCallback(onStart, onEnd));
        with = std::min(with, medianCall(model, input));
        at::removeCallback(handle);
    }
    std::cout << without << ' ' << with << '\n';
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
