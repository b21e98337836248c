#pragma once

#include "core/analysis/facts/recompilations.h"

namespace fusescope::analysis {

/// One line's graph break, with all that follows from it. Dynamo meets a break again in each function that it
/// is inside of, and in each recompilation.
struct BreakSite {
    ir::LocationId line = 0; ///< The innermost frame outside PyTorch.
    std::vector<const ir::GraphBreak*> breaks;
    /// Those in code that Dynamo would have traced whole, had this one not made it compile that by itself.
    std::vector<const ir::GraphBreak*> laterBreaks;
    std::vector<Recompilation> recompilations; ///< Likewise.
    bool isPyTorchsOwn = false;                ///< An optimizer, DDP or FSDP breaks here by design.
    bool needsSymbolicSizes = false; ///< It first came when a size that had changed was made symbolic.

    const ir::GraphBreak& first() const { return *breaks.front(); }
};

/// The run must outlive it.
class Breaks {
public:
    explicit Breaks(const run::Run& run);

    /// Why an op with this stack ran eagerly in a compiled call: a site, or a plan that is over the recompile
    /// limit. Both are empty where nothing explains it.
    std::pair<const BreakSite*, ir::PlanId> blame(const std::vector<ir::LocationId>& stack) const;

    std::vector<BreakSite> sites;
    std::vector<Recompilation> otherRecompilations; ///< Those that follow from no break.

private:
    using Function = std::pair<std::string_view, std::string_view>; ///< Its file and its name.
    Function functionAt(ir::LocationId frame) const;
    /// The site because of which Dynamo compiled this plan's function by itself, or null.
    BreakSite* originOf(ir::PlanId plan);
    bool followsFromBreak(const Recompilation& recompilation) const;

    const ir::Program& program_;
    /// For each function that a break was met inside of: the sites' positions, with the line and the plan.
    struct Passage {
        std::size_t site = 0;
        int line = 0;
        ir::PlanId plan = 0;
    };
    std::map<Function, std::vector<Passage>> passages_;
};

/// From the user's innermost line to the break, with the last frame in each package on the way.
std::vector<ir::LocationId> pathTo(const ir::Program& program, const ir::GraphBreak& broken);
/// "layer.py:507 in kernels", or just "model.py:14" in the user's own code.
std::string placeInPackage(const ir::Program& program, ir::LocationId frame);

struct BreakAdvice {
    std::string words;
    std::string config; ///< As `--set` takes it, if that would remove the break.
};
/// Never an edit inside PyTorch or an installed library.
BreakAdvice adviceOn(const ir::Program& program, const ir::GraphBreak& broken);

} // namespace fusescope::analysis
