#pragma once

#include "ui/model/document.h"
#include "ui/widgets/article.h"

#include <span>

/// What the Details panel says of each thing that can be selected. Each function adds to an article.
namespace fusescope::ui::details {

void describeRun(Article& article, const Document& document);
void describeEnvironment(Article& article, const Document& document);
void describeCall(Article& article, const Document& document, run::CallId call);
void describeEvent(Article& article, const Document& document, run::EventId event);
/// `call` may be 0, for the steady calls.
void describeNode(Article& article, const Document& document, ir::NodeId node, ir::PlanId plan,
                  run::CallId call);

/// These three are for Dynamo's plans.
void describePlan(Article& article, const Document& document, ir::PlanId plan);
void describePlanMemory(Article& article, const ir::Program& program, ir::PlanId plan);
void describeHeldMemory(Article& article, const Document& document, ir::NodeId node);
void describeBreaks(Article& article, const Document& document, ir::PlanId plan);
/// Why a group is apart from each that it feeds or feeds on.
void describeNeighbours(Article& article, const Document& document, ir::NodeId group);
void describeGroup(Article& article, const Document& document, ir::GroupId group);
void describeGuard(Article& article, const Document& document, ir::GuardId guard);
/// Expected beside actual.
void describeFailure(Article& article, const Document& document, const run::GuardOutcome& outcome);
void describeHistory(Article& article, const Document& document, ir::NodeId node);
/// A link to the node's Python line, and its text.
void describeSource(Article& article, const Document& document, ir::NodeId node);

Html nodeLinks(const Document& document, std::span<const ir::NodeId> nodes);

} // namespace fusescope::ui::details
