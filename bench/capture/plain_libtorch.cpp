// The baseline for capture: loads a model and calls it, with nothing watching.
//
//     plain_libtorch MODEL CALLS plain|checked cpu|cuda SIZE...
//
// When checked, each optimized call's result is also compared with that of the unoptimized graph, as capture
// does by default.

#include <ATen/ops/randn.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    std::vector<std::int64_t> shape;
    for (std::size_t index = 4; index < words.size(); ++index)
        shape.push_back(std::stoll(words[index]));
    const c10::NoGradGuard noGrad;
    const c10::Device device(words.at(3));
    torch::jit::Module model = torch::jit::load(words.at(0), device);
    std::optional<torch::jit::Module> unoptimized;
    if (words.at(2) == "checked")
        unoptimized = torch::jit::load(words.at(0), device);
    bool agrees = true;
    for (int call = 0; call < std::stoi(words.at(1)); ++call) {
        const at::Tensor input = at::randn(shape).to(device);
        const at::Tensor result = model.forward({input}).toTensor().cpu();
        const torch::jit::GraphOptimizerEnabledGuard off(false);
        agrees = agrees && (!unoptimized || call == 0 ||
                            result.allclose(unoptimized->forward({input}).toTensor().cpu(), 1e-3, 1e-3));
    }
    std::_Exit(agrees ? 0 : 1); // As the worker does.
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
