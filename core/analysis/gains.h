#pragma once

#include "core/run/run.h"

#include <string>

namespace fusescope::analysis {

/// A sentence on where a variant gains or loses against the baseline, given the time of a call in each.
///
/// Two compilers share no nodes, so each recorded call is divided among a few kinds of work that all of them
/// have, and the parts are scaled to the timed call. It is empty where the variant's work is hidden from the
/// profiler.
std::string whereTimeMoved(const run::Run& baseline, double baselineNs, const run::Run& variant,
                           double variantNs);

} // namespace fusescope::analysis
