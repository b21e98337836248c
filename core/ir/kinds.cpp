#include "core/ir/kinds.h"

#include "core/ir/graph.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace fusescope::ir {

bool isAmong(std::string_view kind, std::string_view names) {
    const std::string_view name = unqualified(kind);
    for (auto at = names.find(name); !name.empty() && at != std::string_view::npos;
         at = names.find(name, at + 1))
        if ((at == 0 || names[at - 1] == ' ') &&
            (at + name.size() == names.size() || names[at + name.size()] == ' '))
            return true;
    return false;
}

Role roleOf(std::string_view name) {
    static const std::unordered_map<std::string_view, Role> roles = {
        {kind::param, Role::Boundary},
        {kind::result, Role::Boundary},
        {kind::constant, Role::Plumbing},
        {kind::getAttr, Role::Plumbing},
        {"prim::ListConstruct", Role::Plumbing},
        {"prim::ListUnpack", Role::Plumbing},
        {"prim::TupleConstruct", Role::Plumbing},
        {"prim::TupleUnpack", Role::Plumbing},
        {"prim::TupleIndex", Role::Plumbing},
        {"prim::Uninitialized", Role::Plumbing},
        {"prim::NumToTensor", Role::Plumbing},
        {"prim::unchecked_cast", Role::Plumbing},
        {kind::branch, Role::Control},
        {kind::loop, Role::Control},
        {"prim::profile", Role::Profile},
        {"prim::profile_ivalue", Role::Profile},
        {"prim::profile_optional", Role::Profile},
        {"prim::TypeCheck", Role::Guard},
        {"prim::TensorExprDynamicGuard", Role::Guard},
        {"prim::RequiresGradCheck", Role::Guard},
        {"prim::CudaFusionGuard", Role::Guard},
        {"prim::Guard", Role::Guard},
        {"prim::BailOut", Role::Guard},
        {"prim::TensorExprGroup", Role::Group},
        {"prim::TensorExprDynamicGroup", Role::Group},
        {kind::nvFuserGroup, Role::Group},
        {"prim::FusionGroup", Role::Group},
        {kind::inductorLoop, Role::Group},
        {kind::inductorKernel, Role::Group},
        {kind::differentiable, Role::Group},
        {"prim::FallbackGraph", Role::Fallback},
        {"prim::BailoutTemplate", Role::Fallback},
    };
    const auto found = isAten(name) ? roles.end() : roles.find(name);
    return found == roles.end() ? Role::Op : found->second;
}

bool isFallbackFunction(const Node& node) {
    return node.kind == kind::constant && !attribute(node, "fallback").empty();
}

bool isGraphBreak(const Node& node) {
    return node.kind == kind::result && !attribute(node, "graph_break").empty();
}

std::string_view libraryCalledBy(const Node& node) {
    return attribute(node, "library");
}

bool computes(std::string_view name) {
    static constexpr std::array<std::string_view, 14> others = {
        kind::callMethod,     kind::callFunction,    "prim::fork",
        "prim::awaitable",    "prim::DictConstruct", "prim::TupleSlice",
        "prim::data",         "prim::grad",          "prim::unchecked_unwrap_optional",
        "prim::AutogradZero", "prim::GradOf",        "prim::BroadcastingChunk",
        "aten::__getitem__",  "aten::append"};
    return roleOf(name) == Role::Op && std::ranges::count(others, name) == 0;
}

bool isProduct(std::string_view name) {
    return isAten(name) && isAmong(name, "mm addmm addmm_ bmm baddbmm baddbmm_ _int_mm _scaled_mm "
                                         "_addmm_activation");
}

std::size_t leftMatrixOf(std::string_view name) {
    return name.find("add") != name.npos ? 1 : 0;
}

bool isPointwise(std::string_view name) {
    name.remove_suffix(mutatesFirstInput(name) ? 1 : 0);
    name.remove_suffix(name.ends_with("_backward") ? std::string_view("_backward").size() : 0);
    return isAten(name) &&
           isAmong(name, "add sub rsub mul div neg abs pow exp log log1p sqrt rsqrt reciprocal sin cos erf "
                         "tanh sigmoid relu leaky_relu elu gelu silu mish softplus hardtanh hardswish "
                         "hardsigmoid threshold clamp clamp_min clamp_max maximum minimum where masked_fill "
                         "addcmul addcdiv lerp sign floor round eq ne lt le gt ge logical_not logical_and "
                         "logical_or bitwise_and bitwise_or bitwise_not copy fill zero native_dropout tril "
                         "triu");
}

bool isView(std::string_view name) {
    return isAten(name) && isAmong(name, "chunk contiguous expand expand_as flatten narrow permute reshape "
                                         "select slice squeeze t transpose unsqueeze view");
}

bool readsMetadata(std::string_view name) {
    return (isBuiltIn(name) &&
            isAmong(
                name,
                "size sym_size dim len numel stride dtype layout is_cuda is_nested is_cpu __is__ __isnot__ "
                "requires_grad isinstance shape BroadcastSizes is_floating_point _size_if_not_equal")) ||
           name == "prim::device";
}

bool isBasicArithmetic(std::string_view name) {
    return isAten(name) && isAmong(name, "add sub mul div floor_divide remainder rsub neg");
}

bool mutatesFirstInput(std::string_view name) {
    static constexpr std::array<std::string_view, 12> containerOps = {
        "aten::append",  "aten::extend",    "aten::insert",     "aten::pop",
        "aten::clear",   "aten::remove",    "aten::update",     "aten::Delete",
        "aten::reverse", "aten::_set_item", "aten::setdefault", "prim::SetAttr"};
    if (name.ends_with('_'))
        return !name.ends_with("__");
    return std::find(containerOps.begin(), containerOps.end(), name) != containerOps.end();
}

std::string_view unqualified(std::string_view name) {
    const std::size_t colons = name.rfind("::");
    return colons == std::string_view::npos ? name : name.substr(colons + 2);
}

} // namespace fusescope::ir
