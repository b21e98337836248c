#pragma once

#include "core/profiler/cupti/api.h"

#include <string>

/// The CUDA runtime's and the driver's functions, which CUPTI knows by number.
namespace fusescope::profiler {

/// Such as "cudaLaunchKernel". Empty for a number that this CUPTI does not know.
std::string nameOfFunction(const CuptiApi& api, CUpti_CallbackDomain domain, CUpti_CallbackId id);

/// PyTorch makes several of these calls for each op. They launch nothing and wait for nothing.
bool isBookkeeping(std::string_view function);

/// Keeps CUPTI from recording those calls, where it can be told to. Enabling a kind of record undoes this.
void silenceBookkeeping(const CuptiApi& api);

} // namespace fusescope::profiler
