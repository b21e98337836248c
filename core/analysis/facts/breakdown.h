#pragma once

#include "core/analysis/sums/division.h"

#include <string>
#include <vector>

namespace fusescope::analysis {

/// Where a run's time went, on each GPU or else on the CPU. It is empty for a preview, whose times are no
/// GPU's.
struct Breakdown {
    static constexpr std::int64_t cpu = cpuDevice;

    /// How a step differs from a usual one. Both times are negative for a shorter step.
    struct Oddity {
        std::int64_t moreNs = 0; ///< 0 for a usual step.
        Part cause{};
        std::int64_t causeNs = 0;
        /// Empty for a usual step.
        std::string inWords() const;
    };
    struct Step : DividedStep {
        Oddity oddity;
    };
    struct Device : Division::Device {
        Shares judged; ///< `whole` without warm-up, and without the time between a capture's calls.
        bool hasUntraced = false;
        std::string name() const;
    };

    explicit Breakdown(const run::Run& run);

    /// Of a scope's steps.
    Shares sumOver(const Device& device, const Scope& scope) const;
    /// The one for which these parts are the largest share, or null.
    const Device* worstIn(std::initializer_list<Part> parts) const;
    /// A sentence or two on the first device, or on why nothing can be said.
    std::string headline() const;

    std::vector<Step> steps;
    std::vector<Device> devices;
    bool isTooShort = false;
    bool isAllWarmUp = false; ///< Then `judged` is of the last step.
};

/// "ProfilerStep#5", "Call 3"
std::string stepName(const run::Run& run, run::CallId call);

} // namespace fusescope::analysis
