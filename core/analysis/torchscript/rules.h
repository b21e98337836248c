#pragma once

#include "core/analysis/common/rules.h"

/// The rules about TorchScript's executor and its saved models.
namespace fusescope::analysis::rules {

Rule kernelFails;
Rule optimizerRaises; ///< Silent where an earlier finding explains the error.
Rule slowKernelBuild;
Rule notWarmedUp;
Rule slowWarmup;
Rule guardFailure;
Rule loggedGuardFailure; ///< `guard-failure`, from a log.
Rule specializationsExhausted;
Rule inPlaceOp;
Rule unsupportedOp; ///< Also `unsupported-type`.
Rule unprofiledBranch;
Rule bakedDevice;
Rule bakedShape;
Rule trainingMode;

} // namespace fusescope::analysis::rules
