/// An inference server in small: two threads for each model, whose batch grows half-way.

#include <ATen/ops/ones.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>
#include <thread>

extern "C" int serve(int count, char** words) {
    const int calls = std::stoi(words[0]);
    std::vector<torch::jit::Module> models;
    for (int at = 1; at < count; ++at)
        models.push_back(torch::jit::load(words[at]));
    std::vector<double> sums(2 * models.size());
    {
        std::vector<std::jthread> threads;
        threads.reserve(sums.size());
        for (std::size_t number = 0; number < sums.size(); ++number)
            threads.emplace_back([&, number] {
                const c10::InferenceMode inference;
                for (int call = 0; call < calls; ++call)
                    sums[number] += models[number / 2]
                                        .forward({at::ones({call < calls / 2 ? 2 : 3, 4})})
                                        .toTensor()
                                        .sum()
                                        .item<double>();
            });
    }
    for (const double sum : sums)
        std::cout << sum << '\n';
    try {
        models.front().forward({at::ones({5})});
    } catch (const std::exception& error) {
        std::cout << error.what() << '\n';
    }
    return 3;
}
