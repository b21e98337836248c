#pragma once

#include "core/run/run.h"

#include <string_view>
#include <unordered_map>

namespace fusescope::analysis {

/// For each name, the first few words that tell it from the others with the same label; none where its label
/// is its own. `between` has the characters that set words apart.
std::vector<std::vector<std::string>> differingWords(const std::vector<std::string_view>& names,
                                                     const std::vector<std::string>& labels,
                                                     std::string_view between);

/// A short name for each of these different kernels. Those that would share one add the first words in which
/// their full names differ: "implicit_convolve_sgemm · 128, 5".
std::vector<std::string> labelKernels(const std::vector<std::string_view>& names);

/// labelKernels for all of a trace's kernels.
class KernelLabels {
public:
    explicit KernelLabels(const run::Run& run);

    /// Any other event keeps its name.
    std::string of(run::EventKind kind, run::NameId name) const;
    std::string of(const run::Event& event) const { return of(event.kind, event.name); }

private:
    const run::Trace& trace_;
    std::unordered_map<run::NameId, std::string> labels_;
};

} // namespace fusescope::analysis
