#include "virtual_gpu/values/formulas.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/OpMathType.h>
#include <torch/csrc/autograd/autograd.h>

#include <cstring>

namespace fusescope::virtual_gpu {
namespace {

at::Tensor inFloat(const at::Tensor& tensor) {
    return tensor.to(at::toOpMathType(tensor.scalar_type()));
}

/// Only CUDA widens halves on the way, in softmax and in products.
void addMixedPrecisionFormulas(Formulas& formulas) {
    formulas["_softmax"] = [](const OpCall& op) -> Values {
        return {inFloat(op.tensor("self")).softmax(op["dim"].toInt())};
    };
    formulas["_log_softmax"] = [](const OpCall& op) -> Values {
        return {inFloat(op.tensor("self")).log_softmax(op["dim"].toInt())};
    };
    formulas["_softmax_backward_data"] = [](const OpCall& op) -> Values {
        const at::Tensor output = inFloat(op.tensor("output"));
        return {at::_softmax_backward_data(inFloat(op.tensor("grad_output")), output, op["dim"].toInt(),
                                           output.scalar_type())};
    };
    formulas["_log_softmax_backward_data"] = [](const OpCall& op) -> Values {
        const at::Tensor output = inFloat(op.tensor("output"));
        return {at::_log_softmax_backward_data(inFloat(op.tensor("grad_output")), output, op["dim"].toInt(),
                                               output.scalar_type())};
    };
    const auto product = [](const OpCall& op) -> Values {
        at::Tensor factors[2];
        for (const char* name : {"self", "mat1", "batch1", "mat2", "batch2"})
            if (op.tensor(name).defined())
                factors[0] = std::exchange(factors[1], inFloat(op.tensor(name)));
        const at::Tensor result = factors[0].matmul(factors[1]);
        if (op["beta"].isNone())
            return {result};
        const at::Tensor scaled = result * op["alpha"].toScalar();
        return {op["beta"].toScalar().equal(0) ? scaled
                                               : scaled.add(op.tensor("self"), op["beta"].toScalar())};
    };
    for (const std::string name : {"mm", "bmm", "addmm", "baddbmm"})
        formulas[name + ".dtype"] = formulas[name + ".dtype_out"] = product;
}

/// The CPU's forms of these pass their backward ops something that CUDA's do not, or the other way round.
void addBackwardStateFormulas(Formulas& formulas) {
    formulas["log_sigmoid_forward"] = [](const OpCall& op) -> Values {
        return {at::log_sigmoid(op.tensor("self"))};
    };
    formulas["log_sigmoid_backward"] = [](const OpCall& op) -> Values {
        return {op.tensor("grad_output") * inFloat(op.tensor("self")).neg().sigmoid()};
    };
    formulas["_embedding_bag"] = [](const OpCall& op) -> Values {
        const at::Tensor offsets = op.tensor("offsets");
        const auto [sums, unused, sizes, largest] = at::_embedding_bag(
            op.tensor("weight"), op.tensor("indices"), offsets, op.isSet("scale_grad_by_freq"),
            op["mode"].toInt(), op.isSet("sparse"), op.tensor("per_sample_weights"),
            op.isSet("include_last_offset"), op["padding_idx"].toInt());
        const at::Tensor places = at::arange(op.tensor("indices").numel(), offsets.options());
        const at::Tensor bags = at::searchsorted(offsets.contiguous(), places, false, true) - 1;
        if (const at::Tensor& all = op.outputs[2].toTensor(); all.numel() > sizes.numel())
            all.zero_().narrow(0, 0, sizes.numel()).copy_(sizes);
        return {sums, bags.clamp_max(sums.size(0) - 1), sizes, largest};
    };
}

} // namespace

c10::IValue OpCall::operator[](std::string_view name) const {
    const std::optional<int> index = schema.argumentIndexWithName(name);
    return index ? arguments[*index] : c10::IValue();
}

at::Tensor OpCall::tensor(std::string_view name) const {
    return (*this)[name].isTensor() ? (*this)[name].toTensor() : at::Tensor();
}

Formula formulaFor(const c10::OperatorName& op) {
    static const Formulas& all = *[] {
        auto* formulas = new Formulas;
        for (const auto add : {addAttentionFormulas, addConvolutionFormulas, addNormFormulas,
                               addRecurrentFormulas, addMixedPrecisionFormulas, addBackwardStateFormulas})
            add(*formulas);
        return formulas;
    }();
    constexpr std::string_view aten = "aten::";
    if (!op.name.starts_with(aten) || op.overload_name == "quantized")
        return nullptr;
    const std::string name = op.name.substr(aten.size());
    const auto found = all.contains(name) ? all.find(name) : all.find(name + '.' + op.overload_name);
    return found != all.end() ? found->second : nullptr;
}

Tensors gradientsOf(const std::function<Tensors(const Tensors&)>& forward, Tensors inputs,
                    const Tensors& outputGradients) {
    const c10::impl::ForceDispatchKeyGuard withAutograd(c10::default_included_set, c10::default_excluded_set);
    Tensors leaves;
    for (at::Tensor& input : inputs)
        if (input.defined())
            leaves.push_back(input = input.detach().requires_grad_());
    const Tensors outputs = forward(inputs);
    Tensors roots;
    Tensors seeds;
    for (std::size_t at = 0; at < std::min(outputs.size(), outputGradients.size()); ++at) {
        if (outputGradients[at].defined()) {
            roots.push_back(outputs[at]);
            seeds.push_back(outputGradients[at].to(outputs[at].scalar_type()));
        }
    }
    const Tensors found = torch::autograd::grad(roots, leaves, seeds, false, false, true);
    auto next = found.begin();
    for (at::Tensor& input : inputs)
        if (input.defined())
            input = (next++)->defined() ? *std::prev(next) : at::zeros_like(input);
    return inputs;
}

SeededRandom::SeededRandom(std::uint64_t seed)
    : generator_(at::detail::getDefaultCPUGenerator()), before_(generator_.get_state()) {
    generator_.set_current_seed(seed);
}

SeededRandom::~SeededRandom() {
    generator_.set_state(before_);
}

std::uint64_t keepNewSeed(const at::Tensor& in) {
    const std::uint64_t seed = at::randint(INT32_MAX, {}, at::kLong).item<std::int64_t>();
    if (in.defined() && in.nbytes() >= sizeof seed)
        std::memcpy(in.data_ptr(), &seed, sizeof seed);
    return seed;
}

std::uint64_t keptSeed(const at::Tensor& in) {
    std::uint64_t seed = 0;
    if (in.defined() && in.nbytes() >= sizeof seed)
        std::memcpy(&seed, in.const_data_ptr(), sizeof seed);
    return seed;
}

} // namespace fusescope::virtual_gpu
