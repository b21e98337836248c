#include "importers/recorded_steps.h"

#include "core/run/range_roles.h"
#include "core/run/steps.h"
#include "core/support/text.h"
#include "sessions/log/read_records.h"

#include <nlohmann/json.hpp>

#include <set>
#include <utility>

namespace fusescope::importers {
namespace {

using sessions::StepRecord;

bool has(const StepRecord& record, int flags) {
    return (record.flags & flags) != 0;
}

/// Nothing marks the end of a program's last step, so it lasts as long as its calls and their backward pass.
/// One that an exception ended lasts to its last op.
std::int64_t endOfLastStep(const run::Trace& trace, const run::Step& step, bool isCutShort) {
    std::int64_t end = step.end;
    for (run::CallId call = trace.calls.size(); call > 0 && trace.calls[call].start >= step.start; --call)
        end = std::max(end, trace.calls[call].end);
    for (const run::Event& event : trace.events)
        if (event.end > end &&
            (isCutShort ? event.kind == run::EventKind::Op
                        : run::roleOfRange(trace.names[event.name]) == run::RangeRole::Engine))
            end = event.end;
    return end;
}

/// What a step launches into a CUDA graph does not run.
void markCaptures(run::Trace& trace) {
    run::StepId since = 0;
    for (const run::Event& event : trace.events) {
        const run::StepId own = event.kind == run::EventKind::Api ? run::stepOf(trace, event) : 0;
        if (own == 0)
            continue;
        since = contains(trace.names[event.name], "StreamBeginCapture") ? own : since;
        if (since != 0 && contains(trace.names[event.name], "StreamEndCapture"))
            for (run::StepId step = std::exchange(since, 0); step <= own; ++step)
                trace.steps[step].warmUp = true;
    }
}

void finishSteps(run::Trace& trace) {
    markCaptures(trace);
    std::set<std::string_view> seen;
    for (run::StepId id = 1; id <= trace.steps.size(); ++id) {
        run::Step& step = trace.steps[id];
        step.finish = step.end;
        step.warmUp = seen.insert(step.kind).second || step.warmUp;
        const auto [first, last] = run::callsOfStep(trace, id);
        for (run::CallId at = first; at <= last; ++at) {
            run::Call& call = trace.calls[at];
            call.timelineLeftOut = step.timelineLeftOut;
            step.warmUp = step.warmUp || call.isWarmUp();
        }
    }
    for (run::EventId id = 1; id <= trace.events.size(); ++id) {
        run::Event& event = trace.events.change(id);
        const run::StepId step = run::stepOf(trace, event);
        if (event.onGpu() && step != 0)
            trace.steps[step].finish = std::max(trace.steps[step].finish, event.end);
        // A timeline starts with what its step does before its first call.
        if (event.call != 0 && trace.calls[event.call].timelineLeftOut &&
            run::stepAt(trace, trace.calls[event.call].start) != step)
            event.call = 0;
    }
}

} // namespace

RecordedSteps::RecordedSteps(std::filesystem::path folder, std::int64_t ranOutOfMemoryAt, bool wasStopped)
    : folder_(std::move(folder)), ranOutOfMemoryAt_(ranOutOfMemoryAt), wasStopped_(wasStopped),
      records_(sessions::readRecords<StepRecord>(folder_ / "steps.bin")) {
    std::ifstream log(folder_ / "steps.jsonl");
    for (std::string text; std::getline(log, text) && !log.eof();) {
        const nlohmann::json line = nlohmann::json::parse(text);
        if (line.at("table") == "callees")
            callees_.add({line.at("name"), line.at("is_script")});
        else if (line.at("table") == "ends")
            ends_[line.at("timeline")] = line.at("end_ns");
        else
            refusals_.emplace_back(line.at("step"), line.at("why"));
    }
    for (std::size_t at = 0; at < records_.size(); ++at) {
        Parts parts{at, at, records_[at]};
        while (!parts_.empty() && parts_.back().last + records_[at].absorbed >= at) {
            const Parts& before = parts_.back();
            parts.first = before.first;
            parts.whole.start = before.whole.start;
            parts.whole.callee = before.whole.callee != 0 ? before.whole.callee : parts.whole.callee;
            parts.whole.flags |= before.whole.flags;
            parts_.pop_back();
        }
        if (!parts.whole.isEmpty())
            parts_.push_back(parts);
    }
    // A program that marks the start of each step has only set itself up before the first mark.
    if (parts_.size() > 1 && parts_[0].whole.callee == 0 && !has(parts_[0].whole, StepRecord::Optimizer) &&
        parts_[1].whole.callee != 0)
        parts_.erase(parts_.begin());
}

bool RecordedSteps::isCutShort(const StepRecord& step) const {
    return step.end == 0 && (step.returned == 0 || ranOutOfMemoryAt_ > step.start);
}

bool RecordedSteps::hasEagerModel() const {
    return std::ranges::count(callees_, false, &Callee::isScript) > 0;
}

std::map<int, std::filesystem::path> RecordedSteps::timelines() const {
    std::map<int, std::filesystem::path> files;
    for (const Parts& parts : parts_)
        for (std::size_t at = parts.first; at <= parts.last; ++at)
            if (const int number = records_[at].timeline; number != 0 && !files.contains(number))
                files[number] = folder_ / concat("timeline-", number, ".json");
    return files;
}

std::vector<std::string> RecordedSteps::kinds() const {
    constexpr int ways = StepRecord::Grad | StepRecord::OneToken;
    std::map<std::string_view, std::set<int>> seen;
    const auto nameOf = [&](const StepRecord& step) {
        return callees_.has(step.callee) ? std::string_view(callees_[step.callee].name) : "step";
    };
    bool trains = false;
    for (const Parts& parts : parts_)
        if (has(parts.whole, StepRecord::Optimizer))
            trains = true;
        else
            seen[nameOf(parts.whole)].insert(parts.whole.flags & ways);
    std::vector<std::string> kinds;
    for (const Parts& parts : parts_) {
        const StepRecord& step = parts.whole;
        const std::string_view name = nameOf(step);
        const auto isSeen = [&](int way) { return seen.at(name).contains(way); };
        const std::size_t next = kinds.size() + 1;
        const bool isPrefill = next < parts_.size() && has(parts_[next].whole, StepRecord::OneToken) &&
                               nameOf(parts_[next].whole) == name;
        const bool missedOptimizer =
            trains && has(step, StepRecord::Grad) && (isCutShort(step) || (wasStopped_ && step.end == 0));
        if (has(step, StepRecord::Optimizer) || missedOptimizer)
            kinds.emplace_back("training");
        else if (has(step, StepRecord::Grad) || step.callee == 0)
            kinds.emplace_back(name);
        else if (isSeen(0) && (isPrefill || has(step, StepRecord::OneToken)))
            kinds.push_back(concat(seen.size() > 1 ? concat(name, ' ') : "",
                                   has(step, StepRecord::OneToken) ? "decode" : "prefill"));
        else if (isSeen(StepRecord::Grad))
            kinds.push_back(concat(name, " evaluation"));
        else
            kinds.emplace_back(trains && seen.size() == 1 ? "evaluation" : name);
    }
    return kinds;
}

void RecordedSteps::addTo(run::Run& run, std::int64_t origin, std::map<int, Coverage> read) const {
    run::Trace& trace = run.trace;
    for (const auto& [number, end] : ends_)
        if (read.contains(number))
            read[number].until = std::min(read[number].until, end - origin);
    const std::vector<std::string> names = kinds();
    for (const Parts& parts : parts_) {
        const StepRecord& whole = parts.whole;
        const bool isMarked = has(whole, StepRecord::Optimizer | StepRecord::Marked);
        const bool endsWithCall = whole.end == 0 || (has(whole, StepRecord::EndsWithCall) && !isMarked);
        run::Step step{.kind = names[trace.steps.size()],
                       .start = whole.start - origin,
                       .end = std::max(whole.start, endsWithCall ? whole.returned : whole.end) - origin,
                       .callNs = isMarked ? 0 : std::max<std::int64_t>(whole.returned - whole.start, 0),
                       // A preview has no times for the noting of its ops to spoil.
                       .warmUp = has(whole, StepRecord::Graph) && run.device != run::Device::Preview,
                       .unfinished = whole.end == 0,
                       .timelineLeftOut = has(whole, StepRecord::EndsWithCall) && isMarked};
        if (step.unfinished && !has(whole, StepRecord::EndsWithCall))
            step.end = endOfLastStep(trace, step, isCutShort(whole));
        for (std::size_t at = parts.first; at <= parts.last; ++at) {
            const auto coverage = read.find(records_[at].timeline);
            const std::int64_t end = at == parts.last ? step.end : records_[at].end - origin;
            step.timelineLeftOut =
                step.timelineLeftOut || coverage == read.end() || coverage->second.until < end;
        }
        trace.steps.add(std::move(step));
    }
    finishSteps(trace);
    warn(run, read);
}

run::StepId RecordedSteps::stepOfRecord(std::size_t record) const {
    const auto found = std::ranges::lower_bound(parts_, record - 1, {}, &Parts::last);
    return found == parts_.end() ? 0 : static_cast<run::StepId>(found - parts_.begin()) + 1;
}

void RecordedSteps::warn(run::Run& run, const std::map<int, Coverage>& read) const {
    const Table<run::Step>& steps = run.trace.steps;
    bool isExplained = false;
    for (const auto& [record, why] : refusals_) {
        // One that came after the last step took nothing.
        const run::StepId step = stepOfRecord(record);
        const int timeline = step != 0 ? records_[parts_[step - 1].last].timeline : 0;
        if (step != 0 && steps[step].timelineLeftOut && (timeline == 0 || read.contains(timeline)))
            run.warnings.add(concat("Step ", step, " has no whole timeline, since ", why,
                                    ". Later steps get one when they can."));
        isExplained = true;
    }
    std::map<int, std::pair<run::StepId, run::StepId>> lost;
    run::StepId interrupted = 0;
    for (run::StepId id = 1; id <= steps.size(); ++id) {
        const StepRecord& record = records_[parts_[id - 1].last];
        const auto coverage = read.find(record.timeline);
        if (record.timeline == 0)
            interrupted = interrupted == 0 && has(record, StepRecord::Wanted) ? id : interrupted;
        else if (coverage == read.end())
            lost.try_emplace(record.timeline, id, id).first->second.second = id;
        else if (coverage->second.isFull && steps[id].timelineLeftOut &&
                 steps[id].start <= coverage->second.until)
            run.warnings.add(concat("The timeline of step ", id, " was cut short at its limit of ",
                                    formatCount(run::mostRangesInTimeline), " ops."));
    }
    for (const auto& [number, range] : lost)
        run.warnings.add(
            concat("The timeline of ",
                   range.first == range.second ? concat("step ", range.first)
                                               : concat("steps ", range.first, " to ", range.second),
                   ends_.contains(number) ? " was lost to the program's profiler on another thread."
                                          : " was lost: the process ended before it was written."));
    if (interrupted != 0 && !isExplained)
        run.warnings.add(concat("Step ", interrupted, " has no timeline, since a signal came as it began."));
}

std::map<std::string, std::filesystem::path> RecordedSteps::graphs(const run::Trace& trace) const {
    std::map<std::string, std::filesystem::path> files;
    for (run::StepId id = 0; const Parts& parts : parts_) {
        const run::Step& step = trace.steps[++id];
        const std::filesystem::path file = folder_ / concat("ops-", parts.first + 1, ".json");
        const bool isWhole = parts.first == parts.last && !step.timelineLeftOut && !isCutShort(parts.whole);
        if (has(parts.whole, StepRecord::Graph) && (isWhole || !files.contains(step.kind)) && exists(file))
            files[step.kind] = file;
    }
    return files;
}

} // namespace fusescope::importers
