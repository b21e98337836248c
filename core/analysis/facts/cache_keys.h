#pragma once

#include "core/run/run.h"

/// Why two keys of PyTorch's caches differ.
namespace fusescope::analysis {

struct KeyChange {
    std::string part;  ///< As PyTorch names it: "inductor_config[epilogue_fusion]".
    std::string label; ///< As users do: "torch._inductor.config.epilogue_fusion".
    std::string a;     ///< Of a long value, the piece that differs. Both are empty for a digest.
    std::string b;

    /// "torch._inductor.config.epilogue_fusion is False, not True"
    std::string inWords() const;
    bool operator==(const KeyChange&) const = default;
};

/// Settings come first. The graph and what else follows from another change is left out.
std::vector<KeyChange> keyChanges(const ir::Program& a, const std::vector<Id>& partsOfA, const ir::Program& b,
                                  const std::vector<Id>& partsOfB);

/// A plan of B's that was not in the cache, though A had compiled the same function.
struct CacheMiss {
    ir::PlanId plan = 0;
    std::string name;
    std::vector<KeyChange> changes; ///< Empty if the key is the same, so that the entry must be gone.

    std::string inWords() const;
};
std::vector<CacheMiss> cacheMissesBetween(const run::Run& a, const run::Run& b);

} // namespace fusescope::analysis
