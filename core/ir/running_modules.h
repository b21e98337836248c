#pragma once

#include "core/ir/program.h"

#include <map>

namespace fusescope::ir {

/// A plan has the modules of the layer that it was traced in, and runs for any layer of that class.
class RunningModules {
public:
    explicit RunningModules(const Program& program);

    /// The node's module while the step's node `graph` runs its plan. At least 1.
    ModuleId of(NodeId node, NodeId graph);

private:
    ModuleId counterpart(ModuleId traced, ModuleId running) const;

    const Program& program_;
    std::map<std::pair<ModuleId, std::string_view>, ModuleId> children_;
    std::map<std::pair<NodeId, NodeId>, ModuleId> known_;
};

} // namespace fusescope::ir
