#pragma once

#include "core/analysis/common/evidence.h"

/// Each rule adds its findings, or none. docs/findings.md gives their thresholds. These suit any frontend.
namespace fusescope::analysis::rules {

using Rule = void(const Evidence& evidence, Findings& findings);

Rule mismatch; ///< `output-mismatch` and `gradient-mismatch`.
Rule defects;  ///< `non-finite`, `hook-not-run` and `wrong-fake-kernel`.
Rule runsEagerly;
Rule worthCompiling;
Rule worthCompilingInTrace;
Rule needlessCopies;
Rule handwrittenAttention;
Rule misalignedSizes;
Rule farFromRoof;
Rule profilerOverhead;
Rule littleToFuse;
Rule dispatchBound;
Rule launchBound;
Rule dataLoading;
Rule guardOverhead;
Rule copyBound;
Rule exposedCommunication;
Rule layoutConversions;
Rule hostSync;       ///< Also `not-warmed-up`, where the waits are cuDNN's.
Rule waitsInPreview; ///< `host-sync`, by counts alone.
Rule tensorCoresUnused;
Rule launchBoundByEstimate;
Rule float32ByEstimate; ///< `tensor-cores-unused`, in a preview.

/// For torch.compile: ends the title and the message of a mismatch's finding, and gives it advice.
void blameCompiler(const Evidence& evidence, const run::Mismatch& mismatch, Finding& finding);

} // namespace fusescope::analysis::rules
