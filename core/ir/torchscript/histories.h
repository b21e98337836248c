#pragma once

#include "core/ir/torchscript/matching.h"
#include "core/ir/torchscript/pass_names.h"

#include <deque>
#include <memory>
#include <unordered_map>

namespace fusescope::ir::text {

struct Step {
    PassNames::Pass pass;
    std::shared_ptr<const WrittenGraph> graph; ///< The step before's, if nothing changed.
};

/// The graphs that one graph went through, which become a plan.
struct History {
    std::vector<Step> steps;
    std::vector<Group> kernels; ///< Only their sources, in the order of compiling.
    bool isPrinted = false;     ///< Its steps are named by whatever text stood before them.
};

/// Sorts a text's graphs into histories. A log interleaves those of many executors, most of them PyTorch's
/// own.
class HistorySorter {
public:
    /// `heading` is the text before the graph, and `line` its first.
    void addGraph(std::string_view heading, const Line& line, WrittenGraph graph);
    /// A line of the log that is not in a graph.
    void addMessage(std::string_view text);
    /// A whole message with a loop nest or CUDA source.
    void addKernel(std::string_view message);

    /// The model's own comes first.
    std::vector<History> finish() &&;

private:
    enum class Phase { Unknown, Unoptimized, Profiling, Optimizing };

    struct Track {
        History history;
        Fingerprint latest;
        PassNames names;
        bool isExecutors = false;
        bool isFinished = false;
    };
    struct Open {
        Track* track;
        Phase phase;
    };

    void addExecutorGraph(std::string_view heading, WrittenGraph graph);
    void addPassGraph(std::string_view heading, std::string_view file, WrittenGraph graph);
    Track& close(Phase phase, const WrittenGraph& graph);
    /// The unfinished track that this graph is most like, or a new one.
    Track& trackFor(const WrittenGraph& graph, bool amongExecutors);
    void append(Track& track, PassNames::Pass pass, WrittenGraph graph);

    std::deque<Track> tracks_;
    std::vector<Open> open_; ///< Executors at work, the innermost last.
    std::string_view address_;
    std::unordered_map<std::string_view, Track*> byAddress_;
    Track* lastFused_ = nullptr;
    Track printed_; ///< Graphs that are no pass's, for a text that has no others.
};

} // namespace fusescope::ir::text
