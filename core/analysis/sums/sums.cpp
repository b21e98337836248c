#include "core/analysis/sums/sums.h"

#include "core/analysis/names/work_kinds.h"
#include "core/analysis/sums/census.h"

namespace fusescope::analysis {

Tally& Tally::operator+=(const Tally& more) {
    if (count == 0 || std::pair(more.longestNs, -more.longest) > std::pair(longestNs, -longest)) {
        longest = more.longest;
        longestNs = more.longestNs;
    }
    first = count == 0 ? more.first : std::min(first, more.first);
    count += more.count;
    ns += more.ns;
    return *this;
}

std::size_t Adder::Hash::operator()(const EventClass& key) const {
    std::size_t hash = 0;
    for (const Id id : {key.name, key.node, key.graph, key.stream, key.op, key.outerOp})
        hash = hash * 1'000'003 + static_cast<std::size_t>(id);
    return hash;
}

std::vector<bool> Adder::blockingNames(const run::Trace& trace) {
    std::vector<bool> blocks{false};
    std::ranges::transform(trace.names, std::back_inserter(blocks), blocksForGpu);
    return blocks;
}

Adder::Adder(const run::Run& run, const std::vector<bool>& blocks, Scope scope)
    : run_(run), blocks_(blocks), scope_(std::move(scope)), statistics_(run.trace), gpu_(run.trace),
      waits_(run.trace) {}

std::size_t Adder::rowOf(const Seen& seen) {
    const run::Event& event = seen.event;
    EventClass key{
        .name = event.name,
        .node = event.node,
        .graph = seen.graph,
        .kind = event.kind,
        .inExecutor = seen.inExecutor,
        .inNode = seen.inNode,
        .inMatrixOp = seen.inMatrixOp,
        .isOuterMatrixOp = seen.inMatrixOp && (seen.parent == nullptr || !seen.parent->inMatrixOp),
        .isNested = seen.parent != nullptr && seen.parent->event.kind == event.kind,
        .isBlocking = event.kind == run::EventKind::Api && blocks_[event.name],
    };
    key.stream = event.onGpu() ? event.track : 0;
    key.isWaitOfProgram = key.isBlocking && isWaitOfProgram(run_, seen);
    if (seen.op != nullptr && (event.onGpu() || key.isBlocking)) {
        key.op = seen.op->event.name;
        key.outerOp = seen.outerOp()->event.name;
        key.inOp = seen.outerOp()->event.kind == run::EventKind::Op;
    }
    const auto [known, isNew] = positions_.try_emplace(key, rows_.size());
    if (isNew)
        rows_.push_back({key});
    return known->second;
}

void Adder::add(const Seen& seen) {
    if (!scope_.holds(seen))
        return;
    const run::Event& event = seen.event;
    const std::int64_t time = scope_.timeOf(event);
    const std::size_t at = rowOf(seen);
    static_cast<Tally&>(rows_[at]) += Tally{1, time, seen.id, seen.id, time};
    rows_[at].lastCall = std::max(rows_[at].lastCall, event.call);
    statistics_.add(seen, scope_);
    if (event.onGpu())
        return addWork(seen, at);
    if (rows_[at].isBlocking && seen.op != nullptr && !rows_[at].isNested && run_.gpuMeasured)
        waits_.addWait(event, at);
    if (event.node != 0 && !seen.inExecutor)
        rows_[at].ownNs += time;
    if (const Seen* outer = seen.parent; outer != nullptr && outer->event.node != 0 && !outer->inExecutor &&
                                         outer->event.track == event.track && scope_.holds(*outer))
        rows_[rowOf(*outer)].ownNs -= time;
}

void Adder::addWork(const Seen& work, std::size_t at) {
    const run::Trace& trace = run_.trace;
    Sums::Row& row = rows_[at];
    const std::int64_t gap = gpu_.add(work, scope_);
    row.idleBeforeNs += work.op != nullptr ? std::min(gap, work.op->event.durationNs()) : 0;
    if (run_.gpuMeasured)
        waits_.addWork(work);
    if (work.event.launch == 0)
        return;
    const run::Launch& launch = trace.launches[work.event.launch];
    const auto [x, y, z] = launch.grid;
    row.bytes += launch.bytes;
    row.inGraphs += launch.inGraph ? 1 : 0;
    row.tinyKernels +=
        x > 0 && !trace.gpus.empty() && 4.0 * x * y * z <= trace.gpus[1].multiprocessors ? 1 : 0;
}

Sums Adder::finish() {
    for (const auto& [at, cost] : waits_.finish())
        rows_[at].waits = cost;
    // A parent that starts after its child, as in a made-up file, has a row by now, and may never be counted.
    std::erase_if(rows_, [](const Sums::Row& row) { return row.count == 0; });
    std::ranges::sort(rows_, {}, &Sums::Row::first);
    return {std::move(rows_), statistics_.finish(), gpu_.finish()};
}

Sums addUp(const run::Run& run, const Scope& scope) {
    const std::vector<bool> blocks = Adder::blockingNames(run.trace);
    Adder adder(run, blocks, scope);
    walkEvents(
        run, [&](const Seen& seen) { adder.add(seen); }, pagesOf(run, scope));
    return adder.finish();
}

} // namespace fusescope::analysis
