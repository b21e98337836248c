// Only calls that are alike are compared: those of one function, with the same inputs where both runs have
// them, and recorded in the same way, since a profiler can cost more than the call.
//
// A set of inputs that takes much of the time is judged by itself. The others are judged together, each call
// as a multiple of A's median for its inputs. So neither a run's mix of inputs nor a set with one call
// decides, and a program with a hundred small functions does not get a hundred chances of a false alarm.

#include "core/analysis/call_changes.h"

#include "core/analysis/facts/estimate.h"
#include "core/analysis/sums/cache.h"
#include "core/analysis/time_changes.h"
#include "core/run/steps.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::analysis {
namespace {

using namespace run;

/// Of a recording's time. Below it, two like processes differ by more than any limit that is worth setting.
constexpr double leastShareJudged = 0.02;
constexpr double leastShareOfOwnInputs = 0.1;

/// From the lightest.
enum class Recorded { TimeOnly, Nodes, InFull };

using Durations = std::vector<double>;
using ByInputs = std::map<std::string, Durations>;

struct Function {
    std::map<Recorded, ByInputs> times;
    std::int64_t calls = 0;
    double totalNs = 0;

    void add(Recorded how, const std::string& inputs, std::int64_t nanoseconds) {
        totalNs +=
            times[how][inputs].emplace_back(static_cast<double>(std::max<std::int64_t>(nanoseconds, 1)));
        ++calls;
    }
};
using Functions = std::map<std::string, Function>;

double totalOf(const Functions& functions) {
    double total = 0;
    for (const auto& entry : functions)
        total += entry.second.totalNs;
    return total;
}

bool hasRounds(const Run& run) {
    return !run.measurements.empty() && !run.measurements[1].roundsNs.empty();
}

Functions callTimes(const Run& run, bool inRounds) {
    const Trace& trace = run.trace;
    Functions functions;
    if (inRounds) {
        for (const std::int64_t time : run.measurements[1].roundsNs)
            functions[""].add(Recorded::TimeOnly, "", time);
        return functions;
    }
    const bool hasSteady = std::ranges::any_of(trace.calls, isSteady);
    for (CallId id = 1; id <= trace.calls.size(); ++id) {
        const Call& call = trace.calls[id];
        if (hasSteady ? isSteady(call) : id == trace.calls.size())
            functions[run.origin == Origin::Record ? call.inputs.substr(0, call.inputs.find('('))
                      : run.isImported()           ? inputsOf(run, id)
                                                   : ""]
                .add(call.timelineLeftOut                     ? Recorded::TimeOnly
                     : call.opsLeftOut || run.setup.nodesOnly ? Recorded::Nodes
                                                              : Recorded::InFull,
                     inputsOf(run, id), call.durationNs());
    }
    if (functions.empty() && !trace.events.empty())
        functions[""].add(Recorded::InFull, "", censusOf(run).whole.end - censusOf(run).whole.start);
    return functions;
}

/// Where each step is one compiled call, the calls know more: their inputs, and their backward graphs.
bool needsSteps(const Trace& trace) {
    return trace.steps.size() != trace.calls.size() || std::ranges::count(trace.steps, 0, &Step::callNs) > 1;
}

/// A step that only a call marks also holds however long the program idles before the next.
Functions stepTimes(const Trace& trace) {
    Functions kinds;
    for (StepId id = 1; id <= trace.steps.size(); ++id) {
        const Step& step = trace.steps[id];
        const auto [first, last] = callsOfStep(trace, id);
        if (!step.warmUp && (!step.unfinished || step.callNs > 0))
            kinds[step.kind].add(step.timelineLeftOut ? Recorded::TimeOnly : Recorded::InFull,
                                 first <= last ? trace.calls[first].inputs : "",
                                 step.callNs > 0 ? step.callNs : durationOf(trace, id));
    }
    return kinds;
}

Functions busyTimes(const Run& run) {
    Functions functions;
    for (const auto& [turn, time] : usualStepOf(run).busy)
        functions[""].add(Recorded::InFull,
                          !run.trace.steps.empty() ? run.trace.steps[turn].kind
                          : turn != 0              ? inputsOf(run, turn)
                                                   : "",
                          time);
    return functions;
}

Durations pooled(const ByInputs& sets) {
    Durations all;
    for (const auto& entry : sets)
        all.insert(all.end(), entry.second.begin(), entry.second.end());
    return all;
}

/// The lightest way that has enough calls in both, or else the one that has the most.
std::optional<Recorded> commonWay(const Function& a, const Function& b) {
    std::optional<Recorded> best;
    std::size_t most = 0;
    for (const auto& [how, sets] : a.times) {
        const auto other = b.times.find(how);
        const std::size_t calls =
            other == b.times.end()
                ? 0
                : std::min({pooled(sets).size(), pooled(other->second).size(), leastCallsForNoise});
        if (calls > most)
            std::tie(best, most) = std::pair(how, calls);
    }
    return best;
}

/// Calls that are judged together.
struct Pool {
    FunctionChange row;
    Durations a; ///< As multiples of A's median for their inputs.
    Durations b;
    double weight = 0;

    void add(const Durations& before, const Durations& after) {
        const double usual = median(before);
        const auto calls = static_cast<double>(before.size());
        for (const double time : before)
            a.push_back(time / usual);
        for (const double time : after)
            b.push_back(time / usual);
        weight += calls;
        row.median.aNs += usual * calls;
        row.median.bNs += median(after) * calls;
        row.total.aNs += std::accumulate(before.begin(), before.end(), 0.0);
        row.total.bNs += std::accumulate(after.begin(), after.end(), 0.0);
    }
};

class Pairing {
public:
    Pairing(Functions a, Functions b, bool isProgram)
        : a_(std::move(a)), b_(std::move(b)), totals_{totalOf(a_), totalOf(b_)}, isProgram_(isProgram) {
        if (a_.size() == 1 && b_.size() == 1) // It may have been renamed.
            b_ = {{a_.begin()->first, b_.begin()->second}};
        for (const auto& [name, function] : a_)
            if (b_.contains(name))
                pair(name, function, b_.at(name));
        noteLone(a_, b_, totals_.aNs, 'A');
        noteLone(b_, a_, totals_.bNs, 'B');
    }

    /// The costliest first.
    std::vector<FunctionChange> rows(int rivals) {
        std::vector<FunctionChange> rows;
        for (auto& [name, pool] : pools_) {
            FunctionChange& row = rows.emplace_back(pool.row);
            row.name = name;
            row.callsA = std::ssize(pool.a);
            row.callsB = std::ssize(pool.b);
            row.median = {row.median.aNs / pool.weight, row.median.bNs / pool.weight};
            row.usual = usualSlowdown(pool.a, pool.b, rivals * static_cast<int>(pools_.size()));
            row.inAll = totalSlowdown(pool.a, pool.b, rivals * static_cast<int>(pools_.size()));
            row.isNegligible = name == others && otherShare_ < leastShareJudged;
        }
        std::ranges::stable_sort(rows, std::greater(), [&](const FunctionChange& row) {
            return row.median.bNs * weights_[row.name];
        });
        return rows;
    }

    /// A call of A's mix, at each run's medians. Without a pair, each run's own median.
    PerCall perCall() const {
        if (calls_ == 0)
            return {medianOf(a_), medianOf(b_)};
        return {sum_.aNs / calls_, sum_.bNs / calls_};
    }
    double weightOf(const std::string& name) const { return weights_.at(name); }

    std::vector<std::string> unpaired;

private:
    static constexpr auto others = "the other functions";

    static double medianOf(const Functions& functions) {
        return functions.empty() ? 0 : median(pooled(functions.begin()->second.times.begin()->second));
    }

    void noteLone(const Functions& own, const Functions& other, double total, char side) {
        std::vector<std::string> names;
        double time = 0;
        for (const auto& [name, function] : own) {
            if (!other.contains(name)) {
                names.push_back(name.empty() ? "its model" : name);
                time += function.totalNs;
            }
        }
        if (time > leastShareJudged * total && !other.empty())
            unpaired.push_back(concat("Only ", side, " has steady calls of ", join(names, ", "), ", with ",
                                      formatShare(time / total), " of its time."));
    }

    void pair(const std::string& name, const Function& a, const Function& b) {
        const double share = std::max(a.totalNs / totals_.aNs, b.totalNs / totals_.bNs);
        const std::optional<Recorded> how = commonWay(a, b);
        if (!how && share >= leastShareJudged)
            unpaired.push_back(concat("The calls", name.empty() ? "" : " of " + name,
                                      " were not timed alike: more was recorded of ",
                                      a.times.begin()->first > b.times.begin()->first ? 'A' : 'B',
                                      "'s, which costs time."));
        if (!how)
            return;
        otherShare_ += share < leastShareJudged ? share : 0;
        const ByInputs& before = a.times.at(*how);
        const ByInputs& after = b.times.at(*how);
        const std::string whole = share < leastShareJudged ? others : name;
        const auto all = static_cast<double>(pooled(before).size());
        const auto add = [&](const std::string& pool, const Durations& first, const Durations& second) {
            // The calls that were recorded in another way count too, for how often the function is called.
            const double calls = static_cast<double>(a.calls) * static_cast<double>(first.size()) / all;
            pools_[pool].add(first, second);
            weights_[pool] += calls;
            sum_ = {sum_.aNs + median(first) * calls, sum_.bNs + median(second) * calls};
            calls_ += calls;
        };
        double shared = 0;
        for (const auto& [inputs, times] : before)
            shared += after.contains(inputs) ? static_cast<double>(times.size()) : 0;
        if (shared < (isProgram_ ? all / 2 : 1))
            return add(whole, pooled(before), pooled(after));
        for (const auto& [inputs, times] : before) {
            const auto other = after.find(inputs);
            if (other == after.end())
                continue;
            const double calls = static_cast<double>(a.calls) * static_cast<double>(times.size()) / all;
            const bool standsAlone =
                before.size() > 1 && std::min(times.size(), other->second.size()) >= leastCallsForNoise &&
                (!isProgram_ || median(other->second) * calls >= leastShareOfOwnInputs * totals_.aNs);
            add(standsAlone ? inputs : whole, times, other->second);
        }
    }

    Functions a_;
    Functions b_;
    PerCall totals_;
    bool isProgram_;
    std::map<std::string, Pool> pools_;
    std::map<std::string, double> weights_; ///< A's calls in each pool.
    PerCall sum_;
    double calls_ = 0;
    double otherShare_ = 0;
};

std::string whyUntimed(const Run& run, const char* side, double time) {
    if (run.outcome != Outcome::Completed)
        return concat(side, " did not complete.");
    if (time <= 0 && !run.trace.steps.empty())
        return concat(side, " has no steady step: it ended while warming up.");
    if (time <= 0)
        return concat("Nothing was timed in ", side, '.');
    if (!run.trace.calls.empty() && std::ranges::none_of(run.trace.calls, isSteady))
        return concat(side, " has no steady call: it ended while warming up.");
    return {};
}

std::string whyIncomparable(const Run& a, const Run& b, const PerCall& times) {
    for (const std::string& reason : {whyUntimed(a, "A", times.aNs), whyUntimed(b, "B", times.bNs)})
        if (!reason.empty())
            return reason;
    if (deviceKind(a) != deviceKind(b))
        return concat("A has ", deviceKind(a), " times and B has ", deviceKind(b), " times.");
    if (a.hasRun() != b.hasRun())
        return concat(a.hasRun() ? 'B' : 'A',
                      " has no profiler steps, so its time is the whole trace's and not one call's.");
    if (a.origin == Origin::Record && b.origin == Origin::Record && a.isVerified() != b.isVerified())
        return "The two were not timed alike: only one had its results checked while it ran.";
    return {};
}

/// Of the whole, in which each function counts with its time in A.
void judgeNoise(const Pairing& pairing, SessionDiff& diff) {
    Slowdown whole{0, 0, 0};
    double time = 0;
    for (const FunctionChange& row : diff.functions) {
        const double own = row.median.aNs * pairing.weightOf(row.name);
        whole = {0, whole.low + row.usual.low * own, whole.high + row.usual.high * own};
        time += own;
    }
    // The host's scheduler does not reach into kernels, so one sample of the GPU's time is enough.
    diff.isNoiseUnknown =
        !diff.judgedByGpu && std::ranges::none_of(diff.functions, &FunctionChange::showsNoise);
    const bool isSlower = diff.judged().bNs > diff.judged().aNs;
    diff.isBeyondNoise =
        !diff.isNoiseUnknown && (isSlower ? whole.low > time * noiseFloor : whole.high * noiseFloor < time);
    if (diff.isNoiseUnknown)
        diff.caveats.push_back(concat("Telling a change from noise takes ", leastCallsForNoise, " steady ",
                                      diff.unit(), "s in each run."));
    else if (!diff.isBeyondNoise && diff.judged().aNs != diff.judged().bNs)
        diff.caveats.push_back(concat("The change may be from ", formatFactor(whole.low / time), " to ",
                                      formatFactor(whole.high / time), '.'));
}

} // namespace

std::string deviceKind(const Run& run) {
    if (run.device == Device::Cuda || run.gpuMeasured)
        return "GPU";
    return run.device == Device::Preview ? "CPU (preview)" : "CPU";
}

void diffCalls(const Run& a, const Run& b, int rivals, SessionDiff& diff) {
    const bool inRounds = hasRounds(a) && hasRounds(b);
    const bool twoProfilers = a.isImported() != b.isImported();
    diff.bySteps =
        !a.trace.steps.empty() && !b.trace.steps.empty() && (needsSteps(a.trace) || needsSteps(b.trace));
    const auto timesOf = [&](const Run& run) {
        const bool hasOnlySteps = run.trace.calls.empty() && !run.trace.steps.empty();
        return diff.bySteps || hasOnlySteps ? stepTimes(run.trace) : callTimes(run, inRounds);
    };
    Pairing pairing(timesOf(a), timesOf(b), a.origin == Origin::Record);
    diff.call = pairing.perCall();
    if (a.gpuMeasured && b.gpuMeasured) {
        Pairing busy(busyTimes(a), busyTimes(b), a.origin == Origin::Record);
        diff.gpuBusy = busy.perCall();
        diff.judgedByGpu = twoProfilers || !a.hasRun();
        if (diff.judgedByGpu)
            pairing = std::move(busy);
    }
    diff.incomparable = whyIncomparable(a, b, diff.judged());
    if (!diff.incomparable.empty())
        return;
    diff.functions = pairing.rows(rivals);
    diff.unpaired = pairing.unpaired;
    if (diff.functions.empty()) {
        diff.incomparable = join(diff.unpaired, " ");
        return;
    }
    diff.caveats = diff.unpaired;
    judgeNoise(pairing, diff);
    if (a.device == Device::Preview)
        diff.caveats.emplace_back(
            "A preview computes its values on the CPU, so its times say nothing of what fusion gains.");
    if (!a.hasRun())
        diff.caveats.emplace_back("Neither trace has profiler steps, so each counts as one call.");
    if (twoProfilers && !diff.judgedByGpu)
        diff.caveats.emplace_back("Each includes the cost of its own profiler.");
    if (!twoProfilers && std::ranges::count(diff.environment, "inputs", &FactChange::key) > 0)
        diff.caveats.emplace_back("Their inputs differ.");
}

} // namespace fusescope::analysis
