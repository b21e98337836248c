// cuDNN's recurrent layers, and the fused cells of LSTMCell and GRUCell.

#include "virtual_gpu/values/formulas.h"

#include <ATen/ATen.h>

namespace fusescope::virtual_gpu {
namespace {

enum Cell { Relu, Tanh, Lstm, Gru }; // As cuDNN numbers them.

/// The input, the two states, and then the weights.
Tensors layerInputsOf(const OpCall& op) {
    Tensors inputs{op.tensor("input"), op.tensor("hx"), op.tensor("cx")};
    std::ranges::copy(op["weight"].toTensorVector(), std::back_inserter(inputs));
    return inputs;
}

Tensors runLayers(const OpCall& op, const Tensors& in, std::uint64_t seed) {
    const Tensors weights(in.begin() + 3, in.end());
    const auto run = [&](const auto& layers, const auto& state) {
        const bool hasBiases = op["weight_stride0"].toInt() >= 4;
        const std::int64_t depth = op["num_layers"].toInt();
        const double dropout = op["dropout"].toDouble();
        const bool isBidirectional = op.isSet("bidirectional");
        const std::vector<std::int64_t> packing = op.sizes("batch_sizes");
        const SeededRandom random(seed);
        return std::apply([](const auto&... results) { return Tensors{results...}; },
                          packing.empty()
                              ? layers(in[0], state, weights, hasBiases, depth, dropout, op.isSet("train"),
                                       isBidirectional, op.isSet("batch_first"))
                              : layers(in[0], at::tensor(packing), state, weights, hasBiases, depth, dropout,
                                       op.isSet("train"), isBidirectional));
    };
    switch (op["mode"].toInt()) {
    case Lstm:
        return run([](const auto&... all) { return at::lstm(all...); }, Tensors{in[1], in[2]});
    case Gru:
        return run([](const auto&... all) { return at::gru(all...); }, in[1]);
    case Tanh:
        return run([](const auto&... all) { return at::rnn_tanh(all...); }, in[1]);
    default:
        return run([](const auto&... all) { return at::rnn_relu(all...); }, in[1]);
    }
}

at::Tensor gatesOf(const OpCall& op, const std::string& side) {
    const at::Tensor bias = op.tensor(side + "_bias");
    return bias.defined() ? op.tensor(side + "_gates") + bias : op.tensor(side + "_gates");
}

Values lstmCell(const OpCall& op) {
    const Tensors sums = (gatesOf(op, "input") + gatesOf(op, "hidden")).chunk(4, 1);
    const Tensors gates{sums[0].sigmoid(), sums[1].sigmoid(), sums[2].tanh(), sums[3].sigmoid()};
    const at::Tensor cell = gates[1] * op.tensor("cx") + gates[0] * gates[2];
    return {gates[3] * cell.tanh(), cell, at::cat(gates, 1)};
}

Values lstmCellBackward(const OpCall& op) {
    const auto gradientOf = [&](const char* name) {
        return op.tensor(name).defined() ? op.tensor(name) : at::zeros_like(op.tensor("cy"));
    };
    const Tensors gates = op.tensor("workspace").chunk(4, 1);
    const at::Tensor squashed = op.tensor("cy").tanh();
    const at::Tensor cell =
        at::tanh_backward(gradientOf("grad_hy") * gates[3], squashed) + gradientOf("grad_cy");
    const at::Tensor sums = at::cat({at::sigmoid_backward(cell * gates[2], gates[0]),
                                     at::sigmoid_backward(cell * op.tensor("cx"), gates[1]),
                                     at::tanh_backward(cell * gates[0], gates[2]),
                                     at::sigmoid_backward(gradientOf("grad_hy") * squashed, gates[3])},
                                    1);
    return {sums, cell * gates[1], sums.sum(0)};
}

Values gruCell(const OpCall& op) {
    const Tensors input = gatesOf(op, "input").chunk(3, 1);
    const Tensors hidden = gatesOf(op, "hidden").chunk(3, 1);
    const at::Tensor reset = (input[0] + hidden[0]).sigmoid();
    const at::Tensor update = (input[1] + hidden[1]).sigmoid();
    const at::Tensor fresh = (input[2] + reset * hidden[2]).tanh();
    return {fresh + update * (op.tensor("hx") - fresh),
            at::cat({reset, update, fresh, op.tensor("hx"), hidden[2]}, 1)};
}

Values gruCellBackward(const OpCall& op) {
    const Tensors kept = op.tensor("workspace").chunk(5, 1); // In the order that gruCell gave them.
    const at::Tensor gradient = op.tensor("grad_hy");
    const at::Tensor update = at::sigmoid_backward(gradient * (kept[3] - kept[2]), kept[1]);
    const at::Tensor fresh = at::tanh_backward(gradient * (1 - kept[1]), kept[2]);
    const at::Tensor reset = at::sigmoid_backward(fresh * kept[4], kept[0]);
    const at::Tensor input = at::cat({reset, update, fresh}, 1);
    const at::Tensor hidden = at::cat({reset, update, fresh * kept[0]}, 1);
    return {input, hidden, gradient * kept[1], input.sum(0), hidden.sum(0)};
}

} // namespace

void addRecurrentFormulas(Formulas& formulas) {
    // cuDNN gives the gradient with the loss.
    formulas["_cudnn_ctc_loss"] = [](const OpCall& op) -> Values {
        const auto lengths = [&](std::string_view name) {
            return op[name].isTensor() ? op.tensor(name).to(at::kLong) : at::tensor(op.sizes(name));
        };
        const at::Tensor scores = op.tensor("log_probs");
        const at::Tensor targets = op.tensor("targets");
        const at::Tensor steps = lengths("input_lengths");
        const at::Tensor labels = lengths("target_lengths");
        const std::int64_t blank = op["blank"].toInt();
        const auto [loss, paths] = at::_ctc_loss(scores, targets, steps, labels, blank);
        return {loss, at::_ctc_loss_backward(at::ones_like(loss), scores, targets, steps, labels, loss, paths,
                                             blank)};
    };
    formulas["_cudnn_rnn"] = [](const OpCall& op) -> Values {
        const Tensors results = runLayers(op, layerInputsOf(op), keepNewSeed(op.outputs[3].toTensor()));
        return {results.begin(), results.end()};
    };
    formulas["_cudnn_rnn_backward"] = [](const OpCall& op) -> Values {
        const Tensors gradients = gradientsOf(
            [&](const Tensors& in) { return runLayers(op, in, keptSeed(op.tensor("reserve"))); },
            layerInputsOf(op), {op.tensor("grad_output"), op.tensor("grad_hy"), op.tensor("grad_cy")});
        return {gradients[0], gradients[1], gradients[2], Tensors(gradients.begin() + 3, gradients.end())};
    };
    formulas["_thnn_fused_lstm_cell"] = lstmCell;
    formulas["_thnn_fused_lstm_cell_backward_impl"] = lstmCellBackward;
    formulas["_thnn_fused_gru_cell"] = gruCell;
    formulas["_thnn_fused_gru_cell_backward"] = gruCellBackward;
}

} // namespace fusescope::virtual_gpu
