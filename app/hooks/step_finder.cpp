// Until something better is heard of, each outermost call begins a step. An optimizer's step, a profiler's or
// the program's own mark ends one instead, and the first of those also takes in the steps that it shows to
// have been its parts, such as the micro-batches of an accumulated gradient.
//
// Between two steps of an optimizer, a call without gradients may be a teacher's, which is a part of the
// step, or an evaluation, which is a step of its own. It is an evaluation if nothing has been called with
// gradients since the optimizer's step, and it is of a model that is trained or that has been called already.

#include "app/hooks/step_finder.h"

#include <algorithm>
#include <utility>

namespace fusescope::hooks {
namespace {

using sessions::StepRecord;

constexpr int mostAbsorbed = 256;
constexpr int mostOptimizersInStep = 8;
/// An optimizer that steps so often while the last one of the round does not has taken its place.
constexpr int mostStepsInRound = 16;
constexpr std::size_t mostRemembered = 4096;

} // namespace

StepFinder::StepFinder(const std::string& path, Settings settings, Listener listener)
    : file_(path), settings_(settings), listener_(std::move(listener)) {}

bool StepFinder::beginsStep(const Callee& callee) {
    if (open_ && callee.part != 0 && callee.identity == latest_.identity &&
        callee.hasGrad == latest_.hasGrad && !partsInStep_.empty() && !partsInStep_.contains(callee.part))
        return false;
    if (lead_ == Lead::Calls || !open_)
        return true;
    if (lead_ == Lead::Hand)
        return false;
    const int times = ++calledInStep_[callee.identity];
    if (times > std::max(mostAbsorbed, 4 * mostCallsInStep_)) { // The loop that made the marks is over.
        lead_ = Lead::Calls;
        return true;
    }
    if (lead_ == Lead::Profiler)
        return false;
    const bool wasEvaluating = isEvaluating_;
    isEvaluating_ = !callee.hasGrad && !hasGradInStep_ &&
                    (wasEvaluating || times > 1 || trained_.contains(callee.identity));
    return wasEvaluating || isEvaluating_;
}

void StepFinder::beforeCall(const Callee& callee, std::uintptr_t thread) {
    if (lead_ == Lead::Optimizer && thread != leadThread_)
        return;
    isScript_ = callee.isScript;
    if (beginsStep(callee)) {
        close();
        stepsWithoutGrad_ = callee.hasGrad ? 0 : stepsWithoutGrad_ + 1;
        if (firstWithGrad_ == 0 || stepsWithoutGrad_ > 1)
            firstWithGrad_ = callee.hasGrad ? records_ + 1 : 0;
        open(lead_ != Lead::Calls && !isEvaluating_
                 ? marked_
                 : kinds_[{callee.name, callee.hasGrad, callee.isOneToken}]);
    }
    if (!open_)
        return;
    latest_ = callee;
    if (callee.part != 0)
        partsInStep_.insert(callee.part);
    finished_ -= std::exchange(mayBeSetUp_, false) ? 1 : 0;
    hasGradInStep_ = hasGradInStep_ || callee.hasGrad;
    if (callee.hasGrad && trained_.size() < mostRemembered)
        trained_.insert(callee.identity);
    if (open_->callee == 0) {
        open_->callee = callee.name;
        open_->flags |=
            (callee.hasGrad ? StepRecord::Grad : 0) | (callee.isOneToken ? StepRecord::OneToken : 0);
    }
}

void StepFinder::afterCall(bool isMainThread) {
    if (!open_)
        return;
    open_->returned = sessions::unixNs();
    if (isMainThread || lead_ != Lead::Calls)
        return;
    open_->flags |= StepRecord::EndsWithCall;
    if (std::exchange(mayHaveTimeline_, false))
        listener_({.step = records_ + 1});
}

void StepFinder::afterOptimizer(std::uintptr_t optimizer, std::uintptr_t thread) {
    if (open_)
        open_->flags |= StepRecord::Optimizer;
    if (lead_ == Lead::Hand)
        return;
    // Of several optimizers, the last to be seen for the first time ends each round.
    const bool isNew = !optimizers_.contains(optimizer);
    if (!isNew && optimizer != lastOptimizer_ && ++optimizers_[optimizer] <= mostStepsInRound)
        return;
    std::int32_t absorbed = 0;
    if (lead_ == Lead::Calls && firstWithGrad_ != 0 && records_ - firstWithGrad_ <= mostAbsorbed)
        absorbed = records_ - firstWithGrad_;
    else if (lead_ == Lead::Optimizer && isNew && optimizerEdges_ == 1 && !isEvaluating_ &&
             optimizers_.size() < mostOptimizersInStep)
        absorbed = 1;
    optimizerEdges_ += lead_ == Lead::Optimizer && absorbed != 0 ? 0 : 1;
    if (optimizers_.size() >= mostRemembered)
        optimizers_.clear();
    for (auto& entry : optimizers_)
        entry.second = 0;
    optimizers_[lastOptimizer_ = optimizer] = 0;
    leadThread_ = thread;
    endMarkedStep(Lead::Optimizer, absorbed);
}

void StepFinder::afterMark(bool isByHand) {
    if (!isByHand && lead_ > Lead::Profiler)
        return;
    const bool takesIn = isByHand && lead_ != Lead::Hand && records_ <= mostAbsorbed;
    const bool isFirst = records_ == 0;
    endMarkedStep(isByHand ? Lead::Hand : Lead::Profiler, takesIn ? std::max(records_ - 1, 0) : 0);
    mayBeSetUp_ = isFirst;
}

void StepFinder::endMarkedStep(Lead lead, std::int32_t absorbed) {
    if (records_ == 0)
        addRecord(settings_.beganAt, 0, 0);
    if (!open_)
        return;
    lead_ = lead;
    open_->flags |= lead == Lead::Optimizer ? StepRecord::Optimizer : StepRecord::Marked;
    open_->absorbed = absorbed;
    finished_ -= absorbed;
    for (const auto& entry : calledInStep_)
        mostCallsInStep_ = std::max(mostCallsInStep_, entry.second);
    if (absorbed != 0) // The steps that were taken in had their turns at a timeline.
        marked_ = {.seen = 1};
    kind_ = &marked_;
    isEvaluating_ = false;
    firstWithGrad_ = 0;
    close();
    open(marked_);
}

void StepFinder::close() {
    if (!open_)
        return;
    open_->end = sessions::unixNs();
    finished_ += open_->isEmpty() ? 0 : 1;
    if (watchesForSlowdowns_ && !open_->isEmpty())
        noteDuration(open_->end - open_->start);
    open_.reset();
    if (std::exchange(hasCompiled_, false)) {
        kind_->timelinesUntil = std::max(kind_->timelinesUntil, kind_->seen + record::timelinesInARow);
        kind_->graphsUntil = std::max(kind_->graphsUntil, kind_->seen + 1);
    }
    callsInLongestStep_ = std::max(callsInLongestStep_, calls_ - callsBeforeStep_);
    calledInStep_.clear();
    partsInStep_.clear();
    hasGradInStep_ = mayBeSetUp_ = false;
}

void StepFinder::noteDuration(std::int64_t ns) {
    constexpr std::int64_t leastRiseNs = 10'000'000;
    constexpr int leastInARow = 3;
    Kind& kind = *kind_;
    const bool isSlow = open_->timeline == 0 && ns > kind.usualNs + std::max(kind.usualNs / 2, leastRiseNs);
    kind.slowInARow = isSlow ? kind.slowInARow + 1 : 0;
    kind.usualNs = kind.slowInARow == leastInARow ? ns : std::min(kind.usualNs, ns);
    if (kind.slowInARow == leastInARow) {
        kind.timelinesUntil = std::max(kind.timelinesUntil, kind.seen + record::timelinesInARow);
        kind.slowInARow = 0;
    }
}

bool StepFinder::isOver() const {
    if (settings_.mostOptimizerSteps != 0 && optimizerEdges_ >= settings_.mostOptimizerSteps)
        return true;
    const bool mayBeMicroBatches = hasOptimizer_ && lead_ == Lead::Calls && firstWithGrad_ != 0 &&
                                   records_ - firstWithGrad_ <= mostAbsorbed;
    const bool awaitsMark = expectsMarks_ && lead_ != Lead::Hand && records_ <= mostAbsorbed;
    return settings_.mostSteps != 0 && !awaitsMark && finished_ >= settings_.mostSteps && !mayBeMicroBatches;
}

void StepFinder::open(Kind& kind) {
    kind_ = &kind;
    callsBeforeStep_ = calls_;
    // A program that compiles nothing has only its steps to be counted by.
    const std::int64_t done = calls_ > 0 ? calls_ : finished_;
    const bool isAsked = done < settings_.lastAsked && done + callsInLongestStep_ >= settings_.firstAsked;
    const bool isDue = ++kind.seen <= kind.timelinesUntil && timelinesLeft_ > 0;
    const Wish wish{records_ + 1, isAsked || isDue,
                    isDue && kind.seen <= kind.graphsUntil && graphsLeft_ > 0 && !isScript_, isOver()};
    const bool mustAsk = wish.timeline || mayHaveTimeline_ || wish.isOver;
    const std::int32_t timeline = mustAsk ? listener_(wish) : 0;
    if (wish.isOver)
        return;
    // A listener that was interrupted may have left one running, and is then negative.
    mayHaveTimeline_ = wish.timeline || timeline != 0;
    const bool isGranted = wish.timeline && timeline > 0;
    timelinesLeft_ -= isGranted && !isAsked ? 1 : 0;
    graphsLeft_ -= isGranted && wish.graph ? 1 : 0;
    if (isDue && !isGranted) {
        ++kind.timelinesUntil;
        kind.graphsUntil += wish.graph ? 1 : 0;
    }
    addRecord(sessions::unixNs(),
              (wish.timeline ? StepRecord::Wanted : 0) | (isGranted && wish.graph ? StepRecord::Graph : 0),
              isGranted ? timeline : 0);
    settings_.onStep(reinterpret_cast<std::uintptr_t>(&kind));
}

void StepFinder::noteLoss() {
    kind_->timelinesUntil = std::max(kind_->timelinesUntil + 1, kind_->seen + 3);
    if (open_ && (open_->flags & StepRecord::Graph) != 0)
        kind_->graphsUntil = std::max(kind_->graphsUntil, kind_->seen + 1);
}

void StepFinder::addRecord(std::int64_t start, std::int32_t flags, std::int32_t timeline) {
    open_ = file_.add();
    *open_ = {.start = start, .flags = flags, .timeline = timeline};
    ++records_;
}

} // namespace fusescope::hooks
