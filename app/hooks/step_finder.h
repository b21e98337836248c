#pragma once

#include "app/record/timeline_budget.h"
#include "sessions/log/mapped_records.h"
#include "sessions/log/step_record.h"

#include <functional>
#include <map>
#include <set>

namespace fusescope::hooks {

/// Divides a running program into steps, and chooses those that get a timeline. It is not thread-safe.
class StepFinder {
public:
    struct Settings {
        std::int64_t beganAt = 0;    ///< Where the first step starts if no call marks it.
        std::int64_t firstAsked = 0; ///< Calls whose timelines are wanted too.
        std::int64_t lastAsked = 0;
        std::int64_t mostSteps = 0; ///< 0: any number.
        std::int64_t mostOptimizerSteps = 0;
        void (*onStep)(std::uintptr_t kind) = [](std::uintptr_t) {};
    };
    /// What an outermost call is of.
    struct Callee {
        std::int32_t name = 0; ///< A row of the log's "callees".
        std::uintptr_t identity = 0;
        /// Where one of a model's own methods calls its modules, as in Lightning, which of those. Otherwise
        /// 0.
        std::uintptr_t part = 0;
        bool isScript = false;
        bool hasGrad = false;
        bool isOneToken = false;
    };
    /// For the step that is about to begin.
    struct Wish {
        std::int32_t step = 0;
        bool timeline = false;
        bool graph = false;
        bool isOver = false; ///< The program has made as many steps as were asked for.
    };
    /// Acts between two steps. Returns the number of the timeline that then runs here, or 0.
    using Listener = std::function<std::int32_t(const Wish&)>;

    StepFinder(const std::string& path, Settings settings, Listener listener);

    /// The outermost call of a module or of compiled code.
    void beforeCall(const Callee& callee, std::uintptr_t thread);
    /// A thread that may never come back must not be left with a profiler.
    void afterCall(bool isMainThread);
    void afterOptimizer(std::uintptr_t optimizer, std::uintptr_t thread);
    /// fusescope.step(), or the step() of the program's own profiler.
    void afterMark(bool isByHand);

    /// Whatever was called before then is no part of a step that it ends.
    void noteNewOptimizer() {
        hasOptimizer_ = true;
        firstWithGrad_ = 0;
    }
    /// The program's text has fusescope.step() in it.
    void noteMarksToCome() { expectsMarks_ = true; }
    /// A rank that turns slow in the course of a job shows only in a timeline. This holds for the whole
    /// process, whose job may start before its first step.
    static void watchForSlowdowns() { watchesForSlowdowns_ = true; }
    void countCall() { ++calls_; }
    bool hasCompiled() const { return hasCompiled_; }
    void noteCompilation() { hasCompiled_ = true; }
    /// The running timeline was lost, so later steps take its place.
    void noteLoss();

private:
    /// What ends a step. Each gives way to those after it.
    enum class Lead { Calls, Profiler, Optimizer, Hand };
    struct Kind {
        std::int64_t seen = 0;
        std::int64_t timelinesUntil = record::timelinesInARow;
        std::int64_t graphsUntil = 2;
        std::int64_t usualNs = INT64_MAX / 2; ///< Its shortest step since the last slowdown.
        int slowInARow = 0;
    };

    bool beginsStep(const Callee& callee);
    void endMarkedStep(Lead lead, std::int32_t absorbed);
    void close();
    void noteDuration(std::int64_t ns);
    void open(Kind& kind);
    void addRecord(std::int64_t start, std::int32_t flags, std::int32_t timeline);
    bool isOver() const;

    sessions::MappedRecords<sessions::StepRecord> file_;
    Settings settings_;
    Listener listener_;

    Lead lead_ = Lead::Calls;
    std::uintptr_t leadThread_ = 0;
    std::shared_ptr<sessions::StepRecord> open_;
    std::int32_t records_ = 0;
    std::int64_t finished_ = 0;
    bool mayBeSetUp_ = false; ///< The first mark ended a step with no call in it.

    std::int32_t firstWithGrad_ = 0; ///< The record from which on the program may have been training.
    int stepsWithoutGrad_ = 0;
    std::set<std::uintptr_t> trained_;
    std::map<std::uintptr_t, int> calledInStep_;
    Callee latest_;
    std::set<std::uintptr_t> partsInStep_;
    int mostCallsInStep_ = 0;
    bool hasGradInStep_ = false;
    bool isEvaluating_ = false;
    std::map<std::uintptr_t, int> optimizers_; ///< How often each has stepped since a step ended.
    std::uintptr_t lastOptimizer_ = 0;
    int optimizerEdges_ = 0;
    bool hasOptimizer_ = false;
    bool expectsMarks_ = false;

    std::map<std::tuple<std::int32_t, bool, bool>, Kind> kinds_;
    Kind marked_{.seen = 1};
    Kind* kind_ = &marked_;
    bool isScript_ = false;
    bool hasCompiled_ = false;
    static inline bool watchesForSlowdowns_ = false;
    bool mayHaveTimeline_ = false;
    int timelinesLeft_ = record::mostTimelines;
    int graphsLeft_ = 24;
    std::int64_t calls_ = 0;
    std::int64_t callsBeforeStep_ = 0;
    std::int64_t callsInLongestStep_ = 1;
};

} // namespace fusescope::hooks
