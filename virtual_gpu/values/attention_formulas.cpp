// FlashAttention, memory-efficient attention and cuDNN's attention all compute the same thing.

#include "virtual_gpu/values/formulas.h"

#include <ATen/ATen.h>

namespace fusescope::virtual_gpu {
namespace {

struct Attention {
    Attention(const OpCall& op, const at::Tensor& seedKeeper, bool isForward)
        : dropout(op["dropout_p"].toDouble()), scale(op["scale"].toOptional<double>()),
          isCausal(op.isSet("is_causal")),
          alignsLastRows(op.schema.name().find("flash") != std::string::npos),
          seed(dropout == 0 ? 0
               : isForward  ? keepNewSeed(seedKeeper)
                            : keptSeed(seedKeeper)) {}

    /// From the query, key, value and bias, the output and each row's log-sum-exp.
    Tensors operator()(const Tensors& inputs) const {
        const at::Tensor& query = inputs[0];
        const at::Tensor& bias = inputs[3];
        const std::int64_t sharing = query.size(1) / inputs[1].size(1);
        const at::Tensor key = sharing > 1 ? inputs[1].repeat_interleave(sharing, 1) : inputs[1];
        const at::Tensor value = sharing > 1 ? inputs[2].repeat_interleave(sharing, 1) : inputs[2];
        const std::int64_t diagonal = isCausal && alignsLastRows ? key.size(2) - query.size(2) : 0;
        if (dropout == 0 && diagonal == 0 && value.size(3) == query.size(3) &&
            !(bias.defined() && bias.requires_grad())) {
            const auto [output, sums] = at::_scaled_dot_product_flash_attention_for_cpu(
                query, key, value, 0, isCausal, bias.defined() ? std::optional(bias) : std::nullopt, scale);
            return {output, sums};
        }
        at::Tensor scores = query.to(at::kFloat).matmul(key.to(at::kFloat).mT()) *
                            scale.value_or(1 / std::sqrt(static_cast<double>(query.size(3))));
        if (bias.defined())
            scores = scores + bias;
        if (isCausal)
            scores = scores.masked_fill(at::ones({query.size(2), key.size(2)}, at::kBool).triu(diagonal + 1),
                                        -INFINITY);
        const SeededRandom random(seed);
        return {at::dropout(at::_safe_softmax(scores, -1), dropout, true).matmul(value.to(at::kFloat)),
                scores.logsumexp(-1)};
    }

    double dropout;
    std::optional<double> scale;
    bool isCausal;
    bool alignsLastRows; ///< Where there are more keys than queries, the other two align the first rows.
    std::uint64_t seed;
};

Tensors operandsOf(const OpCall& op) {
    return {op.tensor("query"), op.tensor("key"), op.tensor("value"), op.tensor("attn_bias")};
}

Formula attentionForward(std::size_t seedOutput) {
    return [=](const OpCall& op) -> Values {
        const Tensors results = Attention(op, op.outputs[seedOutput].toTensor(), true)(operandsOf(op));
        // The memory-efficient kernel pads its rows.
        if (const at::Tensor& sums = op.outputs[1].toTensor(); sums.defined() && sums.numel() > 0)
            store(results[1], sums.narrow(2, 0, results[1].size(2)));
        return {results[0]};
    };
}

Values attentionBackward(const OpCall& op) {
    const Attention attention(op, op.tensor("philox_seed"), false);
    Tensors operands = operandsOf(op);
    const bool needsBiasGradient = op.outputs.size() > 3 && op.outputs[3].toTensor().defined();
    const at::Tensor fixedBias = needsBiasGradient ? at::Tensor() : std::exchange(operands[3], at::Tensor());
    const Tensors gradients = gradientsOf(
        [&](const Tensors& in) {
            return attention({in[0], in[1], in[2], needsBiasGradient ? in[3] : fixedBias});
        },
        operands, {op.arguments[0].toTensor()});
    return {gradients.begin(), gradients.end()};
}

} // namespace

void addAttentionFormulas(Formulas& formulas) {
    for (const auto& [kernel, seedOutput] : {std::pair("flash", 6), {"efficient", 2}, {"cudnn", 6}}) {
        const std::string name = std::string("_scaled_dot_product_") + kernel + "_attention";
        formulas[name] = attentionForward(seedOutput);
        formulas[name + "_backward"] = attentionBackward;
    }
}

} // namespace fusescope::virtual_gpu
