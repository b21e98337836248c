// The baseline for capture: loads a model and calls it, with nothing watching.
//
//     plain_libtorch MODEL CALLS SIZE...

#include <ATen/ops/randn.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    std::vector<std::int64_t> shape;
    for (std::size_t index = 2; index < words.size(); ++index)
        shape.push_back(std::stoll(words[index]));
    const c10::NoGradGuard noGrad;
    torch::jit::Module model = torch::jit::load(words.at(0));
    for (int call = 0; call < std::stoi(words.at(1)); ++call)
        model.forward({at::randn(shape)});
    std::_Exit(0); // As the worker does.
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
