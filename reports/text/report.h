#pragma once

#include "core/analysis/overview.h"
#include "core/analysis/session_diff.h"
#include "sessions/session.h"

#include <ostream>
#include <span>

namespace fusescope::reports {

/// A short summary for people.
void printReport(const analysis::Overview& overview, std::ostream& out);
/// For a job that has ranks: the report of a usual one, and then how others differ from it.
void printJob(const std::shared_ptr<const analysis::Job>& job, std::ostream& out);
/// What came of each run that is a second try, with the lines that apply it.
void printTrials(std::span<const run::Run> runs, std::ostream& out);
void printDiff(const analysis::SessionDiff& diff, std::ostream& out);
/// Only the findings that say why the last call raised.
void printFailures(const run::Run& run, std::ostream& out);

/// The variants of `fusescope compare`, side by side.
void printComparison(const sessions::Session& session, std::ostream& out);

} // namespace fusescope::reports
