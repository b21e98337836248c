// The baseline for capture: loads a model and calls it, with nothing watching.
//
//     plain_libtorch MODEL CALLS plain|checked SIZE...
//
// When checked, each result is also compared with that of the unoptimized graph, as capture does by default.

#include <ATen/ops/randn.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    std::vector<std::int64_t> shape;
    for (std::size_t index = 3; index < words.size(); ++index)
        shape.push_back(std::stoll(words[index]));
    const c10::NoGradGuard noGrad;
    torch::jit::Module model = torch::jit::load(words.at(0));
    std::optional<torch::jit::Module> unoptimized;
    if (words.at(2) == "checked")
        unoptimized = torch::jit::load(words.at(0));
    bool agrees = true;
    for (int call = 0; call < std::stoi(words.at(1)); ++call) {
        const at::Tensor input = at::randn(shape);
        const at::Tensor result = model.forward({input}).toTensor();
        const torch::jit::GraphOptimizerEnabledGuard off(false);
        agrees =
            agrees && (!unoptimized || result.allclose(unoptimized->forward({input}).toTensor(), 1e-3, 1e-3));
    }
    std::_Exit(agrees ? 0 : 1); // As the worker does.
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
