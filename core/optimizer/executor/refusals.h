#pragma once

#include "core/optimizer/graphs/tags.h"

namespace fusescope::optimizer {

/// Follows the fuser's log of one plan, and turns the checks that failed into true reasons.
class FuserLog {
public:
    void node(std::string_view heading, const jit::Node& node);
    void message(std::string_view text);

    /// Gives every op outside a group its reason. The graph is as the fuser left it, with its types.
    void explain(jit::Graph& graph, ir::PlanId plan, ir::Program& program) const;

    /// The same for a plan that never reached the fuser.
    static void explainUnfused(jit::Graph& graph, ir::PlanId plan, ir::Program& program);

private:
    struct Checks {
        std::string own;        ///< The check that the node itself failed.
        bool keptApart = false; ///< It could not be moved next to a neighbour that passed its own.
    };

    void explainSupported(jit::Node& node, ir::Refusal& refusal) const;

    std::unordered_map<ir::NodeId, Checks> checks_;
    ir::NodeId considered_ = 0;
    ir::NodeId producer_ = 0;
    bool merging_ = false;
};

} // namespace fusescope::optimizer
