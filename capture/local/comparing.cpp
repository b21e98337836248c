// Compares variants of a model. Each is first recorded alone. Then all are loaded into workers that record
// nothing, and take turns in short rounds, so that a slow spell of the machine meets them all.

#include "capture/local/conversion.h"
#include "capture/local/recording.h"
#include "capture/local/worker.h"
#include "capture/protocol/protocol.h"
#include "core/analysis/facts/warm_up.h"
#include "core/run/spellings.h"
#include "core/run/variant.h"
#include "core/support/error.h"
#include "core/support/median.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "sessions/session.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <list>
#include <random>

namespace fusescope::capture {
namespace {

using run::Outcome;
using run::Run;

// A round gives each variant a short turn, so that all of them meet the same noise.
constexpr std::int64_t turnNs = 20'000'000;
constexpr std::int64_t timePerVariantNs = 3'000'000'000;
constexpr std::int64_t maxCallsPerTurn = 200;
constexpr std::int64_t minRounds = 10;
constexpr std::int64_t maxRounds = 30;
/// Variants that cannot be loaded together are each loaded this often, so that no slow spell meets just one.
constexpr std::int64_t visits = 3;

const std::string& timedInputs(const Run& run) {
    return run.trace.calls[run.trace.calls.size()].inputs;
}

/// One variant, from its recording to its last round.
class Contestant {
public:
    Contestant(const Job& job, const std::string& variant) : job_(job), name_(variant) {
        const run::Variant parts(variant);
        job_.request.settings.variant = parts.converts() ? parts.changesInWords() : variant;
        job_.scratch = scratch_ / "";
        conversion_ = parts.converts() ? parts.compiler() : "";
    }

    const Run& run() const { return run_; }
    bool isSound() const { return run_.outcome == Outcome::Completed; }
    Run takeRun() {
        run_.setup.applied = run_.setup.variant = name_;
        run_.measurements = {};
        if (isSound())
            run_.measurements.add(measured_);
        return std::move(run_);
    }

    /// Only the baseline's UserError is the user's to hear of: the model or the inputs are unusable.
    void record(const Run* baseline) {
        run_.name = job_.request.settings.target.title();
        if (baseline != nullptr && job_.request.inputs.empty())
            job_.request.inputs = {timedInputs(*baseline)};
        if (std::string& device = job_.request.settings.device;
            baseline != nullptr && device == "auto" && usesCompile(job_))
            device = nameOf(baseline->device);
        try {
            std::optional<Conversion> converted;
            if (!conversion_.empty())
                converted.emplace(job_, conversion_, true);
            // With no limit of time, since a variant that was not checked must not win.
            if (usesCompile(job_) && !job_.request.settings.noValues)
                job_.request.verify = true;
            run_ = capture::record(job_);
            if (converted)
                converted->describe(run_);
        } catch (const UserError& error) {
            if (baseline == nullptr)
                throw;
            run_.frontend = baseline->frontend;
            run_.device = baseline->device;
            fail(Outcome::Raised, error.what());
        }
    }

    void measureError() {
        if (usesCompile(job_) || job_.request.settings.noValues) {
            measured_ = run_.measurements.empty() ? run::Measurement() : run_.measurements[1];
            return;
        }
        attempt([&] {
            std::vector<std::string> calls = warmUpCalls(run_);
            calls.push_back(timedInputs(run_));
            Worker worker(job_);
            worker.open("check");
            const nlohmann::json reply =
                worker.ask({{"request", "error"}, {"calls", protocol::callsToJson(calls)}});
            const nlohmann::json& error = reply.at("largest_error");
            measured_.largestError =
                error.is_null() ? INFINITY : error.get<double>(); // JSON has no infinity.
            addMismatches(reply);
            // This tells a fusion that is wrong from one that only rounds differently.
            if (measured_.largestError > 0 && !run_.program.groups.empty())
                addMismatches(worker.ask({{"request", "verify"},
                                          {"calls", protocol::callsToJson({timedInputs(run_)})},
                                          {"skip", nlohmann::json::array()},
                                          {"unoptimized", true},
                                          {"expected", ""},
                                          {"save_to", ""}}));
        });
    }

    /// Starts its process, and takes the plan to where it has settled.
    void load() {
        attempt([&] {
            timer_.emplace(job_).open("time");
            measured_.warmUpNs = 0;
            for (const std::string& spec : warmUpCalls(run_))
                measured_.warmUpNs += time(spec, 1, false).front();
            // This worker found its kernels in the cache, so it is the recorded calls that tell of compiling.
            if (const analysis::WarmUp recorded(run_); usesCompile(job_) && recorded.compileNs > 0)
                measured_.warmUpNs = recorded.settleNs;
            time(timedInputs(run_), 1, false);
            callNs_ = std::max<std::int64_t>(time(timedInputs(run_), 2, true).back(), 1);
            callsPerTurn_ = std::clamp<std::int64_t>(turnNs / callNs_, 1, maxCallsPerTurn);
        });
    }
    void unload() { timer_.reset(); }
    /// Forgets that load() failed.
    void pardon() { fail(Outcome::Completed, {}); }
    void warn(const std::string& text) { run_.warnings.add(text); }
    std::int64_t turnLengthNs() const { return callNs_ * (callsPerTurn_ + 1); }

    void takeTurn() {
        attempt([&] {
            // The first call finds the caches, and the cores, as the last variant left them.
            std::vector<std::int64_t> times = time(timedInputs(run_), callsPerTurn_ + 1, true);
            times.erase(times.begin());
            measured_.roundsNs.push_back(median(std::move(times)));
        });
    }

private:
    void addMismatches(const nlohmann::json& reply) {
        for (run::Mismatch mismatch : reply.at("mismatches")) {
            mismatch.call = run_.trace.calls.size();
            if (run_.program.groups.has(mismatch.group) || mismatch.stage == "CUDA graph")
                run_.mismatches.add(std::move(mismatch));
        }
    }

    std::vector<std::int64_t> time(const std::string& spec, std::int64_t calls, bool isSettled) {
        return timer_
            ->ask({{"request", "time"},
                   {"inputs", protocol::inputsToJson(spec)},
                   {"calls", calls},
                   {"settled", isSettled}})
            .at("times_ns");
    }

    void attempt(const std::function<void()>& step) {
        try {
            if (isSound())
                step();
        } catch (const CaptureEnded& ended) {
            fail(ended.outcome, ended.what());
        } catch (const UserError& error) {
            fail(Outcome::Raised, error.what());
        }
    }

    void fail(Outcome outcome, const std::string& why) {
        run_.outcome = outcome;
        run_.error = why;
        timer_.reset();
    }

    TemporaryFolder scratch_;
    Job job_;
    std::string name_;
    std::string conversion_;
    Run run_;
    run::Measurement measured_;
    std::optional<Worker> timer_;
    std::int64_t callNs_ = 1;
    std::int64_t callsPerTurn_ = 1;
};

bool hasEndedEarly(const std::list<Contestant>& contestants) {
    for (const Contestant& each : contestants)
        if (endsEverything(each.run().outcome) || (!each.isSound() && &each == &contestants.front()))
            return true;
    return false;
}

/// Returns false, with none loaded, if one fails only because of the others: they do not fit in memory
/// together, or the GPU is in exclusive mode and serves one process at a time.
bool loadTogether(const std::vector<Contestant*>& contestants) {
    for (Contestant* each : contestants) {
        each->load();
        if (each->isSound() || each == contestants.front() || endsEverything(each->run().outcome))
            continue;
        std::ranges::for_each(contestants, &Contestant::unload);
        each->pardon();
        each->load();
        each->unload();
        if (each->isSound())
            return false;
        std::vector<Contestant*> rest = contestants;
        std::erase(rest, each);
        return loadTogether(rest);
    }
    return true;
}

void timeInRounds(const Job& job, std::list<Contestant>& contestants) {
    std::vector<Contestant*> order;
    for (Contestant& each : contestants)
        if (each.isSound())
            order.push_back(&each);
    const bool areTogether = loadTogether(order);
    const std::int64_t longestTurnNs = std::ranges::max(order, {}, &Contestant::turnLengthNs)->turnLengthNs();
    const std::int64_t rounds = std::clamp(timePerVariantNs / longestTurnNs, minRounds, maxRounds);
    const std::int64_t roundsAtOnce = areTogether ? 1 : (rounds + visits - 1) / visits;
    std::mt19937_64 random(job.request.settings.seed);
    for (std::int64_t done = 0; done < rounds && !hasEndedEarly(contestants); done += roundsAtOnce) {
        job.report(concat("Timing: round ", done + 1, " of ", rounds));
        std::ranges::shuffle(order, random);
        for (Contestant* each : order) {
            if (!areTogether)
                each->load();
            for (std::int64_t round = done; round < std::min(rounds, done + roundsAtOnce); ++round)
                each->takeTurn();
            if (!areTogether)
                each->unload();
        }
    }
    if (!areTogether)
        contestants.front().warn(
            "The variants could not be loaded together, so they were timed one after "
            "another. A change in the machine's speed meanwhile can pass for a difference.");
}

} // namespace

sessions::Session compare(const Job& job) {
    std::vector<std::string> names = job.request.variants;
    const char* first = usesCompile(job) ? "eager" : "unoptimized";
    for (const std::string& name : names)
        run::Variant(name).requireFits(usesCompile(job));
    if (const auto baseline = std::ranges::find(names, first); baseline != names.end())
        names.erase(baseline);
    names.insert(names.begin(), first);

    // Each variant's saved graph would take the last one's place in the window, so only progress is passed
    // on.
    std::string current;
    Job quieter = job;
    quieter.callbacks.graphSaved = nullptr;
    quieter.callbacks.progress = [&](const std::string& text) {
        job.report(concat(current, current.empty() ? "" : ": ", text));
    };

    std::list<Contestant> contestants;
    for (const std::string& name : names) {
        if (hasEndedEarly(contestants))
            break;
        current = name;
        const Run* baseline = contestants.empty() ? nullptr : &contestants.front().run();
        Contestant& added = contestants.emplace_back(quieter, name);
        added.record(baseline);
        added.measureError();
    }
    current.clear();
    if (!hasEndedEarly(contestants) && contestants.front().run().device != run::Device::Preview)
        timeInRounds(quieter, contestants);

    sessions::Session session;
    for (Contestant& each : contestants)
        session.runs.push_back(each.takeRun());
    return session;
}

} // namespace fusescope::capture
