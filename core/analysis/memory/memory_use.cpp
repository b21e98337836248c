#include "core/analysis/memory/memory_use.h"

#include "core/analysis/sums/scope.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::analysis {
namespace {

using run::Allocation;
using run::MemoryKind;

/// "layers.3.mlp" gives "layers.*.mlp".
std::string withoutIndexes(const std::string& path) {
    std::vector<std::string_view> names = split(path, '.');
    std::ranges::replace_if(
        names, [](std::string_view name) { return !name.empty() && std::ranges::all_of(name, isDigit); },
        std::string_view("*"));
    return join(names, ".");
}

std::string opName(const run::Trace& trace, run::NameId name) {
    std::string_view text = name != 0 ? trace.names[name] : std::string_view();
    for (const std::string_view start : {"autograd::engine::evaluate_function: ",
                                         "torch::jit::(anonymous namespace)::", "torch::autograd::"})
        text.remove_prefix(text.starts_with(start) ? start.size() : 0);
    return std::string(text);
}

template <class Key, class Make>
const std::string& remembered(std::map<Key, std::string>& known, Key key, const Make& make) {
    const auto found = known.find(key);
    return found != known.end() ? found->second : known[key] = make(key);
}

std::int64_t capacityOf(const run::Run& run, int device) {
    const auto gpu = std::ranges::find(run.trace.gpus, device, &run::Gpu::index);
    std::int64_t bytes = gpu != run.trace.gpus.end() ? gpu->memoryBytes : 0;
    for (const run::OutOfMemory& failure : run.trace.allocations.failures)
        bytes = failure.device == device && failure.limitBytes > 0 ? failure.limitBytes : bytes;
    return bytes;
}

/// Among the calls, if there are any. Of equal moments, the first of which most is known.
std::int64_t timeOfPeak(const run::Run& run, int device, const std::vector<run::CallId>& calls) {
    const run::Trace& trace = run.trace;
    const std::vector<MemoryEdge> edges = edgesOf(run, device);
    std::tuple<std::int64_t, bool, std::int64_t> best{-1, false, 0};
    std::int64_t time = 0;
    std::int64_t inUse = 0;
    std::int64_t known = 0;
    for (std::size_t at = 0; at < edges.size(); ++at) {
        inUse += edges[at].bytes;
        known += edges[at].block->isRest ? 0 : edges[at].bytes;
        if (inUse < std::get<0>(best) || (at + 1 < edges.size() && edges[at + 1].time == edges[at].time))
            continue;
        const Id step = stepAtOrBefore(trace, edges[at].time);
        if (!calls.empty() &&
            (!std::ranges::binary_search(calls, step) || edges[at].time > trace.calls[step].end))
            continue;
        const bool isSteady =
            trace.steps.has(step) && !trace.steps[step].warmUp && !trace.steps[step].timelineLeftOut;
        if (const std::tuple now(inUse, isSteady, known); now > best)
            std::tie(best, time) = std::pair(now, edges[at].time);
    }
    return std::get<0>(best) < 0 && !calls.empty() ? timeOfPeak(run, device, {}) : time;
}

/// PyTorch gives cuBLAS and cuBLASLt one of these sizes for each thread and stream, at their first matmul.
bool looksLikeWorkspace(const run::Run& run, const Allocation& block) {
    constexpr std::array<std::int64_t, 3> sizes{32 << 20, (8 << 20) + (128 << 10), 1 << 20};
    const std::string op = opName(run.trace, block.op);
    return block.device != run::hostDevice && block.kind == MemoryKind::Other &&
           block.end == run::neverFreed && std::ranges::count(sizes, block.bytes) > 0 &&
           (op.ends_with("mm") || op.ends_with("::linear") || op.ends_with("::matmul"));
}

} // namespace

const KindWords& wordsFor(MemoryKind kind) {
    static constexpr std::array<KindWords, run::memoryKindCount> words{{{"Parameters", 0x3b82f6},
                                                                        {"Optimizer state", 0x8b5cf6},
                                                                        {"Other", 0x9aa3b2},
                                                                        {"Gradients", 0x0f9d76},
                                                                        {"Activations", 0xe8923a},
                                                                        {"Temporaries", 0xd667b8}}};
    return words.at(static_cast<std::size_t>(kind));
}

std::string Holder::inWords() const {
    return concat(formatMemory(bytes), op.empty() ? "" : " from " + op, source.empty() ? "" : " at " + source,
                  source.empty() && !module.empty() ? " in " + module : "",
                  op.empty() && source.empty() && module.empty() ? " of unknown origin" : "");
}

std::vector<Holder> holdersOf(const run::Run& run, const Blocks& blocks) {
    const ir::Program& program = run.program;
    std::map<ir::LocationId, std::string> lines;
    std::map<ir::ModuleId, std::string> paths;
    std::map<ir::ModuleId, std::string> patterns;
    std::map<std::tuple<MemoryKind, std::string_view, std::string_view, run::NameId, bool>, Holder> byPlace;
    for (const Allocation* block : blocks) {
        const std::string& line = remembered(lines, block->location, [&](ir::LocationId frame) {
            return ir::locationLabel(program, ir::userFrameAt(program, frame));
        });
        const std::string& path = remembered(
            paths, block->module, [&](ir::ModuleId module) { return ir::modulePath(program, module); });
        const std::string& pattern =
            remembered(patterns, block->module, [&](Id) { return withoutIndexes(path); });
        Holder& holder = byPlace[{block->kind, line, pattern, block->op, block->isRest}];
        if (holder.blocks.empty())
            holder = {0, block->kind, path, line, opName(run.trace, block->op)};
        else if (holder.module != path)
            holder.module = pattern;
        holder.bytes += block->bytes;
        holder.blocks.push_back(block);
    }
    std::vector<Holder> holders;
    for (auto& entry : byPlace)
        if (entry.second.bytes > 0) {
            std::ranges::stable_sort(entry.second.blocks, std::greater(), &Allocation::bytes);
            holders.push_back(std::move(entry.second));
        }
    std::ranges::stable_sort(holders, std::greater(), &Holder::bytes);
    return holders;
}

std::string keeperOf(const run::Run& run, const Allocation& block) {
    const std::string until = opName(run.trace, block.freedIn);
    switch (block.kind) {
    case MemoryKind::Parameter:
        return "the model";
    case MemoryKind::Optimizer:
        return "the optimizer";
    case MemoryKind::Gradient:
        return "its parameter's .grad";
    case MemoryKind::Activation:
        return until.empty() ? "saved for backward" : "saved for backward, until " + until;
    default:
        if (looksLikeWorkspace(run, block))
            return "never freed: likely cuBLAS's workspace";
        return block.isRest ? "from before the recording"
               : block.end == run::neverFreed
                   ? (block.kind == MemoryKind::Other ? "never freed" : "in use when the run ended")
               : until.empty() ? block.kind == MemoryKind::Other ? "a variable" : "until its last use"
                               : "needed until " + until;
    }
}

MemoryMoment::MemoryMoment(const run::Run& run, int ofDevice, std::int64_t when)
    : device(ofDevice), time(when) {
    std::int64_t missedFrees = 0;
    for (const Allocation& block : run.trace.allocations.blocks) {
        if (block.device != device || !block.isAliveAt(time))
            continue;
        bytes += block.bytes;
        if (block.bytes < 0) {
            missedFrees -= block.bytes;
            continue;
        }
        kinds.at(static_cast<std::size_t>(block.kind)) += block.bytes;
        alive.push_back(&block);
    }
    // A block whose free was missed looks as if it were kept for ever.
    for (const MemoryKind kind : {MemoryKind::Other, MemoryKind::Temporary, MemoryKind::Gradient,
                                  MemoryKind::Activation, MemoryKind::Optimizer, MemoryKind::Parameter}) {
        const std::int64_t taken = std::min(missedFrees, (*this)[kind]);
        kinds.at(static_cast<std::size_t>(kind)) -= taken;
        missedFrees -= taken;
    }
    std::ranges::stable_sort(alive, std::greater(), &Allocation::bytes);
    for (const run::Reservation& reservation : run.trace.allocations.reservations)
        reservedBytes =
            reservation.device == device && reservation.time <= time ? reservation.bytes : reservedBytes;
}

Blocks MemoryMoment::of(MemoryKind kind) const {
    Blocks blocks;
    std::ranges::copy_if(alive, std::back_inserter(blocks),
                         [&](const Allocation* each) { return each->kind == kind; });
    return blocks;
}

std::vector<MemoryKind> MemoryMoment::largestKinds() const {
    std::vector<MemoryKind> found;
    for (std::size_t kind = 0; kind < kinds.size(); ++kind)
        if (kinds.at(kind) > 0)
            found.push_back(static_cast<MemoryKind>(kind));
    std::ranges::stable_sort(found, std::greater(), [&](MemoryKind kind) { return (*this)[kind]; });
    return found;
}

std::string MemoryMoment::kindsInWords() const {
    std::vector<std::string> parts;
    for (const MemoryKind kind : largestKinds())
        parts.push_back(
            concat(formatMemory((*this)[kind]), " of ",
                   kind == MemoryKind::Other ? "other tensors" : lowerCase(wordsFor(kind).label)));
    if (parts.size() < 2)
        return parts.empty() ? "nothing" : parts.front();
    return concat(join(std::span(parts).first(parts.size() - 1), ", "), " and ", parts.back());
}

std::string MemoryUse::deviceName() const {
    return peak.device == run::hostDevice ? "CPU" : concat("GPU ", peak.device);
}

std::string MemoryUse::headline(const run::Run& run) const {
    const Id step = stepAtOrBefore(run.trace, peak.time);
    const bool isAmongOthers = memoryDevicesOf(run).size() > 1;
    return concat(
        peak.device == run::hostDevice ? "Tensors on the CPU peak at "
        : isAmongOthers                ? deviceName() + " peaks at "
                                       : "The peak is ",
        formatMemory(peak.bytes), capacityBytes > 0 ? " of the GPU's " + formatMemory(capacityBytes) : "",
        step != 0 ? ", in " + stepInWords(run, step) : "", '.',
        peakReservedBytes > 0 ? concat(" PyTorch reserved up to ", formatMemory(peakReservedBytes), '.')
                              : "");
}

std::vector<int> memoryDevicesOf(const run::Run& run) {
    std::set<int> devices;
    for (const Allocation& block : run.trace.allocations.blocks)
        devices.insert(block.device);
    for (const run::OutOfMemory& failure : run.trace.allocations.failures)
        devices.insert(failure.device);
    if (devices.size() > 1)
        devices.erase(run::hostDevice);
    return {devices.begin(), devices.end()};
}

MemoryUse memoryUseOf(const run::Run& run, int device) {
    const bool isOfSteadyCalls = run.origin == run::Origin::Capture && run.trace.allocations.failures.empty();
    const std::int64_t time =
        timeOfPeak(run, device, isOfSteadyCalls ? steadyCalls(run.trace).calls : std::vector<run::CallId>());
    MemoryUse use{MemoryMoment(run, device, time), 0, capacityOf(run, device)};
    for (const run::Reservation& reservation : run.trace.allocations.reservations)
        if (reservation.device == device)
            use.peakReservedBytes = std::max(use.peakReservedBytes, reservation.bytes);
    return use;
}

std::optional<MemoryUse> memoryUseOf(const run::Run& run) {
    const std::vector<int> devices = memoryDevicesOf(run);
    return devices.empty() ? std::nullopt : std::optional(memoryUseOf(run, devices.front()));
}

Id stepAtOrBefore(const run::Trace& trace, std::int64_t time) {
    return static_cast<Id>(
        trace.steps.empty()
            ? std::ranges::upper_bound(trace.calls, time, {}, &run::Call::start) - trace.calls.begin()
            : std::ranges::upper_bound(trace.steps, time, {}, &run::Step::start) - trace.steps.begin());
}

std::string stepInWords(const run::Run& run, Id step) {
    return step == 0 ? "" : concat(run.trace.steps.empty() && !run.isImported() ? "call " : "step ", step);
}

const run::OutOfMemory* fatalRefusalOf(const run::Run& run) {
    const run::Trace& trace = run.trace;
    if (trace.allocations.failures.empty() || (!run.isImported() && run.outcome != run::Outcome::Raised))
        return nullptr;
    const run::OutOfMemory& last = trace.allocations.failures[trace.allocations.failures.size()];
    return stepAtOrBefore(trace, last.time) == stepAtOrBefore(trace, INT64_MAX) ? &last : nullptr;
}

std::vector<MemoryEdge> edgesOf(const run::Run& run, int device) {
    std::vector<MemoryEdge> edges;
    for (const Allocation& block : run.trace.allocations.blocks) {
        if (block.device != device)
            continue;
        edges.push_back({block.start, block.bytes, &block});
        if (block.end != run::neverFreed)
            edges.push_back({block.end, -block.bytes, &block});
    }
    std::ranges::stable_sort(edges, {}, &MemoryEdge::time);
    return edges;
}

} // namespace fusescope::analysis
