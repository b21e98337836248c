// A JIT log prints graph after graph without saying whose each one is. Most belong to PyTorch's own small
// functions, and their executors work in the middle of the model's. This file sorts the graphs into one track
// for each executor.
//
// Where the log has the executor's own headings, they nest like brackets: one heading opens a spell of work,
// and another closes it. `open_` is the stack of those spells, and a graph belongs to the innermost. An
// executor that comes back to optimize what it profiled is recognized by its address, if that was logged.
//
// Where neither helps, a graph joins the unfinished track whose last graph has the same parameters and the
// most ops in common with it. At the end, the track with the most ops from the user's files is taken to be
// the model.

#include "core/ir/torchscript/histories.h"

#include "core/ir/kinds.h"
#include "core/ir/torchscript/kernel_text.h"
#include "core/support/text.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace fusescope::ir::text {
namespace {

/// "## After fusion:" gives "After fusion".
std::string_view bare(std::string_view heading) {
    constexpr std::string_view marks = " \t:#*`=-";
    heading.remove_prefix(std::min(heading.size(), heading.find_first_not_of(marks)));
    return heading.substr(0, heading.find_last_not_of(marks) + 1);
}

/// How many ops come from the user's files. PyTorch compiles its own functions from strings, or from
/// torch/jit.
std::size_t userOps(const History& history) {
    std::unordered_set<std::size_t> ops;
    const WrittenGraph* last = nullptr;
    for (const Step& step : history.steps)
        if (std::exchange(last, step.graph.get()) != step.graph.get())
            for (const WrittenNode& node : step.graph->nodes)
                if (!node.place.empty() && !node.place.starts_with('<') &&
                    !contains(node.place, "/torch/jit/") && roleOf(node.kind) == Role::Op)
                    ops.insert(node.signature);
    return ops.size();
}

bool holds(const WrittenGraph& graph, bool (*isWanted)(std::string_view)) {
    return std::ranges::any_of(graph.nodes, isWanted, &WrittenNode::kind);
}

/// Where the log does not say which graph is the optimized one, or which the profiled, their nodes do.
void markStages(History& history) {
    const auto mark = [&](Stage stage, auto fits) {
        auto& steps = history.steps;
        if (std::ranges::any_of(steps, [&](const Step& step) { return step.pass.stage == stage; }))
            return;
        const auto found = std::find_if(steps.rbegin(), steps.rend(), [&](const Step& step) {
            return step.pass.stage == Stage::Step && fits(*step.graph);
        });
        if (found != steps.rend())
            found->pass.stage = stage;
    };
    mark(Stage::Optimized,
         [](const WrittenGraph& graph) { return holds(graph, isGroup) || holds(graph, isGuard); });
    mark(Stage::Profiled, [](const WrittenGraph& graph) {
        return holds(graph, isProfile) && !holds(graph, isGroup) && !holds(graph, isGuard);
    });
}

} // namespace

void HistorySorter::addGraph(std::string_view heading, const Line& line, WrittenGraph graph) {
    heading = bare(heading);
    if (line.file() == "profiling_graph_executor_impl.cpp") {
        addExecutorGraph(heading, std::move(graph));
    } else if (line.isLogged() && (heading.starts_with("After") || heading.starts_with("Before"))) {
        addPassGraph(heading, line.file(), std::move(graph));
    } else {
        constexpr std::size_t longestName = 48;
        const bool isName = !heading.empty() && heading.size() <= longestName;
        append(printed_,
               {isName ? std::string(heading) : concat("Graph ", printed_.history.steps.size() + 1)},
               std::move(graph));
    }
}

// An executor writes to the log twice: when it prepares a graph for profiling, and calls later when it
// optimizes that graph. Other executors may start and finish during either.
void HistorySorter::addExecutorGraph(std::string_view heading, WrittenGraph graph) {
    const auto end = [&](Phase phase, const char* name, Stage stage) {
        Track& track = close(phase, graph);
        track.isExecutors = phase != Phase::Unoptimized;
        track.isFinished = stage != Stage::Profiling;
        append(track, {name, stage}, std::move(graph));
    };
    if (heading.starts_with("NoOpt Graph"))
        return end(Phase::Unoptimized, "Unoptimized", Stage::Step);
    if (heading.starts_with("Profiled Graph"))
        return end(Phase::Profiling, "InsertProfiling", Stage::Profiling);
    if (heading.starts_with("Optimized SimpleExecutor Graph"))
        return end(Phase::Profiling, "Optimized", Stage::Optimized);
    if (heading.starts_with("Optimized Graph"))
        return end(Phase::Optimizing, "Optimized", Stage::Optimized);

    if (contains(heading, "beginning of runNooptPassPipeline")) {
        open_.push_back({&tracks_.emplace_back(), Phase::Unoptimized});
    } else if (heading.starts_with("Before inlining")) {
        open_.push_back({byAddress_[address_] = &tracks_.emplace_back(), Phase::Profiling});
    } else if (heading.starts_with("Before runProfilingOptimizations")) {
        Track* known = address_.empty() ? nullptr : byAddress_[address_];
        open_.push_back({known && !known->isFinished ? known : &trackFor(graph, true), Phase::Optimizing});
    } else if (open_.empty()) { // The log's start is missing.
        open_.push_back({&trackFor(graph, true), Phase::Unknown});
    }
    Track& track = *open_.back().track;
    track.isExecutors = open_.back().phase != Phase::Unoptimized;
    std::optional<PassNames::Pass> pass = track.names.after(heading);
    if (heading.starts_with(
            "After guardDifferentiableGraph")) // The only dump that shows those guards' fallbacks.
        pass = {"GuardDifferentiableGraph"};
    if (pass)
        append(track, *pass, std::move(graph));
}

void HistorySorter::addPassGraph(std::string_view heading, std::string_view file, WrittenGraph graph) {
    constexpr std::string_view after = "After ";
    PassNames::Pass pass{
        capitalized(std::string(heading.starts_with(after) ? heading.substr(after.size()) : heading))};
    if (!open_.empty()) {
        // The executor's own dumps show every pass but the fuser's steps, and passes also run on subgraphs.
        Track& track = *open_.back().track;
        if (contains(file, "fuser") && Fingerprint({&graph}).parameters() == track.latest.parameters())
            append(track, pass, std::move(graph));
        return;
    }
    Track& track = trackFor(graph, true);
    track.isFinished = !track.isExecutors && pass.name == "TExprFuser";
    append(track, pass, std::move(graph));
}

HistorySorter::Track& HistorySorter::close(Phase phase, const WrittenGraph& graph) {
    if (!open_.empty() && (open_.back().phase == phase ||
                           (open_.back().phase == Phase::Unknown && phase != Phase::Unoptimized))) {
        Track& track = *open_.back().track;
        open_.pop_back();
        return track;
    }
    return phase == Phase::Unoptimized ? tracks_.emplace_back() : trackFor(graph, phase == Phase::Optimizing);
}

HistorySorter::Track& HistorySorter::trackFor(const WrittenGraph& graph, bool amongExecutors) {
    // Folding constants and branches can take most of a small graph's ops.
    constexpr double leastLikeness = 0.25;
    constexpr std::size_t mostTracks = 4000;
    const Fingerprint print({&graph});
    Track* best = nullptr;
    std::pair<bool, double> bestScore{false, leastLikeness};
    for (std::size_t at = tracks_.size() - std::min(tracks_.size(), mostTracks); at < tracks_.size(); ++at) {
        Track& track = tracks_[at];
        if (track.isFinished || (track.isExecutors && !amongExecutors) ||
            track.latest.parameters() != print.parameters())
            continue;
        const std::pair score{track.isExecutors, track.latest.likeness(print)};
        if (score.second >= leastLikeness && score > bestScore) {
            best = &track;
            bestScore = score;
        }
    }
    return best ? *best : tracks_.emplace_back();
}

void HistorySorter::append(Track& track, PassNames::Pass pass, WrittenGraph graph) {
    std::vector<Step>& steps = track.history.steps;
    if (holds(graph, isFusionGroup))
        lastFused_ = &track;
    if (steps.empty() || *steps.back().graph != graph) {
        track.latest = Fingerprint({&graph});
        steps.push_back({std::move(pass), std::make_shared<const WrittenGraph>(std::move(graph))});
    } else if (!pass.onlyIfChanged) {
        steps.push_back({std::move(pass), steps.back().graph});
    }
}

void HistorySorter::addMessage(std::string_view text) {
    if (constexpr std::string_view running = "Running ProfilingGraphExecutorImpl "; text.starts_with(running))
        address_ = text.substr(running.size());
}

// A plan's groups are compiled straight after its last pass. A group's loop nest comes before its source.
void HistorySorter::addKernel(std::string_view message) {
    if (!lastFused_)
        return;
    std::vector<Group>& kernels = lastFused_->history.kernels;
    if (kernels.empty() || message.starts_with(loopNestHeading) || !kernels.back().source.empty())
        kernels.emplace_back();
    readKernelMessage(message, kernels.back());
}

std::vector<History> HistorySorter::finish() && {
    // Only the best kind that the text has is kept: executors' plans, else passes over the user's code.
    std::vector<std::pair<History*, std::size_t>> kept;
    int bestKind = 0;
    for (Track& track : tracks_) {
        const std::size_t ops = userOps(track.history);
        const int kind = track.isExecutors ? 2 : ops > 0 ? 1 : 0;
        if (track.history.steps.empty() || kind < bestKind)
            continue;
        if (std::exchange(bestKind, kind) < kind)
            kept.clear();
        kept.emplace_back(&track.history, ops);
    }
    if (std::vector<Step>& steps = printed_.history.steps; bestKind == 0 && !steps.empty()) {
        if (steps.size() == 1)
            steps[0].pass.name = "Printed";
        printed_.history.isPrinted = true;
        kept = {{&printed_.history, 0}};
    }
    // A fallback has only some of the model's ops, and a backward graph none.
    const auto model = std::ranges::max_element(kept, {}, [](const auto& entry) { return entry.second; });
    if (model != kept.end())
        std::rotate(kept.begin(), model, model + 1);
    std::vector<History> histories;
    for (const auto& [history, ops] : kept)
        markStages(histories.emplace_back(std::move(*history)));
    return histories;
}

} // namespace fusescope::ir::text
