#pragma once

#include "ui/document.h"
#include "ui/widgets/page.h"

#include <span>

/// What the Details panel says of each thing that can be selected. Each function adds to a page.
namespace fusescope::ui::details {

void describeRun(Page& page, const Document& document);
void describeEnvironment(Page& page, const Document& document);
void describeCall(Page& page, const Document& document, profiler::CallId call);
void describeEvent(Page& page, const Document& document, profiler::EventId event);
/// `call` may be 0, for the steady calls.
void describeNode(Page& page, const Document& document, ir::NodeId node, ir::PlanId plan,
                  profiler::CallId call);

void describeGroup(Page& page, const Document& document, ir::GroupId group);
void describeGuard(Page& page, const Document& document, ir::GuardId guard);
/// Expected beside actual.
void describeFailure(Page& page, const Document& document, const profiler::GuardOutcome& outcome);
void describeHistory(Page& page, const Document& document, ir::NodeId node);
/// A link to the node's Python line, and its text.
void describeSource(Page& page, const Document& document, ir::NodeId node);

Html nodeLinks(const Document& document, std::span<const ir::NodeId> nodes);

} // namespace fusescope::ui::details
