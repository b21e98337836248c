#pragma once

#include "core/analysis/overview.h"

#include <ostream>

namespace fusescope::reports {

/// A row for each device, rank and step.
void printBreakdown(const analysis::Overview& overview, std::ostream& out);
/// What bounds the costliest groups, products and convolutions. In preview, what they must move and compute.
void printRoofline(const run::Run& run, std::ostream& out);
/// What each plan took to compile, by stage.
void printStartUp(const run::Run& run, std::ostream& out);
void printSteps(const analysis::Overview& overview, std::ostream& out);
void printLaunchPlaces(const run::Run& run, std::ostream& out);

} // namespace fusescope::reports
