#include "core/profiler/block_places.h"

#include "core/run/range_roles.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

namespace fusescope::profiler {
namespace {

using run::RangeRole;

struct NameFacts {
    RangeRole role = RangeRole::Other;
    Doing doing = Doing::Forward;
};

NameFacts factsOfName(std::string_view name) {
    const RangeRole role = run::roleOfRange(name);
    if (name.starts_with("FSDP::all_gather") || name.starts_with("FullyShardedDataParallel._pre_"))
        return {RangeRole::Other, Doing::Weights};
    if (name.starts_with("Optimizer.step"))
        return {RangeRole::Other, Doing::Optimizing};
    return {role, role == RangeRole::Engine ? Doing::Backward : Doing::Forward};
}

/// A backward pass is a run of autograd's functions with no other op between them.
class BackwardPasses {
public:
    void add(const run::Event& event, RangeRole role) {
        if (role == RangeRole::Engine)
            functions_.push_back({event.start, event.end});
        else if (role == RangeRole::Op || event.kind == run::EventKind::Node)
            opStarts_.push_back(event.start);
    }

    std::vector<run::MemorySpan> finish() {
        std::ranges::sort(functions_, {}, &run::MemorySpan::start);
        std::ranges::sort(opStarts_);
        std::vector<run::MemorySpan> passes;
        for (const run::MemorySpan& function : functions_) {
            const auto next =
                passes.empty() ? opStarts_.end() : std::ranges::upper_bound(opStarts_, passes.back().end);
            if (passes.empty() || (next != opStarts_.end() && *next < function.start))
                passes.push_back(function);
            else
                passes.back().end = std::max(passes.back().end, function.end);
        }
        return passes;
    }

private:
    std::vector<run::MemorySpan> functions_;
    std::vector<std::int64_t> opStarts_;
};

class PlaceFinder {
public:
    PlaceFinder(const run::Run& run, std::vector<BlockPlace>& places) : trace_(run.trace), names_(1) {
        for (BlockPlace& place : places) {
            byThread_[place.thread].push_back(&place);
            times_.push_back(place.time);
        }
        std::ranges::sort(times_);
        for (auto& entry : byThread_)
            std::ranges::sort(entry.second, {}, &BlockPlace::time);
        std::ranges::transform(trace_.names, std::back_inserter(names_), factsOfName);
        for (const ir::StepNode& node : run.program.stepNodes)
            if (node.isGraph)
                graphs_.insert(node.node);
        for (const ir::PlanTensor& tensor : run.program.tensors)
            writers_.insert(tensor.writer);
    }

    std::vector<run::MemorySpan> find() {
        const auto hasPlace = [&](const run::Stretch& page) {
            const auto first = std::ranges::lower_bound(times_, page.start);
            return first != times_.end() && *first <= page.end;
        };
        trace_.events.forEachOnPages(hasPlace, [&](run::EventId id, const run::Event& event) {
            if (event.onGpu() || event.kind == run::EventKind::Api)
                return;
            const auto own = byThread_.find(static_cast<std::int32_t>(trace_.tracks[event.track].number));
            if (own != byThread_.end())
                visit(id, event, own->second);
        });
        return passes_.finish();
    }

private:
    /// An event comes after those that enclose it.
    void visit(run::EventId id, const run::Event& event, const std::vector<BlockPlace*>& places) {
        const NameFacts facts = names_[event.name];
        const RangeRole role = event.kind == run::EventKind::Op ? facts.role : RangeRole::Other;
        passes_.add(event, role);
        const auto first = std::ranges::lower_bound(places, event.start, {}, &BlockPlace::time);
        for (auto at = first; at != places.end() && (*at)->time <= event.end; ++at) {
            BlockPlace& place = **at;
            place.doing = std::max(place.doing, facts.doing);
            if (role == RangeRole::Op && place.op == 0)
                place.op = event.name;
            if ((role == RangeRole::Function || role == RangeRole::Engine) && place.function == 0)
                place.function = event.name;
            place.node = event.node != 0 ? event.node : place.node;
            place.graph = graphs_.contains(event.node) ? event.node : place.graph;
            place.nodeEvent = event.kind == run::EventKind::Node ? id : place.nodeEvent;
        }
        if (event.kind == run::EventKind::Node && event.parent != 0 && writers_.contains(event.node))
            claimBuffers(id, event, {places.begin(), first});
    }

    /// Inductor allocates a kernel's buffers just before the kernel's mark.
    static void claimBuffers(run::EventId id, const run::Event& mark, std::span<BlockPlace* const> earlier) {
        for (auto at = earlier.rbegin(); at != earlier.rend(); ++at) {
            BlockPlace& place = **at;
            if (place.nodeEvent != mark.parent)
                break;
            place.node = place.isFree ? place.node : mark.node;
            place.nodeEvent = id;
        }
    }

    const run::Trace& trace_;
    std::map<std::int32_t, std::vector<BlockPlace*>> byThread_;
    std::vector<std::int64_t> times_;
    std::vector<NameFacts> names_; ///< By NameId.
    std::set<ir::NodeId> graphs_;
    std::set<ir::NodeId> writers_;
    BackwardPasses passes_;
};

} // namespace

std::vector<run::MemorySpan> findAmongEvents(const run::Run& run, std::vector<BlockPlace>& places) {
    return PlaceFinder(run, places).find();
}

} // namespace fusescope::profiler
