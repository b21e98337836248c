#pragma once

#include "core/ir/program.h"

#include <algorithm>
#include <array>

/// What nodes' kinds mean. No other file spells one out to test for it.
namespace fusescope::ir {

namespace kind {
inline constexpr std::string_view param = "prim::Param";
inline constexpr std::string_view result = "prim::Return";
inline constexpr std::string_view constant = "prim::Constant";
inline constexpr std::string_view getAttr = "prim::GetAttr";
inline constexpr std::string_view branch = "prim::If";
inline constexpr std::string_view loop = "prim::Loop";
inline constexpr std::string_view raise = "prim::RaiseException";
inline constexpr std::string_view callMethod = "prim::CallMethod";
inline constexpr std::string_view callFunction = "prim::CallFunction";
inline constexpr std::string_view differentiable = "prim::DifferentiableGraph";
inline constexpr std::string_view listConstruct = "prim::ListConstruct";
inline constexpr std::string_view listUnpack = "prim::ListUnpack";
inline constexpr std::string_view numToTensor = "prim::NumToTensor";
inline constexpr std::string_view setAttr = "prim::SetAttr";
inline constexpr std::string_view fork = "prim::fork";
inline constexpr std::string_view pythonOp = "prim::PythonOp";
inline constexpr std::string_view typeCheck = "prim::TypeCheck";
inline constexpr std::string_view dynamicGuard = "prim::TensorExprDynamicGuard";
inline constexpr std::string_view gradientGuard = "prim::AutogradAllNonZero";
inline constexpr std::string_view bailOut = "prim::BailOut";
inline constexpr std::string_view bailoutTemplate = "prim::BailoutTemplate";
inline constexpr std::string_view fallbackGraph = "prim::FallbackGraph";
inline constexpr std::string_view nncGroup = "prim::TensorExprGroup";
inline constexpr std::string_view nvFuserGroup = "prim::CudaFusionGroup";
inline constexpr std::string_view inductorLoop = "inductor::Loop";
inline constexpr std::string_view inductorKernel = "inductor::Kernel";
inline constexpr std::string_view compiledGraph = "torch::compiled_graph";
} // namespace kind

enum class Role {
    Op,
    Boundary, ///< A block's Param or Return.
    Plumbing, ///< Constants, attribute reads, and the packing of lists and tuples.
    Control,  ///< Branches and loops.
    Profile,
    Guard,
    Group, ///< A fusion group or a differentiable subgraph.
    Fallback,
    Break, ///< The Return of a plan that a graph break ends. roleOf() cannot tell it by its kind.
};

/// By kind alone. Once optimized, a fallback is an ordinary `prim::CallFunction`: see isFallbackFunction.
Role roleOf(std::string_view kind);

inline bool isGuard(std::string_view kind) {
    return roleOf(kind) == Role::Guard;
}
inline bool isGroup(std::string_view kind) {
    return roleOf(kind) == Role::Group;
}
inline bool isFusionGroup(std::string_view kind) {
    return isGroup(kind) && kind != kind::differentiable;
}
inline bool isFallback(std::string_view kind) {
    return roleOf(kind) == Role::Fallback;
}
inline bool isProfile(std::string_view kind) {
    return roleOf(kind) == Role::Profile;
}
inline bool isPlumbing(std::string_view kind) {
    return roleOf(kind) == Role::Plumbing;
}
inline bool isBoundary(std::string_view kind) {
    return roleOf(kind) == Role::Boundary;
}

inline bool isAten(std::string_view kind) {
    return kind.starts_with("aten::");
}
/// `name` is without its namespace: "view".
inline bool isAten(std::string_view kind, std::string_view name) {
    return isAten(kind) && kind.substr(6) == name;
}
/// It only holds a graph together, or is the TorchScript executor's own.
inline bool isPrim(std::string_view kind) {
    return kind.starts_with("prim::");
}
/// PyTorch's own, as opposed to a library's or the user's.
inline bool isBuiltIn(std::string_view kind) {
    constexpr std::array families{
        "aten::", "prim::", "prims::", "torch::", "Tensor::", "operator::", "inductor::"};
    return std::ranges::any_of(families, [&](const char* family) { return kind.starts_with(family); });
}
inline bool isCall(std::string_view kind) {
    return kind == kind::callMethod || kind == kind::callFunction;
}
/// A guard of PyTorch 1.5's design, which has no branch.
inline bool isClassicGuard(std::string_view kind) {
    return kind == kind::bailOut || kind == "prim::Guard";
}
/// Only a backward graph has these.
inline bool handlesGradients(std::string_view kind) {
    return kind == "prim::GradOf" || kind.starts_with("prim::Autograd");
}

/// `names` has a space between each two, and no namespaces.
bool isAmong(std::string_view kind, std::string_view names);
/// mm and its relatives, in which every other product of matrices ends.
bool isProduct(std::string_view kind);
/// The place of a product's left matrix among its tensors: addmm's comes after its bias.
std::size_t leftMatrixOf(std::string_view kind);
/// Each element of its result is made of the same element of each input. It may work in place.
bool isPointwise(std::string_view kind);
/// Its result is, or may be, another view of its first input's memory.
bool isView(std::string_view kind);
/// It reads what a tensor is, never what it holds.
bool readsMetadata(std::string_view kind);
/// Tracing does its arithmetic on sizes with these, in tensors of one element.
bool isBasicArithmetic(std::string_view kind);
/// The Return of a plan that a graph break ends.
bool isGraphBreak(const Node& node);
/// In Inductor's schedule, the function of a library that the node calls: "extern_kernels.mm". Otherwise
/// empty.
std::string_view libraryCalledBy(const Node& node);
/// The constant that an optimized graph calls in place of a `prim::FallbackGraph`.
bool isFallbackFunction(const Node& node);
/// It does work of its own, whatever its namespace: it neither calls other code of the model nor only moves
/// values.
bool computes(std::string_view kind);
/// Writes to its first input: `aten::relu_`, `aten::append`.
bool mutatesFirstInput(std::string_view kind);
/// "aten::add" gives "add".
std::string_view unqualified(std::string_view kind);

} // namespace fusescope::ir
