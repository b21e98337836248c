#pragma once

#include "core/ir/compile/text_graphs.h"

/// The messages that Dynamo writes alike to a TORCH_TRACE log and under TORCH_LOGS.
namespace fusescope::importers {

class DynamoMessages {
public:
    DynamoMessages(ir::Program& program, ir::TextGraphs& graphs) : program_(program), graphs_(graphs) {}

    /// "Graph break in user code at ...", with its reason and its traceback.
    void addBreak(ir::PlanId plan, std::string_view text);
    /// `reason` follows the older plan's compile id, and may have a stack after it.
    void addFailedGuard(ir::PlanId older, ir::PlanId newer, std::string_view reason);

private:
    /// The frames from the last one in the plan's function, or all of them. Those before are its callers.
    ir::LocationId stackIn(std::string_view text, ir::PlanId plan);

    ir::Program& program_;
    ir::TextGraphs& graphs_;
};

} // namespace fusescope::importers
