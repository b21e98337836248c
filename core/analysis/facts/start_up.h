#pragma once

#include "core/analysis/names/work_kinds.h"
#include "core/run/run.h"

#include <array>

namespace fusescope::analysis {

inline constexpr std::size_t stageCount = static_cast<std::size_t>(ir::CompileStage::Backend) + 1;
const PartWords& wordsFor(ir::CompileStage stage);

/// What the time before the first steady step went to. It is empty for a run without PyTorch's timers.
struct StartUp {
    struct Times {
        std::array<std::int64_t, stageCount> ns{};

        std::int64_t operator[](ir::CompileStage stage) const {
            return ns.at(static_cast<std::size_t>(stage));
        }
        std::int64_t totalNs() const;
        /// Those that have any time, in their order.
        std::vector<ir::CompileStage> stages() const;
    };
    struct Row : Times {
        ir::PlanId plan = 0;
        bool isLater = false; ///< It was compiled after the first steady step, and is not in `whole`.
        std::string title;
        std::string caches; ///< "AOTAutograd miss, Inductor hit"
    };

    explicit StartUp(const run::Run& run);

    Times whole;
    /// From the first step that compiled until the first that did not. 0 for a log, which has no steps.
    std::int64_t untilSteadyNs = 0;
    std::vector<Row> rows; ///< The longest first.
    std::string headline;
};

/// The worst that any cache answered for a plan, where Fusescope did not have it compiled regardless.
std::optional<ir::CacheResult> cacheResultOf(const ir::Program& program, ir::PlanId plan);
/// "AOTAutograd miss, Inductor hit"
std::string cachesInWords(const ir::Program& program, ir::PlanId plan);
/// "AOTAutograd", "Inductor"
const char* nameInWords(ir::Cache cache);

} // namespace fusescope::analysis
