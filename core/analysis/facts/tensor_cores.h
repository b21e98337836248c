#pragma once

#include "core/analysis/names/kernels.h"
#include "core/run/run.h"

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fusescope::analysis {

/// The best that a run knows of each kernel's use of tensor cores: its counters, else its instructions, else
/// its name. The run must outlive it.
class TensorCoreEvidence {
public:
    explicit TensorCoreEvidence(const run::Run& run);

    TensorCoreUse of(const std::string& kernel) const;
    /// To follow a kernel in a list: ", on tensor cores", ", no tensor cores" for a matrix kernel, or
    /// nothing.
    std::string_view remarkOn(const std::string& kernel) const;
    /// Null unless hardware counters were read for it.
    const run::KernelFacts* countersOf(const std::string& kernel) const;

private:
    std::unordered_map<std::string, std::string_view> instructions_;
    std::unordered_map<std::string, const run::KernelFacts*> counters_;
};

/// "yes (instructions)", "no (name)" or "unknown"
std::string verdictInWords(const TensorCoreUse& use);
/// "counters", "instructions", "name", or empty.
const char* nameOf(Basis basis);
/// Those that were collected, as pairs such as "Tensor pipe" and "71% of peak".
std::vector<std::pair<std::string, std::string>> countersInWords(const run::KernelFacts& facts);

} // namespace fusescope::analysis
