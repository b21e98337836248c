// Custom operators for the test models, as a user's own library would register them.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <csignal>

TORCH_LIBRARY(sample, library) {
    library.def("twice", [](const at::Tensor& x) { return x.mul(2); });
    // Its schema hides that it writes to its input, so the passes merge two calls of it.
    library.def("bump(Tensor x) -> Tensor", [](const at::Tensor& x) { return x.add_(1).clone(); });
    library.def("crash", [](const at::Tensor& x) {
        std::raise(SIGSEGV);
        return x.clone();
    });
}
