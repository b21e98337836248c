// The host is one chain of moments: its launches, and the starts and ends of its waits. Its threads share the
// chain, since Python's and autograd's take turns. A piece of work follows its launch and the work before it
// on its stream. A trace does not say which stream waits for which, so work that is launched after a call to
// wait for an event also follows whatever had been launched on each other stream, and did end before it.
//
// Of a task's causes, the one that came last keeps the delay that was measured. The others get a usual one,
// and come to matter when a remedy moves that cause earlier.

#include "core/analysis/facts/replay_builder.h"

#include "core/analysis/sums/cache.h"
#include "core/support/text.h"

namespace fusescope::analysis {
namespace {

constexpr std::int64_t usualLaunchNs = 8000;
constexpr std::int64_t usualGapNs = 1500;
/// A launch blocks while the driver's queue is full.
constexpr std::int64_t blockedLaunchNs = 100'000;
constexpr std::ptrdiff_t fullQueue = 500;

} // namespace

Replay::Builder::Builder(const run::Run& run, std::int64_t device, Window window, Replay& replay)
    : run_(run), device_(device), window_(window), tasks_(replay.tasks_), hostWork_(replay.hostWork_),
      roles_(run.trace.names.size() + 1) {}

Replay::Builder::Role Replay::Builder::roleOf(const run::Event& event) {
    std::optional<Role>& known = roles_[event.name];
    if (!known) {
        const std::string& name = run_.trace.names[event.name];
        const std::optional<Part> part = partOfHostRange(name);
        known = part == Part::Loading                                     ? Role::Loading
                : part == Part::Compiling                                 ? Role::Compiling
                : blocksForGpu(name) && event.kind == run::EventKind::Api ? Role::Wait
                : name.ends_with("StreamWaitEvent")                       ? Role::StreamWait
                : contains(name, "): ") || name.starts_with("<built-in") || name.starts_with("nn.Module: ")
                    ? Role::Python
                    : Role::Other;
    }
    return event.kind == run::EventKind::Phase ? Role::Compiling : *known;
}

void Replay::Builder::read(const Seen& seen) {
    const run::Event& event = seen.event;
    if (event.onGpu())
        return readWork(seen);
    if (event.start >= window_.to || event.end < window_.from)
        return;
    const Role role = roleOf(event);
    if (role == Role::Loading || role == Role::Compiling)
        ranges_[role].emplace_back(event.start, event.end);
    if (event.start < window_.from)
        return;
    hostWork_.pythonCalls += role == Role::Python ? 1 : 0;
    hostWork_.ops += event.kind == run::EventKind::Op ? 1 : 0;
    if (role == Role::StreamWait)
        streamWaits_.push_back(event.start);
    if (role != Role::Wait)
        return;
    const Seen* op = seen.outerOp();
    Call& call = calls_[seen.id];
    call.task = {event.start, event.end, seen.id, op != nullptr ? op->id : 0,
                 op != nullptr ? op->event.name : 0};
    call.thread = event.track;
    call.blocks = true;
}

void Replay::Builder::readWork(const Seen& seen) {
    const run::Trace& trace = run_.trace;
    const run::Event& event = seen.event;
    const Seen* launch = seen.launch();
    const std::int64_t launched = launch != nullptr ? launch->event.start : event.start;
    const bool isLaunchedHere = launch != nullptr && launched >= window_.from;
    if (run::ownerOf(trace, event.track) != device_ || launched >= window_.to ||
        (!isLaunchedHere && event.end <= window_.from))
        return;
    const run::NameId op =
        seen.op != nullptr && seen.op->event.kind == run::EventKind::Op ? seen.op->event.name : 0;
    const auto [part, isNew] = parts_.try_emplace({event.name, op}, Part::Copies);
    if (isNew && event.kind == run::EventKind::Kernel)
        part->second = partOfKernel(trace.names[event.name], op != 0 ? trace.names[op] : std::string_view());
    works_.push_back({{std::max(event.start, window_.from), std::max(event.end, window_.from), seen.id, 0,
                       event.name, event.node, part->second},
                      event.track,
                      isLaunchedHere ? launch->id : 0,
                      event.launch != 0 && trace.launches[event.launch].inGraph});
    if (!isLaunchedHere)
        return;
    const Seen* outer = seen.outerOp();
    Call& call = calls_[launch->id];
    call.task = {launched,
                 launch->event.end,
                 launch->id,
                 outer != nullptr ? outer->id : 0,
                 outer != nullptr ? outer->event.name : 0,
                 launch->event.node};
    call.thread = launch->event.track;
    call.ownWorkEnd = event.kind == run::EventKind::Memcpy ? event.end : INT64_MAX;
    launchers_.insert(call.thread);
}

std::optional<std::size_t> Replay::Builder::lastEnded(const Stream& stream, std::int64_t by,
                                                      std::int64_t launchedBy) const {
    const auto ended =
        std::ranges::upper_bound(stream.tasks, by, {}, [&](std::size_t at) { return tasks_[at].end; }) -
        stream.tasks.begin();
    const auto count =
        std::min(ended, std::ranges::upper_bound(stream.launched, launchedBy) - stream.launched.begin());
    return count > 0 ? std::optional(stream.tasks[count - 1]) : std::nullopt;
}

void Replay::Builder::addMoment(Task moment, std::optional<std::int64_t> waitingSince) {
    const std::int64_t before = tasks_[lastMoment_].end;
    moment.start = moment.end = std::max(moment.start, before);
    moment.causes = {{lastMoment_, moment.start - before}};
    std::optional<std::size_t> awaited;
    for (const auto& [id, stream] : streams_)
        if (const auto last = waitingSince ? lastEnded(stream, moment.start, *waitingSince) : std::nullopt)
            awaited = !awaited || tasks_[*last].end > tasks_[*awaited].end ? last : awaited;
    if (awaited && tasks_[*awaited].end > before)
        moment.causes = {{*awaited, moment.start - tasks_[*awaited].end},
                         {lastMoment_, std::min(moment.start - before, usualGapNs)}};
    else if (awaited)
        moment.causes.push_back({*awaited, std::min(moment.start - tasks_[*awaited].end, usualGapNs)});
    const std::int64_t delayNs = moment.causes[moment.causes.front().task == lastMoment_ ? 0 : 1].delayNs;
    moment.compilingNs = std::min(delayNs, spans_[Role::Compiling].lengthWithin(before, moment.start));
    moment.loadingNs =
        std::min(delayNs - moment.compilingNs, spans_[Role::Loading].lengthWithin(before, moment.start));
    hostWork_.ns += delayNs - moment.compilingNs - moment.loadingNs;
    lastMoment_ = tasks_.size();
    tasks_.push_back(std::move(moment));
}

void Replay::Builder::addWork(const Work& work) {
    Task task = work.task;
    Stream& own = streams_[work.stream];
    const Call* launch = work.launch != 0 ? &calls_.at(work.launch) : nullptr;
    const std::int64_t before = own.launched.empty() ? INT64_MIN : own.launched.back();
    const std::int64_t launched = std::max(launch != nullptr ? launch->task.start : window_.from - 1, before);
    if (launch != nullptr || own.tasks.empty())
        task.causes.push_back({launch != nullptr ? launch->moment : 0, usualLaunchNs});
    if (!own.tasks.empty())
        task.causes.push_back({own.tasks.back(), usualGapNs});
    const auto lastWait = std::ranges::upper_bound(streamWaits_, launched);
    const bool followsWait = lastWait != streamWaits_.begin() && *std::prev(lastWait) > before;
    for (const auto& [id, other] : streams_)
        if (id != work.stream && (followsWait || work.inGraph || launch == nullptr))
            if (const auto last = lastEnded(other, task.start,
                                            followsWait && !work.inGraph ? *std::prev(lastWait) : launched))
                task.causes.push_back({*last, usualGapNs});
    for (Task::Cause& cause : task.causes)
        cause.delayNs = std::min(cause.delayNs, task.start - tasks_[cause.task].end);
    std::ranges::stable_sort(task.causes, std::greater(), [&](const Task::Cause& cause) {
        return std::pair(tasks_[cause.task].end + cause.delayNs, tasks_[cause.task].part.has_value());
    });
    task.causes.front().delayNs = task.start - tasks_[task.causes.front().task].end;
    own.tasks.push_back(tasks_.size());
    own.launched.push_back(launched);
    tasks_.push_back(std::move(task));
}

void Replay::Builder::build() {
    const Census& census = censusOf(run_);
    std::int64_t lastWork = window_.to;
    for (const std::vector<Census::Count>* turns : {&census.calls, &census.steps})
        for (const Census::Count& turn : *turns)
            if (turn.start < window_.to &&
                (&turn != turns->data() || (census.calls.size() == 1 && census.steps.size() == 1)))
                lastWork = std::max(lastWork, turn.gpuEnd);
    // A trace without steps is cut where its window ends, and the GPU is seldom more than a window behind.
    lastWork =
        std::min(lastWork, window_.to + std::max<std::int64_t>(window_.to - window_.from, 2'000'000'000));
    walkEvents(
        run_, [this](const Seen& seen) { read(seen); },
        pagesOf(run_, {.from = window_.from, .to = lastWork}));
    for (auto& [role, ranges] : ranges_)
        spans_[role] = TimeSpans(std::move(ranges));
    std::erase_if(calls_, [&](const auto& each) { return !launchers_.contains(each.second.thread); });

    std::vector<std::int64_t> launches;
    std::vector<std::int64_t> starts;
    for (const Work& work : works_)
        if (work.launch != 0) {
            launches.push_back(calls_.at(work.launch).task.start);
            starts.push_back(work.task.start);
        }
    std::ranges::sort(launches);
    if (window_.isOfWork && !works_.empty())
        window_.from = std::min(works_.front().task.start, launches.empty() ? INT64_MAX : launches.front());
    tasks_.push_back({window_.from, window_.from});

    // At one time a call starts, then work does, and last a wait ends.
    enum Turn { CallStarts, WorkStarts, WaitEnds };
    std::vector<std::tuple<std::int64_t, Turn, std::int64_t>> order;
    for (const auto& [id, call] : calls_) {
        const std::int64_t start = call.task.start;
        const auto queued = (std::ranges::lower_bound(launches, start) - launches.begin()) -
                            (std::ranges::lower_bound(starts, start) - starts.begin());
        const bool isLong = call.task.end - start >= blockedLaunchNs;
        order.emplace_back(start, CallStarts, id);
        if (call.blocks || (isLong && (call.ownWorkEnd <= call.task.end || queued >= fullQueue)))
            order.emplace_back(call.task.end, WaitEnds, id);
    }
    // The GPU's clock can be a little ahead of the host's.
    std::map<run::TrackId, std::int64_t> latest;
    for (std::int64_t at = 0; const Work& work : works_) {
        std::int64_t& time = latest.try_emplace(work.stream, INT64_MIN).first->second;
        time = std::max({time, work.task.start, work.launch != 0 ? calls_.at(work.launch).task.start : time});
        order.emplace_back(time, WorkStarts, at++);
    }
    std::ranges::sort(order);
    for (const auto& [time, turn, id] : order) {
        if (turn == WorkStarts) {
            addWork(works_[id]);
            continue;
        }
        Call& call = calls_.at(static_cast<run::EventId>(id));
        Task moment = call.task;
        moment.start = time;
        addMoment(std::move(moment), turn == WaitEnds ? std::optional(call.task.start) : std::nullopt);
        call.moment = turn == CallStarts ? lastMoment_ : call.moment;
    }
    if (!window_.isOfWork)
        addMoment({window_.to}, std::nullopt);
}

} // namespace fusescope::analysis
