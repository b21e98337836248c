// cuDNN's batch norm, the steps of SyncBatchNorm, and the fused RMSNorm.

#include "virtual_gpu/values/formulas.h"

#include <ATen/ATen.h>

#include <numeric>

namespace fusescope::virtual_gpu {
namespace {

/// All but the channels'.
std::vector<std::int64_t> batchAxes(const at::Tensor& input) {
    std::vector<std::int64_t> axes(input.dim() - 1);
    std::iota(axes.begin() + 1, axes.end(), 2);
    return axes;
}

/// Shaped to broadcast over the input. `otherwise` stands for one that is None.
at::Tensor byChannel(const OpCall& op, const char* name, double otherwise = 0) {
    std::vector<std::int64_t> shape(op.tensor("input").dim() - 1, 1);
    shape[0] = -1;
    return op.tensor(name).defined() ? op.tensor(name).reshape(shape) : at::scalar_tensor(otherwise);
}

at::Tensor centred(const OpCall& op) {
    return op.tensor("input") - byChannel(op, "mean");
}

Values gatherStatistics(const OpCall& op) {
    const at::Tensor counts = op.tensor("counts").to(at::kDouble).unsqueeze(1);
    const at::Tensor total = counts.sum();
    const double epsilon = op["eps"].toDouble();
    const at::Tensor mean = (op.tensor("mean") * counts).sum(0) / total;
    const at::Tensor spreads = op.tensor("invstd").pow(-2) - epsilon + (op.tensor("mean") - mean).square();
    const at::Tensor variance = (spreads * counts).sum(0) / total;
    for (const auto& [name, value] :
         {std::pair("running_mean", mean), {"running_var", variance * total / (total - 1)}})
        if (const at::Tensor running = op.tensor(name); running.defined())
            running.lerp_(value.to(running.scalar_type()), op["momentum"].toDouble());
    return {mean, (variance + epsilon).rsqrt()};
}

void addSyncBatchNormFormulas(Formulas& formulas) {
    formulas["batch_norm_stats"] = [](const OpCall& op) -> Values {
        const at::Tensor input = op.tensor("input").to(op.outputs[0].toTensor().scalar_type());
        const auto [variance, mean] = at::var_mean(input, batchAxes(input), false);
        return {mean, (variance + op["eps"].toDouble()).rsqrt()};
    };
    formulas["batch_norm_gather_stats_with_counts"] = gatherStatistics;
    formulas["batch_norm_elemt"] = [](const OpCall& op) -> Values {
        return {centred(op) * byChannel(op, "invstd") * byChannel(op, "weight", 1) + byChannel(op, "bias")};
    };
    formulas["batch_norm_backward_reduce"] = [](const OpCall& op) -> Values {
        const at::Tensor gradient = op.tensor("grad_out").to(op.tensor("mean").scalar_type());
        const at::Tensor sum = gradient.sum(batchAxes(gradient));
        const at::Tensor weighted = (gradient * centred(op)).sum(batchAxes(gradient));
        return {sum, weighted, weighted * op.tensor("invstd"), sum};
    };
    formulas["batch_norm_backward_elemt"] = [](const OpCall& op) -> Values {
        const at::Tensor scale = byChannel(op, "invstd");
        const at::Tensor shared =
            byChannel(op, "sum_dy") + centred(op) * scale.square() * byChannel(op, "sum_dy_xmu");
        return {(op.tensor("grad_out") - shared / op.tensor("count").sum()) * scale *
                byChannel(op, "weight", 1)};
    };
}

Values rmsNormBackward(const OpCall& op) {
    const std::vector<std::int64_t> shape = op.sizes("normalized_shape");
    const auto rows = [&](const char* name) {
        return op.tensor(name)
            .to(op.tensor("rstd").scalar_type())
            .reshape({-1, c10::multiply_integers(shape)});
    };
    const at::Tensor scale = op.tensor("rstd").reshape({-1, 1});
    const at::Tensor normalized = rows("input") * scale;
    const at::Tensor gradient = rows("grad_out");
    const at::Tensor inner = op.tensor("weight").defined() ? gradient * rows("weight") : gradient;
    return {(inner - normalized * (inner * normalized).mean(1, true)) * scale,
            (gradient * normalized).sum(0)};
}

} // namespace

void addNormFormulas(Formulas& formulas) {
    formulas["cudnn_batch_norm"] = [](const OpCall& op) -> Values {
        const auto [output, mean, scale] =
            at::native_batch_norm(op.tensor("input"), op.tensor("weight"), op.tensor("bias"),
                                  op.tensor("running_mean"), op.tensor("running_var"), op.isSet("training"),
                                  op["exponential_average_factor"].toDouble(), op["epsilon"].toDouble());
        return {output, mean, scale};
    };
    formulas["cudnn_batch_norm_backward"] = [](const OpCall& op) -> Values {
        const auto [input, weight, bias] = at::native_batch_norm_backward(
            op.tensor("grad_output"), op.tensor("input"), op.tensor("weight"), {}, {}, op.tensor("save_mean"),
            op.tensor("save_var"), true, op["epsilon"].toDouble(), {true, true, true});
        return {input, weight, bias};
    };
    formulas["_fused_rms_norm_backward"] = rmsNormBackward;
    addSyncBatchNormFormulas(formulas);
}

} // namespace fusescope::virtual_gpu
