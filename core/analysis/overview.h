#pragma once

#include "core/analysis/facts/call_states.h"
#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/facts/steps.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/findings.h"
#include "core/analysis/job.h"
#include "core/analysis/sums/cache.h"

#include <optional>

namespace fusescope::analysis {

/// What there is to say of a run. The window, the text report, JSON, Markdown and the web page only put this
/// into words: none of them counts or ranks for itself. The run must outlive it.
struct Overview {
    struct Group {
        std::vector<std::string_view> ops; ///< Without their namespace.
        std::string source;                ///< "model.py:14"
        std::vector<std::string> sources;  ///< All the lines that it came from.
        std::string_view direction; ///< "forward" or "backward". Empty in a run that has no backward plan.
        std::string fault;          ///< Why a GPU could not run it, if it could not.
        double runsPerCall = 0;     ///< In a steady call, on average.
        double cost = 0;            ///< In a steady step or call, by measureOf().
        bool neverRan = false;
    };

    /// The ops of any plan that ran, and that one reason keeps out of every group.
    struct Unfused {
        struct Kind {
            std::string name; ///< Without its namespace. Two groups that stayed apart are "3→4".
            ir::NodeId first = 0;
            int count = 0;
        };

        std::string_view reason;
        int count = 0;
        std::vector<Kind> kinds; ///< The commonest first.
    };

    struct Break {
        std::string source;     ///< "model.py:14"
        std::string_view cause; ///< A sentence.
    };
    struct TimeTable {
        struct Row : Statistics {
            std::string label;
            TensorCoreUse tensorCores; ///< Of a kernel.
        };

        Subject subject;
        std::string noun;      ///< "Kernel", "Op" or "Node".
        std::vector<Row> rows; ///< The first few, by self time.
        std::int64_t allRows = 0;
        bool isTimed = true; ///< Preview's kernels have only counts, and are in the order of those.

        const char* measure() const {
            return !isTimed ? "launches" : subject == Subject::Kernels ? "GPU time" : "host time";
        }
    };

    /// `all` is the run's session, which has the other ranks and the runs tried before it.
    explicit Overview(const run::Run& whole, std::span<const run::Run> all = {},
                      const run::GpuModel* gpu = nullptr);
    /// For several runs of one session.
    Overview(const run::Run& whole, std::shared_ptr<const Job> shared, const run::GpuModel* gpu = nullptr);

    /// Kernels, then ops or else nodes, over `scope`.
    std::vector<TimeTable> timeTables(std::size_t mostRows) const;
    std::optional<GpuSummary> gpu() const;
    /// At most that many, and those that matter: any that cannot run, then the costliest, then those that run
    /// most often. All of them are in their own order.
    std::vector<ir::GroupId> mainGroups(std::size_t most) const;
    /// "call 3", "5 steady calls". Empty for a whole trace.
    std::string scopeInWords() const;
    /// What answers the first questions, in a few sentences: what came of a second try, where the time goes,
    /// which rank is waited for, and how many launches a call makes.
    std::vector<std::string> headlines() const;

    /// "Checked: ...", or that nothing was. For a trace, what it lacks.
    std::vector<std::string> checks() const;

    const run::Run& run;
    std::shared_ptr<const Job> job;
    std::span<const run::Run> session;
    Scope scope;
    Breakdown breakdown;
    std::shared_ptr<const GpuEstimate> estimate; ///< A preview's, unless another GPU was asked for.
    const Collectives& collectives;
    Findings findings;
    CallStates calls;
    Steps steps;
    Table<Group> groups; ///< By GroupId.
    Table<Break> breaks; ///< In step with the program's.
    std::vector<Unfused> unfused;
    int unfusedThatRan = 0;
    int unfusedThatNeverRan = 0;
};

} // namespace fusescope::analysis
