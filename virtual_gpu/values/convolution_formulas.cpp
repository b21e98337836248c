// cuDNN's convolutions and spatial transformers, and CUDA's own depthwise convolutions.

#include "virtual_gpu/values/formulas.h"

#include <ATen/ATen.h>

namespace fusescope::virtual_gpu {
namespace {

at::Tensor convolve(const OpCall& op) {
    const at::Tensor input = op.tensor("self");
    const bool isTransposed = !op["output_padding"].isNone();
    return at::convolution(input, op.tensor("weight"), op.tensor("bias"), op.sizes("stride"),
                           op.sizes("padding"), op.sizes("dilation"), isTransposed,
                           isTransposed ? op.sizes("output_padding") : std::vector<std::int64_t>{0},
                           op["groups"].isNone() ? input.size(1) : op["groups"].toInt());
}

Tensors sampleGrid(const Tensors& in) {
    return {at::grid_sampler_2d(in[0], in[1], 0, 0, true)};
}

at::Tensor affineGrid(const OpCall& op, const at::Tensor& theta) {
    return at::affine_grid_generator(
        theta, {op["N"].toInt(), op["C"].toInt(), op["H"].toInt(), op["W"].toInt()}, true);
}

} // namespace

void addConvolutionFormulas(Formulas& formulas) {
    for (const char* name :
         {"cudnn_convolution", "cudnn_convolution_transpose", "_conv_depthwise2d", "conv_depthwise3d"})
        formulas[name] = [](const OpCall& op) -> Values { return {convolve(op)}; };
    formulas["cudnn_convolution_relu"] = [](const OpCall& op) -> Values { return {convolve(op).relu_()}; };
    formulas["cudnn_convolution_add_relu"] = [](const OpCall& op) -> Values {
        return {convolve(op).add_(op.tensor("z"), op["alpha"].isNone() ? 1 : op["alpha"].toScalar()).relu_()};
    };
    formulas["cudnn_grid_sampler"] = [](const OpCall& op) -> Values {
        return {sampleGrid({op.tensor("self"), op.tensor("grid")})[0]};
    };
    formulas["cudnn_grid_sampler_backward"] = [](const OpCall& op) -> Values {
        const Tensors gradients =
            gradientsOf(sampleGrid, {op.tensor("self"), op.tensor("grid")}, {op.tensor("grad_output")});
        return {gradients[0], gradients[1]};
    };
    formulas["cudnn_affine_grid_generator"] = [](const OpCall& op) -> Values {
        return {affineGrid(op, op.tensor("theta"))};
    };
    formulas["cudnn_affine_grid_generator_backward"] = [](const OpCall& op) -> Values {
        // The grid is linear in theta, so any theta gives its gradient.
        return {gradientsOf([&](const Tensors& in) { return Tensors{affineGrid(op, in[0])}; },
                            {at::zeros_like(op.outputs[0].toTensor())}, {op.tensor("grad")})[0]};
    };
}

} // namespace fusescope::virtual_gpu
