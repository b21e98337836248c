#pragma once

#include "core/run/run.h"

namespace fusescope::optimizer {

/// The hardware that a capture runs on.
struct Machine {
    run::Device device = run::Device::Preview; ///< A preview here runs on the CPU, with its plans relabelled.
    bool isVirtual = false;                    ///< The launcher put preview's driver under the device `cuda`.
    std::int8_t index = 0;
    std::string architecture = "sm_90";
    std::vector<run::Gpu> gpus; ///< Only for `cuda`.
    std::map<std::string, std::string> description;
};

/// Resolves "auto", "cuda", "cuda:N", "preview" or "cpu". Throws UserError that says what is missing.
Machine chooseMachine(const std::string& device);

/// Bytes of host memory that could be allocated now, within the process's cgroup and address-space limits.
std::int64_t availableHostMemory();

} // namespace fusescope::optimizer
