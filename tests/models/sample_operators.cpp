// Custom operators for the test models, as a user's own library would register them.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <csignal>

TORCH_LIBRARY(sample, library) {
    library.def("twice", [](const at::Tensor& x) { return x.mul(2); });
    library.def("crash", [](const at::Tensor& x) {
        std::raise(SIGSEGV);
        return x.clone();
    });
}
