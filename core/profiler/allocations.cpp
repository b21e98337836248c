// A block's kind is known outright where the recorder found it in a model or an optimizer, or saw autograd
// save it. Otherwise its life tells: what the forward pass makes and the backward pass frees is an
// activation, what the backward pass makes and leaves behind is a gradient, and what an optimizer makes and
// keeps is its state.
//
// A block that was made in a step with no timeline takes its place from its twin, which is the block with the
// same path in a step that has one.

#include "core/profiler/allocations.h"

#include "core/ir/running_modules.h"
#include "core/ir/source.h"
#include "core/profiler/block_places.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace fusescope::profiler {
namespace {

using run::Allocation;
using run::MemoryKind;
using run::MemorySpan;

/// The one of the sorted spans that holds the time, or null.
const MemorySpan* spanAround(const std::vector<MemorySpan>& spans, std::int64_t time) {
    const auto after = std::ranges::upper_bound(spans, time, {}, &MemorySpan::start);
    return after != spans.begin() && time <= std::prev(after)->end ? &*std::prev(after) : nullptr;
}

std::vector<MemorySpan> longSpans(const auto& spans) {
    std::vector<MemorySpan> kept;
    std::ranges::copy_if(spans, std::back_inserter(kept),
                         [](const auto& each) { return each.end > each.start; });
    return kept;
}

void rebase(LabelledLog& heard, std::int64_t origin) {
    const auto shift = [&](auto& row) {
        row.start -= origin;
        row.end = row.end == stillHeld ? run::neverFreed : row.end - origin;
    };
    std::ranges::for_each(heard.log.blocks, shift);
    std::ranges::for_each(heard.log.spans, shift);
    std::ranges::for_each(heard.backwardPasses, shift);
    for (RefusedBlock& refused : heard.log.refusals)
        shift(refused.asked);
    for (run::Reservation& reservation : heard.log.reservations)
        reservation.time -= origin;
}

class AllocationPlacer {
public:
    AllocationPlacer(run::Run& run, LabelledLog heard)
        : run_(run), program_(run.program), heard_(std::move(heard)), blocks_(heard_.log.blocks),
          spans_(longSpans(heard_.log.spans)), modules_(run.program) {
        for (const run::Step& step : run.trace.steps)
            steps_.push_back({step.start, run::neverFreed});
        for (run::CallId id = 1; id <= run.trace.calls.size() && run.trace.steps.empty(); ++id)
            steps_.push_back({run.trace.calls[id].start, run.trace.calls[id].end});
        for (Id id = 1; id <= run.trace.names.size(); ++id)
            names_.try_emplace(run.trace.names[id], id);
        for (const ir::Node& version : program_.versions)
            kinds_[version.id] = version.kind;
        for (Id id = 1; id <= program_.tensors.size(); ++id)
            if (const ir::PlanTensor& tensor = program_.tensors[id]; tensor.reuses != 0)
                reusedAs_[tensor.reuses] = id;
            else if (tensor.writer != 0)
                buffers_.emplace(tensor.writer, id);
    }

    void place() {
        const std::size_t granted = blocks_.size();
        for (const RefusedBlock& refused : heard_.log.refusals)
            blocks_.push_back(refused.asked);
        std::vector<BlockPlace> places;
        for (const Block& block : blocks_) {
            places.push_back({block.start, block.thread, false});
            places.push_back({block.end, block.freeingThread, true});
        }
        passes_ = heard_.backwardPasses.empty() ? findAmongEvents(run_, places) : heard_.backwardPasses;
        for (std::size_t at = 0; at < blocks_.size(); ++at)
            rows_.push_back(rowOf(blocks_[at], places[2 * at], places[2 * at + 1]));
        copyFromTwins();
        markUnfinishedActivations();

        run::Allocations& all = run_.trace.allocations = {};
        for (std::size_t at = 0; at < granted; ++at)
            all.blocks.add(rows_[at]);
        for (std::size_t at = granted; const RefusedBlock& refused : heard_.log.refusals) {
            const Allocation& row = rows_[at++];
            all.failures.add({row.start, row.device, row.bytes, refused.freeBytes, refused.limitBytes, row.op,
                              row.node, row.module, row.location});
        }
        for (const MemorySpan& span : heard_.log.spans)
            all.spans.add(span);
        for (const run::Reservation& reservation : heard_.log.reservations)
            all.reservations.add(reservation);
    }

private:
    run::NameId nameOf(std::string_view text) {
        const auto known = names_.find(text);
        if (text.empty() || known != names_.end())
            return text.empty() ? 0 : known->second;
        const run::NameId id = run_.trace.names.add(std::string(text));
        return names_[run_.trace.names[id]] = id;
    }

    const BlockLabel& labelOf(Id label) const {
        static const BlockLabel none;
        return heard_.labels.has(label) ? heard_.labels[label] : none;
    }

    Allocation rowOf(const Block& block, const BlockPlace& made, const BlockPlace& freed) {
        const BlockLabel& label = labelOf(block.label);
        Allocation row{.start = block.start, .end = block.end, .bytes = block.bytes, .device = block.device};
        if (row.isRest = block.is(Block::Rest); row.isRest)
            return row;
        row.kind = kindOf(block, std::max(made.doing, label.doing));
        row.op = made.op != 0 ? made.op : !label.op.empty() ? nameOf(label.op) : made.function;
        row.freedIn = freed.function != 0 ? freed.function
                      : freed.op != 0     ? freed.op
                                          : nameOf(labelOf(block.freeingLabel).op);
        row.node = made.node;
        ir::NodeId value = made.node;
        // What an op allocates itself, such as cuBLAS's workspace, is none of Inductor's buffers.
        if (const ir::PlanTensor* buffer = made.op == 0 ? bufferOf(row) : nullptr;
            buffer != nullptr && buffer->node != 0) {
            value = buffer->node;
            row.node = buffer->writer;
            row.op = nameOf(kinds_[value]);
        }
        const ir::LocationId ofNode = locationOf(value);
        row.location = ofNode != 0 ? ofNode : label.location;
        row.module = program_.modules.has(block.module)        ? block.module
                     : value != 0 && !program_.modules.empty() ? modules_.of(value, made.graph)
                                                               : 0;
        return row;
    }

    ir::LocationId locationOf(ir::NodeId node) {
        const auto [known, isNew] = locations_.try_emplace(node);
        if (const auto stack = isNew ? ir::stackOf(program_, node) : std::vector<Id>(); !stack.empty())
            known->second = stack.front();
        return known->second;
    }

    /// Which of its kernel's buffers it is. One that outlives the plan is known by what it held last.
    const ir::PlanTensor* bufferOf(const Allocation& row) const {
        const auto [first, last] = buffers_.equal_range(row.node);
        const auto nearest = std::ranges::min_element(first, last, {}, [&](const auto& each) {
            return std::abs(program_.tensors[each.second].bytes - row.bytes);
        });
        if (nearest == last)
            return nullptr;
        Id buffer = nearest->second;
        while (row.kind != MemoryKind::Temporary && reusedAs_.contains(buffer))
            buffer = reusedAs_.at(buffer);
        return &program_.tensors[buffer];
    }

    MemoryKind kindOf(const Block& block, Doing doing) const {
        if (block.is(Block::Claimed))
            return block.kind;
        if (doing == Doing::Weights || doing == Doing::Workspace)
            return doing == Doing::Weights ? MemoryKind::Parameter : MemoryKind::Other;
        const MemorySpan* madeIn = spanAround(passes_, block.start);
        if (madeIn == nullptr && doing == Doing::Forward &&
            (block.is(Block::Saved) || spanAround(passes_, block.end) != nullptr))
            return isInStep(block.start) ? MemoryKind::Activation : MemoryKind::Other;
        const auto nextPass = std::ranges::upper_bound(passes_, block.start, {}, &MemorySpan::start);
        if (!block.is(Block::Counted) && doing == Doing::Optimizing &&
            block.end > (nextPass != passes_.end() ? nextPass->start : run::neverFreed - 1))
            return MemoryKind::Optimizer;
        if (!block.is(Block::Counted) && madeIn != nullptr && block.end > madeIn->end)
            return MemoryKind::Gradient;
        return isLongLived(block) || !isInStep(block.start) ? MemoryKind::Other : MemoryKind::Temporary;
    }

    bool isInStep(std::int64_t time) const { return steps_.empty() || spanAround(steps_, time) != nullptr; }

    /// It outlives its step. Nothing can tell that in the last one.
    bool isLongLived(const Block& block) const {
        const auto next = std::ranges::upper_bound(steps_, block.start, {}, &MemorySpan::start);
        return steps_.empty() ? block.end == run::neverFreed
                              : next != steps_.end() && block.end > next->start;
    }

    void copyFromTwins() {
        std::map<std::pair<int, std::uint64_t>, const Allocation*> twins;
        const auto isSeen = [&](const Allocation& row) { return spanAround(spans_, row.start) != nullptr; };
        for (std::size_t at = 0; at < rows_.size(); ++at)
            if (isSeen(rows_[at]) && blocks_[at].path != 0 && rows_[at].end != rows_[at].start)
                twins[{rows_[at].device, blocks_[at].path}] = &rows_[at];
        for (std::size_t at = 0; at < rows_.size(); ++at) {
            Allocation& row = rows_[at];
            const auto found = isSeen(row) ? twins.end() : twins.find({row.device, blocks_[at].path});
            if (found == twins.end())
                continue;
            const Allocation& twin = *found->second;
            row.op = twin.op;
            row.freedIn = twin.freedIn;
            row.node = twin.node;
            row.location = row.location != 0 ? row.location : twin.location;
            row.module = row.module != 0 ? row.module : twin.module;
            row.kind = blocks_[at].is(Block::Claimed) ? row.kind : twin.kind;
        }
    }

    /// A snapshot that ends in a forward pass does not show what its backward pass would have freed.
    void markUnfinishedActivations() {
        std::set<Id> labels;
        for (std::size_t at = 0; at < rows_.size() && !heard_.backwardPasses.empty(); ++at) {
            const bool isUnfinished = rows_[at].start > passes_.back().end;
            if (rows_[at].kind == MemoryKind::Activation)
                labels.insert(blocks_[at].label);
            else if (isUnfinished && blocks_[at].label != 0 && labels.contains(blocks_[at].label) &&
                     (rows_[at].end == run::neverFreed || isAliveAtRefusal(rows_[at])))
                rows_[at].kind = MemoryKind::Activation;
        }
    }

    bool isAliveAtRefusal(const Allocation& row) const {
        return !heard_.log.refusals.empty() && row.isAliveAt(heard_.log.refusals.back().asked.start);
    }

    run::Run& run_;
    const ir::Program& program_;
    LabelledLog heard_;
    std::vector<Block>& blocks_;
    std::vector<Allocation> rows_; ///< One for each of those.
    std::vector<MemorySpan> spans_;
    std::vector<MemorySpan> steps_;
    std::vector<MemorySpan> passes_;
    ir::RunningModules modules_;
    std::unordered_map<std::string_view, run::NameId> names_;
    std::unordered_map<ir::NodeId, std::string_view> kinds_;
    std::unordered_map<ir::NodeId, ir::LocationId> locations_;
    std::multimap<ir::NodeId, Id> buffers_; ///< Those that are allocated, by their writers.
    std::map<Id, Id> reusedAs_;
};

} // namespace

void addAllocations(run::Run& run, LabelledLog heard, std::int64_t origin) {
    if (heard.log.blocks.empty() && heard.log.refusals.empty())
        return;
    rebase(heard, origin);
    AllocationPlacer(run, std::move(heard)).place();
}

void addMemorySamples(run::Trace& trace) {
    std::vector<run::MemorySample> changes;
    for (const Allocation& block : trace.allocations.blocks) {
        changes.push_back({block.start, block.device, block.bytes});
        changes.push_back({block.end, block.device, -block.bytes});
    }
    std::ranges::stable_sort(changes, {}, &run::MemorySample::time);
    const std::vector<MemorySpan> spans = longSpans(trace.allocations.spans);
    std::map<int, std::int64_t> inUse;
    for (std::size_t at = 0; at < changes.size(); ++at) {
        const auto [time, device, bytes] = changes[at];
        inUse[device] += bytes;
        const bool isLastThen = at + 1 == changes.size() || changes[at + 1].time != time;
        if (isLastThen && time >= 0 && spanAround(spans, time) != nullptr)
            trace.memory.add({time, device, inUse[device]});
    }
}

} // namespace fusescope::profiler
