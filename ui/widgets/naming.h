#pragma once

#include "ui/model/document.h"
#include "ui/widgets/article.h"

/// What the panels call things, so that they all agree.
namespace fusescope::ui {

/// The guard that this node is, or whose branch or fallback it is; 0 for none.
ir::GuardId guardAt(const Document& document, ir::NodeId node);
/// The group that this node is, is a member of, guards or falls back from; 0 for none.
ir::GroupId groupAt(const Document& document, ir::NodeId node);
Role nodeRole(const Document& document, ir::NodeId node);
/// "Fusion group 2", "Guard 1", "aten::sin".
QString nodeTitle(const Document& document, ir::NodeId node);
Html nodeLink(const Document& document, ir::NodeId node);
/// The node's module: "layer1.0.conv1 (Conv2d)". Empty if it has none.
QString moduleTitle(const ir::Program& program, ir::NodeId node);

/// "forward", "Fallback of guard 2", "Backward graph".
QString planTitle(const Document& document, ir::PlanId plan);
/// "7  ConstantPropagation", numbered within its plan as `fusescope show --pass` numbers it.
QString passTitle(const ir::Program& program, ir::PassId pass);
/// One sentence on what the pass is for.
QString passPurpose(const ir::Pass& pass);

/// A Refusal's reason as a label: "In place".
QString reasonInWords(const std::string& reason);
/// The inputs of the run's calls, without repeats that follow each other. None for an imported trace.
std::vector<std::string> inputsOf(const run::Run& run);
/// "f32 tensor, shape [2, 4], strides [4, 1], on cuda:0, not requiring grad"
QString typeInWords(const std::string& type);
QString duration(double nanoseconds);

} // namespace fusescope::ui
