#pragma once

#include "core/ir/program.h"

/// What the executor's node kinds mean to a reader.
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
