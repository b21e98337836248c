#pragma once

#include "core/analysis/findings.h"
#include "core/analysis/findings/evidence.h"

/// Each rule adds its findings, or none. docs/findings.md gives their thresholds.
namespace fusescope::analysis::rules {

using Findings = std::vector<Finding>;

/// `output-mismatch` and `gradient-mismatch`.
void mismatch(const Evidence& evidence, Findings& findings);
void kernelFails(const Evidence& evidence, Findings& findings);
/// Silent where an earlier finding explains the error.
void optimizerRaises(const Evidence& evidence, Findings& findings);
void slowKernelBuild(const Evidence& evidence, Findings& findings);
void notWarmedUp(const Evidence& evidence, Findings& findings);
void slowWarmup(const Evidence& evidence, Findings& findings);
void guardFailure(const Evidence& evidence, Findings& findings);
/// `guard-failure`, from a log.
void loggedGuardFailure(const Evidence& evidence, Findings& findings);
void specializationsExhausted(const Evidence& evidence, Findings& findings);
void inPlaceOp(const Evidence& evidence, Findings& findings);
/// Also `unsupported-type`.
void unsupportedOp(const Evidence& evidence, Findings& findings);
void unprofiledBranch(const Evidence& evidence, Findings& findings);
void littleToFuse(const Evidence& evidence, Findings& findings);
void dispatchBound(const Evidence& evidence, Findings& findings);
void launchBound(const Evidence& evidence, Findings& findings);
/// Also `not-warmed-up`, where the waits are cuDNN's.
void hostSync(const Evidence& evidence, Findings& findings);
/// `host-sync`, from a preview.
void foreseenHostSync(const Evidence& evidence, Findings& findings);
void tensorCoresUnused(const Evidence& evidence, Findings& findings);
void bakedDevice(const Evidence& evidence, Findings& findings);
void bakedShape(const Evidence& evidence, Findings& findings);
void trainingMode(const Evidence& evidence, Findings& findings);

} // namespace fusescope::analysis::rules
