#pragma once

#include "core/ir/program.h"

#include <optional>

namespace fusescope::ir {

/// What "Float(2, 4, strides=[4, 1], requires_grad=0, device=cuda:0)" says. Anything may be unknown.
struct TensorType {
    /// Each is a number, `*` where it is unknown, or symbolic: "s2" for TorchScript's `SS(-2)`, "4*s77".
    using Sizes = std::vector<std::string>;

    std::string dtype; ///< As PyTorch names it: "Float". Empty for a plain "Tensor".
    std::optional<Sizes> sizes;
    std::optional<Sizes> strides;
    std::optional<bool> requiresGrad;
    std::string device;

    /// Empty unless every size is known.
    std::optional<std::int64_t> elements() const;
    /// 0 when the dtype is unknown.
    int elementBytes() const;
    bool operator==(const TensorType&) const = default;
};

/// Empty for a size that is not a number.
std::optional<std::int64_t> fixedSize(std::string_view size);

/// Empty for any type that is not a tensor: "int", "Tensor[]", "Tensor?".
std::optional<TensorType> parseTensorType(std::string_view text);

/// Its dtype, sizes and strides, as PyTorch prints them.
std::string printTensorType(const TensorType& type);

/// An attribute of a node that was read from a trace: the tuple of the tensors that its op was given. They
/// may be views of what its edges carry.
inline constexpr std::string_view inputTypes = "input_types";
std::vector<TensorType> recordedInputs(const Node& node);
/// The same of its results, which only an op of the virtual GPU's tells.
std::vector<TensorType> recordedOutputs(const Node& node);

/// "Float" gives "f32", as input specs write it.
std::string shortDtype(std::string_view dtype);
/// "f32[2,4]", "f32[*,s2]", "Tensor"; a class without its path; a tuple of those; any other type as it is.
std::string shortType(std::string_view text);

/// The most that the run ever knew about each value. Optimized graphs have their tensor types wiped, and
/// profiling puts what it saw in an attribute, so a node's own output types say little.
class ValueTypes {
public:
    /// Reads every version once. The program must outlive this.
    explicit ValueTypes(const Program& program);

    /// As PyTorch prints it; empty for an unknown value.
    std::string_view of(ValueId value) const;
    /// The output's own type where that is dynamic, or is a shape that profiling never saw; else its value's.
    std::string_view of(const Output& output) const;

private:
    const Program* program_;
    std::vector<std::string_view> best_;
    std::vector<int> valueDetails_;
    std::vector<int> typeDetails_;
};

} // namespace fusescope::ir
