#pragma once

#include "core/analysis/common/finding.h"
#include "core/analysis/memory/memory_use.h"

/// docs/findings.md gives their thresholds.
namespace fusescope::analysis::rules {

/// `out-of-memory`, `fragmentation`, `memory-growth` and `large-activations`, for any frontend.
void addMemoryFindings(const run::Run& run, Findings& findings);

std::optional<Finding> memoryGrowth(const run::Run& run, const MemoryUse& use);
/// At the refused request if there is one, and otherwise at the peak.
std::optional<Finding> largeActivations(const run::Run& run, const MemoryUse& use,
                                        const run::OutOfMemory* failure);

/// Gives the finding the line and the nodes of the first few holders.
void placeAt(std::span<const Holder> holders, Finding& finding);
/// "3.9 GiB from aten::linear at model.py:14; ...", for the first few.
std::string largestInWords(std::span<const Holder> holders);

} // namespace fusescope::analysis::rules
