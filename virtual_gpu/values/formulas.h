/// The values of ops that exist only on CUDA, or whose CPU form means something else by its arguments.
#pragma once

#include "virtual_gpu/values/aliases.h"

#include <ATen/core/function_schema.h>

#include <map>

namespace fusescope::virtual_gpu {

/// One call of an op, with CPU tensors. Arguments are found by name, since their order changes between
/// releases of PyTorch.
struct OpCall {
    const c10::FunctionSchema& schema;
    Values arguments;
    Values outputs;

    /// None if the op has no such argument.
    c10::IValue operator[](std::string_view name) const;
    /// Undefined if it is None.
    at::Tensor tensor(std::string_view name) const;
    std::vector<std::int64_t> sizes(std::string_view name) const { return (*this)[name].toIntVector(); }
    bool isSet(std::string_view name) const { return (*this)[name].isBool() && (*this)[name].toBool(); }
};

/// Its results are stored into the op's outputs, in order.
using Formula = std::function<Values(const OpCall&)>;
/// By the op's name in ATen, or where they differ its name and overload.
using Formulas = std::map<std::string, Formula, std::less<>>;

void addAttentionFormulas(Formulas& formulas);
void addConvolutionFormulas(Formulas& formulas);
void addNormFormulas(Formulas& formulas);
void addRecurrentFormulas(Formulas& formulas);

/// Null for an op that has none.
Formula formulaFor(const c10::OperatorName& op);

using Tensors = std::vector<at::Tensor>;
/// The gradient of each input, by autograd. Undefined inputs and gradients are passed over.
Tensors gradientsOf(const std::function<Tensors(const Tensors&)>& forward, Tensors inputs,
                    const Tensors& outputGradients);

/// While it lives the CPU's default generator starts from this seed. The program's own numbers go on
/// afterwards as if none had been drawn.
class SeededRandom {
public:
    explicit SeededRandom(std::uint64_t seed);
    SeededRandom(const SeededRandom&) = delete;
    ~SeededRandom();

private:
    at::Generator generator_;
    at::Tensor before_;
};

/// Dropout's mask must be the same in the backward op. So the forward op keeps a seed at the start of an
/// output that only the backward op reads.
std::uint64_t keepNewSeed(const at::Tensor& in);
std::uint64_t keptSeed(const at::Tensor& in);

} // namespace fusescope::virtual_gpu
