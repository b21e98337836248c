#pragma once

#include "core/ir/tensor_type.h"
#include "importers/trace_event.h"

#include <unordered_map>

namespace fusescope::importers {

/// What the profiler recorded of one call of an op.
struct OpArguments {
    std::vector<ir::TensorType> tensors; ///< In order, with those of any list.
    std::vector<std::string> values;     ///< By position: "0.5", "True", "[1, 1]", or empty.
    std::string callStack;
};

/// Keeps each distinct set of arguments once, as the text that the trace has.
class ArgumentTable {
public:
    /// 0 if the op has none, or the table is full.
    Id add(const TraceEvent& op);
    OpArguments operator[](Id id) const;

    bool hasShapes() const { return hasShapes_; }
    bool hasCallStacks() const { return hasCallStacks_; }
    bool isFull() const;

private:
    Table<std::string> texts_;
    std::unordered_map<std::string_view, Id> ids_;
    std::string latest_;
    std::size_t bytes_ = 0;
    bool hasShapes_ = false;
    bool hasCallStacks_ = false;
};

} // namespace fusescope::importers
