#pragma once

#include "core/optimizer/graphs/walk.h"

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>

namespace fusescope::optimizer {

/// What a value in a method of the module is before any call: a constant, or one of the module's attributes.
inline std::optional<c10::IValue> knownValue(const jit::Value& value, const jit::Module& module) {
    const auto [root, path] = attributePath(&value);
    if (root != value.owningGraph()->inputs()[0])
        return path.empty() ? jit::toIValue(&value) : std::nullopt;
    c10::IValue current = module._ivalue();
    for (const std::string& name : path)
        current = current.toObjectRef().getAttr(name);
    return current;
}

} // namespace fusescope::optimizer
