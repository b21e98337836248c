#include "core/analysis/job/straggler.h"

#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/scope.h"
#include "core/ir/source.h"
#include "core/run/range_roles.h"
#include "core/support/text.h"

#include <algorithm>
#include <ranges>

namespace fusescope::analysis {

namespace {

std::string opInWords(const run::Run& run, run::NameId name, ir::NodeId node) {
    const std::string line = node != 0 ? ir::sourceLabel(run.program, node) : "";
    return concat(run.trace.names[name], line.empty() ? "" : " at ", line);
}

} // namespace

Doing doingBetween(const run::Run& run, std::int64_t from, std::int64_t to) {
    const run::Trace& trace = run.trace;
    const Scope scope{.from = from, .to = to};
    std::map<run::NameId, std::int64_t> kernels;
    std::map<run::NameId, std::pair<std::int64_t, ir::NodeId>> ops;
    std::vector<run::Event> outermost;
    run::NameId range = 0;
    const auto add = [&](const Seen& seen) {
        const run::Event& event = seen.event;
        const std::string& name = trace.names[event.name];
        if (!scope.holds(seen) || run::isCollectiveEvent(name, event.onGpu()))
            return;
        if (event.onGpu()) {
            kernels[event.name] += scope.timeOf(event);
        } else if (run::roleOfRange(name) == run::RangeRole::Op &&
                   (seen.parent == nullptr || seen.parent->atenOp == nullptr)) {
            ops[event.name] = {ops[event.name].first + scope.timeOf(event), event.node};
            outermost.push_back(event);
        } else if ((event.kind == run::EventKind::Range || event.kind == run::EventKind::Phase) &&
                   2 * scope.timeOf(event) > to - from && !name.starts_with("ProfilerStep")) {
            range = event.name; // The last to start is the innermost.
        }
    };
    walkEvents(run, add, pagesOf(run, scope));
    std::int64_t onGpuNs = 0;
    std::int64_t inOpsNs = 0;
    for (const auto& entry : kernels)
        onGpuNs += entry.second;
    for (const auto& entry : ops)
        inOpsNs += entry.second.first;
    if (2 * onGpuNs > to - from) {
        const auto longest =
            std::ranges::max_element(kernels, {}, [](const auto& each) { return each.second; });
        return {"its GPU was still working, most of all in " + shortKernelName(trace.names[longest->first]),
                true};
    }
    if (2 * inOpsNs > to - from) {
        const auto [name, spent] =
            *std::ranges::max_element(ops, {}, [](const auto& each) { return each.second.first; });
        return {"its host was running ops, most of all " + opInWords(run, name, spent.second), true};
    }
    if (range != 0)
        return {"its host was in " + trace.names[range]};
    // The op that ends the longest pause tells which lines to look at.
    std::ranges::sort(outermost, {}, &run::Event::start);
    outermost.push_back({.start = to, .end = to});
    const run::Event* next = &outermost.back();
    for (std::int64_t longest = 0, busyUntil = from; const run::Event& op : outermost) {
        if (op.start - busyUntil > longest)
            std::tie(longest, next) = std::pair(op.start - busyUntil, &op);
        busyUntil = std::max(busyUntil, op.end);
    }
    return {"its host was outside any op, in Python or asleep, until " +
            (next == &outermost.back() ? "that collective" : opInWords(run, next->name, next->node))};
}

std::optional<Finding> findStraggler(std::span<const run::Run> runs, const Collectives& collectives) {
    if (!collectives.straggler)
        return std::nullopt;
    const std::size_t slow = *collectives.straggler;
    const Collectives::Rank& rank = collectives.ranks[slow];
    const run::Run& run = runs[rank.run];
    // Each step's longest wait, or each collective's where there are no steps.
    std::map<Id, const Collectives::Match*> worst;
    const Collectives::Match* longest = nullptr;
    for (const Collectives::Match& match : collectives.matches) {
        const auto own = std::ranges::find(match.members, slow, &Collectives::Member::rank);
        if (own == match.members.end())
            continue;
        const Collectives::Match*& ofStep = worst[own->event->step != 0        ? own->event->step
                                                  : run.trace.calls.size() > 2 ? own->event->call
                                                                               : own->event->event];
        ofStep = ofStep == nullptr || match.waitNs > ofStep->waitNs ? &match : ofStep;
        if (match.members[match.last].rank == slow && (longest == nullptr || match.waitNs > longest->waitNs))
            longest = &match;
    }
    const std::int64_t leastNs = run.gpuMeasured ? 0 : 10'000'000;
    const auto isLate = [&](const auto& each) {
        return each.second->culprit == slow && each.second->waitNs > leastNs;
    };
    // A rank may have turned slow only in the course of the job.
    bool isLasting = false;
    for (std::int64_t steps = 0, late = 0; const auto& each : worst | std::views::reverse) {
        late += isLate(each) ? 1 : 0;
        ++steps;
        isLasting = isLasting || (steps >= 3 && 5 * late >= 4 * steps && 3 * steps >= std::ssize(worst));
    }
    if (longest == nullptr || !isLasting)
        return std::nullopt;
    const Census::Collective& arrival = *longest->members[longest->last].event;
    const Collectives::Row& row = collectives.rows[longest->row];
    const Doing doing = doingBetween(run, arrival.start - longest->waitNs, arrival.start);
    const std::string advice =
        doing.isInOps
            ? concat("Compare it with another rank: fusescope diff SESSION SESSION --run-a ",
                     rank.run == 0 ? 2 : 1, " --run-b ", rank.run + 1,
                     ". The same kernels taking longer mean a slow GPU, and more work means uneven batches.")
            : "Look there for what only this rank does, such as logging or saving a checkpoint, or does "
              "more slowly, such as loading its data.";
    return Finding{.code = "slow-rank",
                   .title = concat(capitalized(rank.name), " holds the others up"),
                   .message =
                       concat("It came last to ", plural(rank.cameLast, "collective"), ", and others waited ",
                              formatDuration(rank.causedNs),
                              " for it, or for ranks that it had delayed. The longest wait was ",
                              formatDuration(longest->waitNs), " in ", row.op,
                              row.source.empty() ? "" : " at ", row.source, ". Meanwhile ", doing.words, '.'),
                   .advice = advice + " A faster network would not help.",
                   .source = row.source,
                   .stakeNs = std::min(rank.causedNs, rank.spanNs)};
}

} // namespace fusescope::analysis
