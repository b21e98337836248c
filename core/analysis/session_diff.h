#pragma once

#include "core/analysis/estimate/estimated.h"
#include "core/analysis/facts/cache_keys.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/slowdown.h"
#include "core/analysis/facts/warm_up.h"
#include "core/analysis/memory/memory_change.h"
#include "core/run/run.h"

#include <optional>

/// What changed from run A to run B: see docs/compare.md.
namespace fusescope::analysis {

/// Empty text where a run does not have it.
struct FactChange {
    std::string key;
    std::string a;
    std::string b;
};

/// A fusion group that only one run has.
struct LoneGroup {
    ir::GroupId id = 0;
    ir::NodeId node = 0;
    std::vector<std::string> ops;
    std::string place; ///< Its module and source line.
};

/// One property on which the guards of one place failed, and how often in each run.
struct GuardChange {
    std::string place;
    std::string reason; ///< The first failure's, and how many others: "shape [3, 4], not [2, 4]"
    std::int64_t a = 0;
    std::int64_t b = 0;
    ir::NodeId nodeA = 0;
    ir::NodeId nodeB = 0;
};

/// A graph break that only one run has.
struct LoneBreak {
    ir::NodeId node = 0;
    std::string place;
    std::string cause;
};

/// One run's part in a TimeChange.
struct Spent {
    double ns = 0; ///< The median for one steady call.
    ir::NodeId node = 0;
    run::EventId event = 0; ///< An example; 0 where the run has none.
};

struct TimeChange {
    std::string name;
    std::string label; ///< The name, or a kernel's short one.
    std::string place; ///< For nodes.
    Spent a;
    Spent b;

    double changeNs() const { return b.ns - a.ns; }
};

/// One figure for a whole steady call, in each run. 0 where nothing was timed.
struct PerCall {
    double aNs = 0;
    double bNs = 0;
};

inline constexpr std::size_t leastCallsForNoise = 3;

/// The steady calls of one function, or with one set of inputs, that both runs timed alike.
struct FunctionChange {
    std::string name; ///< Empty where a run has only one.
    std::int64_t callsA = 0;
    std::int64_t callsB = 0;
    PerCall median;
    PerCall total; ///< The sum of those calls.
    Slowdown usual;
    Slowdown inAll;
    bool isNegligible = false; ///< It takes too little of the time to be judged.

    bool showsNoise() const { return std::min(callsA, callsB) >= std::int64_t{leastCallsForNoise}; }
};

/// One pair of two sessions' ranks or variants.
struct RunChange {
    std::string name;
    PerCall times;
    std::optional<double> percent;
    std::string verdict;
    bool regressed = false;
};

struct SessionDiff {
    /// Where several pairs of runs were compared: all of them, and the one that the rest is about.
    std::vector<RunChange> runs;
    std::string run;

    PerCall call;
    /// Both runs measured a GPU, so nodes and ops are compared by the GPU's time too, not the host's.
    std::optional<PerCall> gpuBusy;
    /// The runs' calls are not alike, or are not marked, so the GPU's busy time is what counts.
    bool judgedByGpu = false;
    bool bySteps = false; ///< Its times are of steps, and its functions are their kinds.
    /// Why the times say nothing of a regression; empty when they do.
    std::string incomparable;
    /// The two times differ by more than calls of one run do, and than two like processes do.
    bool isBeyondNoise = false;
    /// A run has too few calls for its noise to be known.
    bool isNoiseUnknown = false;
    std::vector<std::string> caveats;      ///< Sentences on how far the change can be trusted.
    std::vector<FunctionChange> functions; ///< The costliest first.
    std::vector<std::string> unpaired;     ///< Sentences on calls that have no like in the other run.
    /// Both runs have graphs. Without that there are no groups, guards or nodes here.
    bool graphs = false;

    std::vector<FactChange> environment;
    std::optional<std::pair<WarmUp, WarmUp>> warmUps; ///< Unless a run is imported, or has no call.
    std::optional<std::pair<Launches, Launches>> launches;
    /// Of two previews for one GPU: its busy time, or the host's floor where that is longer.
    std::optional<std::pair<Estimated, Estimated>> estimates;
    std::optional<MemoryChange> memory;
    std::vector<LoneGroup> groupsGained;
    std::vector<LoneGroup> groupsLost;
    std::vector<LoneBreak> breaksGained; ///< These three need Dynamo's plans on both sides.
    std::vector<LoneBreak> breaksLost;
    std::optional<std::pair<int, int>> recompilations; ///< In A and in B.
    std::vector<CacheMiss> cacheMisses;
    std::vector<GuardChange> guardFailures; ///< From here on, largest change first.
    std::vector<TimeChange> nodes;
    std::vector<TimeChange> ops;
    std::vector<TimeChange> kernels;

    const char* unit() const { return bySteps ? "step" : "call"; }
    const PerCall& judged() const { return judgedByGpu && gpuBusy ? *gpuBusy : call; }
    /// Positive when B is slower. Empty when the times are incomparable.
    std::optional<double> changePercent() const;
    /// "slower", "faster" or "within noise". Empty when the times are incomparable.
    std::string verdict() const;
    /// "B has 1 new graph break.", or empty unless B breaks in a new place or recompiles more often.
    std::string compileRegression(bool ofBreaks = true, bool ofRecompilations = true) const;
    /// The warm-ups and the launches, side by side.
    std::vector<FactChange> figuresInWords() const;
    /// The two times and their difference, in a sentence.
    std::string headline() const;
    /// The other time, and the caveats or why there is no verdict. It may be empty.
    std::string remarks() const;
};

/// `rivals` is the number of pairs of runs that are compared at once.
SessionDiff diffRuns(const run::Run& a, const run::Run& b, int rivals = 1);

/// 1.12 gives "+12%", and 25 "25×".
std::string formatFactor(double factor);
/// "+1.20 ms", "-812 ns"
std::string formatChange(double nanoseconds);
/// "+12%" or "25×"; "new" or "gone" where only one run has it.
std::string formatRelativeChange(const TimeChange& row);
/// A dash where the run does not have it.
std::string formatSpent(const Spent& spent);

} // namespace fusescope::analysis
