// Each event claims its stretch of time for one part. The parts then take their claims in order of
// precedence, each from what the earlier ones left, and dispatching gets the rest. So no moment is counted
// twice, and none is left out. Two claims reach into the past: work has been queued since its launch, and a
// pause counts once it has lasted. A cut stays behind both.

#include "core/analysis/sums/partition.h"

#include "core/analysis/sums/cache.h"

namespace fusescope::analysis {

Shares Partition::Piece::within(std::int64_t start, std::int64_t end) const {
    Shares shares;
    for (std::size_t part = 0; part < partCount && start < end; ++part)
        shares.ns.at(part) = parts.at(part).lengthWithin(start, end);
    return shares;
}

Partition::Partition(const run::Run& run, std::int64_t device, std::function<void(const Example&)> onExample)
    : trace_(run.trace), device_(device), isImported_(run.isImported()),
      onExample_(std::move(onExample)), isItsHost_{true}, byName_(trace_.names.size() + 1) {
    constexpr std::int64_t profilersProcess = -1; // Kineto puts its own overhead there.
    const auto& launchers = censusOf(run).launchers;
    const auto processes = launchers.find(device);
    for (const run::Track& track : trace_.tracks)
        isItsHost_.push_back(processes == launchers.end() || track.owner == profilersProcess ||
                             std::ranges::count(processes->second, track.owner) > 0);
}

std::optional<Part> Partition::claimByName(const run::Event& event) const {
    const std::string& name = trace_.names[event.name];
    if (const auto part = partOfHostRange(name))
        return part;
    if (device_ == cpuDevice)
        return partOfOp(name);
    return event.kind == run::EventKind::Api && blocksForGpu(name) ? std::optional(Part::Waiting)
                                                                   : std::nullopt;
}

std::optional<Part> Partition::claimOf(const Seen& seen) {
    const run::Event& event = seen.event;
    if (event.kind == run::EventKind::Kernel) {
        const run::NameId op =
            seen.op != nullptr && seen.op->event.kind == run::EventKind::Op ? seen.op->event.name : 0;
        const auto [known, isNew] = byKernelAndOp_.try_emplace(std::int64_t{event.name} << 32 | op);
        if (isNew)
            known->second =
                partOfKernel(trace_.names[event.name], op != 0 ? trace_.names[op] : std::string_view());
        return known->second;
    }
    if (event.onGpu())
        return Part::Copies;
    if (event.kind == run::EventKind::Phase)
        return Part::Compiling;
    if (event.kind == run::EventKind::Node)
        return std::nullopt;
    std::optional<std::optional<Part>>& known = byName_[event.name];
    if (!known)
        known = claimByName(event);
    return !*known && event.kind == run::EventKind::Api && event.durationNs() >= longPauseNs ? Part::Waiting
                                                                                             : *known;
}

/// On the CPU, an op inside another is a part of that one.
bool Partition::isInsideWork(const Seen& seen) {
    for (const Seen* outer = device_ == cpuDevice ? seen.parent : nullptr; outer != nullptr;
         outer = outer->parent)
        if (const std::optional<Part> part = claimOf(*outer); part && part != Part::Optimizer)
            return true;
    return false;
}

void Partition::claimPauseUntil(std::int64_t now) {
    if (now - inOpsUntil_ >= longPauseNs)
        claimsOf(Part::OutsideOps).emplace_back(inOpsUntil_, now);
}

void Partition::add(const Seen& seen) {
    const run::Event& event = seen.event;
    if (event.onGpu() ? run::ownerOf(trace_, event.track) != device_ : !isItsHost_[event.track])
        return;
    const Seen* launch = event.onGpu() ? seen.launch() : nullptr;
    // Nothing that the trace shows can have held up a stream's first work on an idle GPU for so long.
    if (event.onGpu() && streamsUsed_.insert(event.track).second && launch != nullptr && isImported_)
        if (const std::int64_t since = std::max(launch->event.end, lastWork);
            event.start - since >= leastUntracedNs)
            claimsOf(Part::Untraced).emplace_back(since, event.start);
    if (const std::optional<Part> part = claimOf(seen); part && !isInsideWork(seen)) {
        const Example own{*part, seen.id, event, seen.step};
        claimsOf(*part).emplace_back(event.start, event.end);
        onExample_(own);
        if (!isIdle(*part)) {
            ++works;
            firstWork = std::min(firstWork, event.start);
            lastWork = std::max(lastWork, event.end);
            started_.push_back(
                {own, launch != nullptr ? Example{*part, launch->id, launch->event, launch->step} : own});
        }
    }
    if (launch != nullptr) {
        claimsOf(Part::Queued).emplace_back(launch->event.end, event.start);
    } else if (!event.onGpu() && event.kind != run::EventKind::Range && event.end > event.start &&
               (seen.parent == nullptr || seen.parent->event.kind == run::EventKind::Range)) {
        claimPauseUntil(event.start);
        inOpsUntil_ = std::max(inOpsUntil_, event.end);
    }
}

Partition::Piece Partition::cut(std::int64_t now, std::int64_t earliestLaunch) {
    claimPauseUntil(now);
    Piece piece{done_, std::max(done_, std::min(now - longPauseNs, earliestLaunch - 1))};
    done_ = piece.to;
    TimeSpans left({{piece.from, piece.to}});
    claimsOf(Part::Dispatching) = left.spans();
    for (std::size_t part = 0; part < partCount; ++part) {
        std::vector<TimeSpans::Span>& claims = claimed_.at(part);
        if (claims.empty())
            continue;
        const TimeSpans claimed(std::move(claims));
        TimeSpans rest = left.without(claimed);
        piece.parts.at(part) = left.without(rest);
        left = std::move(rest);
        claims = {std::ranges::upper_bound(claimed.spans(), done_, {}, &TimeSpans::Span::second),
                  claimed.spans().end()};
    }
    blameLaunches(piece);
    return piece;
}

void Partition::blameLaunches(const Piece& piece) {
    for (const Part part : {Part::Queued, Part::OutsideOps, Part::Dispatching}) {
        const TimeSpans& idle = piece.parts.at(static_cast<std::size_t>(part));
        if (idle.spans().empty())
            continue;
        for (const auto& [work, launch] : started_)
            if (idle.reaches(launch.event.start - 1, work.event.start)) {
                Example example = part == Part::Queued ? work : launch;
                example.part = part;
                onExample_(example);
            }
    }
    std::erase_if(started_, [&](const Started& each) { return each.work.event.start <= done_; });
}

} // namespace fusescope::analysis
