#pragma once

#include "core/ir/program.h"

#include <map>

namespace fusescope::testing {

/// Makes a Program from text, one node a line:
///
///     [#label] [OUTPUTS =] KIND[[name=value, ...]][(INPUTS)] [@module.path] [at FILE:LINE] [from LABEL, ...]
///
///     x : Float(2, 4) = prim::Param
///     a = aten::sin(x) @block.act at model.py:14
///     g = prim::TensorExprGroup(a) from b
///       Subgraph:
///         p = prim::Param
///         b = aten::cos(p)
///         prim::Return(b)
///     #raise prim::RaiseException(g)
///
/// A node is known by its label, or else by its first output's name, and keeps its id in later passes.
/// Outputs are tensors unless given a type. "block:" opens a block of a branch or loop. A lone "@" is the
/// model itself. Each further "at" is a caller. Malformed text throws.
class ProgramBuilder {
public:
    /// Starts with plan 1 and module 1.
    ProgramBuilder();

    ir::PassId pass(const std::string& name, std::string_view text, ir::Stage stage = ir::Stage::Step,
                    ir::PlanId plan = 1);

    /// Makes a node ahead of its text, for an origin that comes later in the graph than what it caused.
    void declare(const std::string& label, std::vector<ir::NodeId> origins) {
        nodes_[label] = program.nodes.add({std::move(origins)});
    }

    ir::NodeId node(const std::string& label) const { return nodes_.at(label); }
    ir::ValueId value(const std::string& name) const { return values_.at(name); }
    /// Made on first use, with its parents. Its type is "Module" until changed.
    ir::ModuleId module(std::string_view path);
    /// The labels of some nodes, between spaces.
    std::string labels(const std::vector<ir::NodeId>& nodes) const;

    ir::Program program;

private:
    ir::Node parseNode(std::string_view line, const std::string& scope);
    ir::NodeIdentity parseIdentity(std::string_view suffix);
    ir::ValueId valueNamed(std::string_view name);
    ir::VersionId store(const ir::Node& node);

    std::map<std::string, ir::NodeId> nodes_;
    std::map<std::string, ir::ValueId> values_;
    std::map<std::string, ir::TypeId> types_;
    std::map<std::string, ir::ModuleId> modules_;
    std::map<std::string, ir::SourceId> sources_;
    std::map<ir::NodeId, ir::VersionId> latest_;
};

/// `sin(x) + x`, then `relu_`, as capture records it: Saved, Inlined, Profiled, an unchanged step,
/// FuseTensorExprs and Optimized, with a guard, a group and the fallback's plan. See the text for labels.
ProgramBuilder fusedProgram();

/// One traced LSTM cell unrolled to about this many nodes, in one pass.
ProgramBuilder unrolledLstm(int nodes);

} // namespace fusescope::testing
